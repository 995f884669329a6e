"""`drivetone calibrate`: find the driver's direction from a few seconds of speech, and save it."""

import logging
import os
from argparse import Namespace
from typing import NoReturn

from drivetone.cli.service import find_service, log_warnings
from drivetone.cli.shell import run_command
from drivetone.config import Config, configured_bundle, load_config
from drivetone.control.protocol import Line
from drivetone.errors import DrivetoneError
from drivetone.memory_lock import keep_out_of_swap
from drivetone.setup.calibration import SHORTEST_S, measure_driver
from drivetone.setup.sample import LONGEST_S, live_sample, read_sample
from drivetone.store.calibration import save_calibration

log = logging.getLogger(__name__)


def _prompt(seconds: float) -> str:
    return f"Radio off. Driver: face the road and keep talking for {seconds:g} seconds, starting now."


def _measure(arguments: Namespace, config: Config) -> Line:
    """Here, with the answer that the service would give."""
    bundle, seconds = configured_bundle(config), arguments.seconds
    if not arguments.file and (risk := keep_out_of_swap()):
        log.warning("%s", risk)
    sample = read_sample(arguments.file) if arguments.file else live_sample(config, seconds, _prompt(seconds))
    found, warnings = measure_driver(sample, config, bundle.networks["mask"])
    return {"driver_delay_us": found.delay_us, "speech_s": found.speech_s, "warnings": warnings}


def _calibrate(arguments: Namespace) -> None:
    if not SHORTEST_S <= arguments.seconds <= LONGEST_S:
        raise DrivetoneError(f"--seconds is {arguments.seconds:g}; use {SHORTEST_S} to {LONGEST_S}")
    service = find_service(arguments)
    if service and not arguments.file:
        answer = service.ask("calibrate", _prompt, seconds=arguments.seconds, dry_run=True)
    else:
        answer = _measure(arguments, load_config(arguments.config))

    delay_us = answer["driver_delay_us"]
    print(f"driver_delay_us: {delay_us:g}", flush=True)  # a line for the `microphones` section
    log.info("measured on %.1f s of speech", answer["speech_s"])
    log_warnings(answer)
    if arguments.dry_run:
        return
    if service:
        service.ask("calibrate", driver_delay_us=delay_us)
        log.info("saved, and the service now uses it")
    else:
        path = save_calibration(load_config(arguments.config), delay_us)
        log.info("saved in %s; `drivetone run` reads it when it starts", path)


def main(arguments: Namespace) -> NoReturn:
    os._exit(run_command("drivetone", lambda: _calibrate(arguments)))  # see record_sample
