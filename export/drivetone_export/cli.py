"""The `drivetone-export` command."""

import argparse
import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from drivetone.cli.shell import VersionAction, run_command
from drivetone.errors import DrivetoneError
from drivetone_export.papers import EXPERIMENTS, PAPERS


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
        sub.add_argument(
            "recipe", metavar="RECIPE", help="a YAML file, or a shipped recipe: default, finetune, benchmark"
        )
        sub.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="where the recipe's paths start")
        return sub

    prepare = command("prepare", "build manifests from downloads; check the recipe's recordings and count them")
    prepare.add_argument("--downloads", type=Path, metavar="FOLDER", help="with each corpus as published, in a folder")
    train = command("train", "train the recipe's networks; run it again to resume")
    export = command("export", "calibrate and write the bundles, training first whatever is not done")
    speech = command("train-speech", "train and export the speech cleaner's network; run it again to resume")
    new_voice = command("train-voice", "train and export a new voice network; run it again to resume")
    new_voice.add_argument("--keep-network", action="store_true", help="refit only the PLDA and thresholds in --out")
    for sub in (train, export, speech, new_voice):
        sub.add_argument("--run", type=Path, required=True, metavar="FOLDER", help="for checkpoints and scenes")
    for sub in (train, export):
        summary = "for a trial run: calibrate on too few voices, though everyday talk may then pass for an emotion"
        sub.add_argument("--allow-small-dev", action="store_true", help=summary)
    for sub in (speech, new_voice):
        sub.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="gets the network and its card")
    export.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="gets default/ and lite/")
    evaluate = command("evaluate", "measure a bundle on simulated drives: figures on standard output, and a report")
    evaluate.add_argument("--bundle", default="default", help="default, lite or a folder")
    evaluate.add_argument("--split", choices=("dev", "test"), default="test")
    evaluate.add_argument("--per-speaker", type=_positive, metavar="N", help="most clips in a family (default 16)")
    evaluate.add_argument(
        "--only", nargs="+", metavar="FAMILY", help="only these drives: road, journey, talk and so on"
    )
    evaluate.add_argument("--rounds", type=_positive, default=1, metavar="N", help="N times the drives (default 1)")
    summary = "fine-tune a bundle on recorded drives, and compare before and after on held-out drivers"
    tune = commands.add_parser("tune", help=summary, description=summary)
    tune.add_argument("folder", type=Path, metavar="FOLDER", help="corrected drives, in a subfolder for each driver")
    tune.add_argument("--bundle", help="where to start: default, lite or a folder (default: the configured one)")
    tune.add_argument("--config", type=Path, metavar="FILE", help="every setting but a drive's microphones")
    tune.add_argument("--out", type=Path, required=True, metavar="BUNDLE", help="the new bundle's folder and name")
    for sub in (evaluate, tune):
        sub.add_argument("--report", type=Path, required=True, metavar="FILE", help="the HTML file to write")
    summary = "make a folder for identity.model, with thresholds set on a corpus"
    voice = commands.add_parser("voice", help=summary, description=summary)
    voice.add_argument("corpus", type=Path, metavar="CORPUS", help="a manifest.csv, or CREMA-D's folder")
    voice.add_argument("--speaker-model", type=Path, metavar="FILE", help="a pretrained ONNX model to add")
    voice.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="gets the networks and voice.json")
    summary = "rerun, train or apply the systems of the papers that drivetone draws on"
    _add_paper_actions(commands.add_parser("paper", help=summary, description=summary))
    return parser


def _add_paper_actions(paper: argparse.ArgumentParser) -> None:
    actions = paper.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, summary: str, choices: dict[str, str]) -> argparse.ArgumentParser:
        sub = actions.add_parser(name, help=summary, description=summary)
        sub.add_argument("paper", choices=choices, metavar="NAME", help="; ".join(map(": ".join, choices.items())))
        return sub

    run = action("run", "rerun an experiment and write its tables and plots; run it again to resume", EXPERIMENTS)
    run.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="with speech/ and noise/")
    run.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="for tables, plots and saved parts")
    train = action("train", "train a paper's system on a corpus's train rows, and score it on its test rows", PAPERS)
    train.add_argument("manifest", type=Path, metavar="MANIFEST", help="CSV with path, speaker and emotion")
    train.add_argument("--out", type=Path, required=True, metavar="MODEL", help="the file to write")
    for sub, also in ((run, ", or every fold of speaker-id in noise"), (train, "")):
        size = sub.add_mutually_exclusive_group()
        size.add_argument("--quick", action="store_true", help="only check that every stage runs")
        size.add_argument("--full", action="store_true", help=f"pncc-eca at its paper's size{also}")
    apply = action("apply", "run a trained system on recordings, and print a JSON line for each", PAPERS)
    apply.add_argument("model", type=Path, metavar="MODEL")
    apply.add_argument("files", nargs="+", type=Path, metavar="FILE", help="one utterance each, up to 60 s")
    apply.add_argument("--speech-out", type=Path, metavar="FILE", help="write the resynthesised voice, if there is one")


def _run(arguments: argparse.Namespace) -> int | None:
    try:
        if arguments.command == "paper":
            return getattr(import_module("drivetone_export.papers.commands"), arguments.action)(arguments)
        return getattr(import_module("drivetone_export.commands"), arguments.command.replace("-", "_"))(arguments)
    except ModuleNotFoundError as error:
        raise DrivetoneError(f"{error.name} is missing; install drivetone with the extra [export]") from error


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    # ONNX Runtime's quantiser gives programmers this advice on the root logger, so it would pass for ours.
    logging.getLogger().addFilter(lambda record: "pre-processing before quantization" not in record.getMessage())
    sys.exit(run_command("drivetone-export", lambda: _run(arguments)))
