"""What both commands owe a shell: logs on standard error, one-line errors and honest exit codes."""

import argparse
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


def run_command(program: str, command: Callable[[], int | None]) -> int:
    logging.basicConfig(format=f"{program}: %(message)s")
    for package in ("drivetone", "drivetone_export"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        return command() or 0
    except BrokenPipeError:  # as in `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (DrivetoneError, OSError) as error:
        print(f"{program}: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
