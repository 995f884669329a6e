"""`drivetone bench`: time this board against the latency budgets."""

import json
import logging
from argparse import Namespace
from dataclasses import asdict
from importlib.util import find_spec

from drivetone.bench.board import read_board
from drivetone.bench.load import for_the_drive
from drivetone.bench.table import table
from drivetone.bench.trial import BLOCK_S, Trial, run_trial
from drivetone.config import configured_bundle, load_config
from drivetone.errors import DrivetoneError
from drivetone.warm_up import warm_up

log = logging.getLogger(__name__)

REPORT_VERSION = 1
_SECONDS_RANGE = (1, 36_000)
_RUNTIME_MODULES = {"onnx": "onnxruntime", "tflite": "ai_edge_litert"}


def main(arguments: Namespace) -> int:
    """Other runtimes are timed for comparison. Only the configured one decides the exit status."""
    seconds, config = arguments.seconds, for_the_drive(load_config(arguments.config))
    if not _SECONDS_RANGE[0] <= seconds <= _SECONDS_RANGE[1]:
        raise DrivetoneError(f"--seconds is {seconds:g}; give {_SECONDS_RANGE[0]} to {_SECONDS_RANGE[1]}")
    bundle = configured_bundle(config)
    log.info("timing bundle %s on %g s of the synthetic drive, at %d Hz", config.bundle, seconds, config.input_rate_hz)
    warm_up(bundle, config)  # compiling is no part of a usual start
    others = [
        name
        for name, module in _RUNTIME_MODULES.items()
        if name != config.runtime and find_spec(module) and f"mask.{name}" in bundle.manifest.sha256
    ]

    before = read_board()
    trials: dict[str, Trial] = {config.runtime: run_trial(config, seconds)}
    for name in others:
        try:
            trials[name] = run_trial(config.model_copy(update={"runtime": name}), seconds)
        except DrivetoneError as error:
            log.warning("%s is left out of the comparison: %s", name, error)
    after, missed = read_board(), trials[config.runtime].timing.misses(config.latency)

    if arguments.json:
        report = {
            "version": REPORT_VERSION,
            "bundle": config.bundle,
            "runtime": config.runtime,
            "audio": {"seconds": seconds, "sample_rate_hz": config.input_rate_hz, "block_ms": 1000 * BLOCK_S},
            "budgets": config.latency.model_dump(include={"block_ms", "event_ms"}),
            "missed": missed,
            "runtimes": {name: asdict(trial) for name, trial in trials.items()},
            "board": {"before": asdict(before), "after": asdict(after)},
        }
        print(json.dumps(report, indent=1))
    else:
        print(table(trials, config.latency, before, after))
    if not trials[config.runtime].timing.event_delay_ms:
        log.warning("no utterance ended, so the event delay is untested; give more --seconds")
    for miss in missed:
        log.error("budget missed: %s; try bundle lite, or raise the budget", miss)
    return int(bool(missed))
