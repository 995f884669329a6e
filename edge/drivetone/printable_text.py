"""Which characters of a name or a transcript are safe to show."""

JOINERS = "\u200c\u200d"  # the zero-width non-joiner and joiner, which Persian and Indic spelling need


def is_text(character: str) -> bool:
    """False for control characters, and for those that hide text or change its direction."""
    return character.isprintable() or character in JOINERS


def printable(text: str) -> str:
    """With nothing in it that a terminal would obey."""
    return "".join(character if is_text(character) else "?" for character in text)
