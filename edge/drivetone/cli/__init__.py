"""The `drivetone` command. Each subcommand's module is imported only when it runs, so that --help is instant."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from drivetone.cli.shell import VersionAction, run_command


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="drivetone", description="Says how the driver sounds, from two microphones.")
    parser.add_argument("--version", action=VersionAction)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.add_argument("--config", type=Path, metavar="FILE", help="YAML laid over the built-in defaults")
        return sub

    command("run", "listen to a sound device, or to raw PCM on standard input")
    replay = command("replay", "run the same pipeline over recordings, as fast as it goes")
    replay.add_argument("files", nargs="+", type=Path, metavar="FILE", help="WAV, FLAC, Ogg or MP3")
    command("demo", "run on a synthetic drive, with no microphone, broker or data")
    command("doctor", "check devices, levels, channels, bundle, runtime and broker")
    calibrate = command("calibrate", "find the driver's direction from a few seconds of speech, and save it")
    calibrate.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a recording, instead of listening")
    calibrate.add_argument("--seconds", type=float, default=6, help="how long to listen (default 6)")
    calibrate.add_argument("--dry-run", action="store_true", help="show the direction without saving it")
    bench = command("bench", "time this board against the latency budgets")
    bench.add_argument("--seconds", type=float, default=120, help="how much audio to time (default 120)")
    bench.add_argument("--json", action="store_true", help="print one JSON object instead of a table")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and the matrices are small
    sys.exit(run_command("drivetone", lambda: import_module(f"drivetone.cli.{arguments.command}").main(arguments)))
