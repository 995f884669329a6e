"""What both commands owe a shell: logs on standard error, one-line errors and honest exit codes."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Callable
from typing import Any

from drivetone.errors import DrivetoneError


class VersionAction(argparse.Action):
    """Looks the version up only when asked."""

    def __init__(self, option_strings: list[str], dest: str) -> None:
        super().__init__(option_strings, dest, nargs=0, help="show the version and exit")

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"drivetone {version('drivetone')}")
        parser.exit()


class _ClosedStream(io.TextIOBase):
    """Stands for the None that `>&-` leaves. It discards text, and is false, so that the daemon can still tell."""

    def write(self, text: str) -> int:
        return len(text)

    def __bool__(self) -> bool:
        return False


def run_command(program: str, command: Callable[[], int | None]) -> int:
    sys.stdout, sys.stderr = sys.stdout or _ClosedStream(), sys.stderr or _ClosedStream()
    logging.basicConfig(format=f"{program}: %(message)s")
    for package in ("drivetone", "drivetone_export"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        status = command() or 0
        sys.stdout.flush()
        return status
    except (DrivetoneError, OSError) as error:
        _drop_unwritable_output()
        if isinstance(error, BrokenPipeError):  # as in `| head`
            return 141
        print(f"{program}: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _drop_unwritable_output() -> None:
    """Or Python would try it again as it exits, complain, and replace the exit status."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
