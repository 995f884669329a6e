"""The `drivetone-export` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from drivetone.cli.shell import VersionAction, run_command
from drivetone.errors import DrivetoneError


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="drivetone-export", description="Train, export and evaluate drivetone bundles."
    )
    parser.add_argument("--version", action=VersionAction)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.add_argument("recipe", metavar="RECIPE", help="a YAML file, or a shipped recipe: default, finetune")
        sub.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="where the recipe's paths start")
        return sub

    command("prepare", "check every recording of the recipe, and count them by split")
    train = command("train", "train the recipe's networks; run it again to resume")
    export = command("export", "calibrate and write the bundles, training first whatever is not done")
    for sub in (train, export):
        sub.add_argument("--run", type=Path, required=True, metavar="FOLDER", help="for checkpoints and scenes")
    export.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="gets default/ and lite/")
    evaluate = command("evaluate", "measure a bundle on simulated drives: figures on standard output, and a report")
    evaluate.add_argument("--bundle", default="default", help="default, lite or a folder")
    evaluate.add_argument("--split", choices=("dev", "test"), default="test")
    evaluate.add_argument("--per-speaker", type=_positive, default=100, metavar="N", help="most clips (default 100)")
    evaluate.add_argument("--report", type=Path, required=True, metavar="FILE", help="the HTML file to write")
    return parser


def _run(arguments: argparse.Namespace) -> None:
    try:
        from drivetone_export import commands

        getattr(commands, arguments.command)(arguments)
    except ModuleNotFoundError as error:
        raise DrivetoneError(f"{error.name} is missing; install drivetone with the extra [export]") from error


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    sys.exit(run_command("drivetone-export", lambda: _run(arguments)))
