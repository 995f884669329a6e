"""The one exception that users are expected to read."""


class DrivetoneError(Exception):
    """A fault the user can mend. Its message is one line: the cause, then the mend."""
