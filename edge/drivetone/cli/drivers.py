"""`drivetone drivers`: enrol, list and forget the voices that get a name."""

import logging
import os
from argparse import Namespace
from typing import NoReturn

from drivetone.cli.service import find_service, log_warnings
from drivetone.cli.shell import run_command
from drivetone.config import Config, load_config
from drivetone.control.client import Service
from drivetone.errors import DrivetoneError
from drivetone.memory_lock import keep_out_of_swap
from drivetone.setup.enrolment import LISTEN_S, enrolled
from drivetone.setup.sample import Sample, live_sample, read_sample
from drivetone.store.calibration import calibrated
from drivetone.store.state import refuse_if_paused
from drivetone.store.voiceprints import Voiceprints, tidy_name

log = logging.getLogger(__name__)

_MOST_FILES = 100


def _prompt(name: str) -> str:
    return f"Radio off. {name}: sit in the driver's seat and talk calmly for {LISTEN_S} seconds, starting now."


def _listen(name: str, config: Config) -> Sample:
    refuse_if_paused(config)
    if risk := keep_out_of_swap():
        log.warning("%s", risk)
    sample = live_sample(config, LISTEN_S, _prompt(name))
    refuse_if_paused(config)  # a pause that came meanwhile drops what was heard
    return sample


def _enroll(arguments: Namespace, config: Config) -> None:
    name, store = tidy_name(arguments.name), Voiceprints(config)
    if len(arguments.files) > _MOST_FILES:
        raise DrivetoneError(f"{len(arguments.files)} files were given; about 10 s of speech is enough")
    samples = map(read_sample, arguments.files) if arguments.files else [_listen(name, config)]
    driver, speech_s, warnings = enrolled(name, samples, calibrated(config))
    again = " again" if store.enrol(driver) else ""
    log.info("enrolled %s%s from %.0f s of speech, in %s", name, again, speech_s, store.folder)
    for warning in warnings:
        log.warning("%s", warning)


def _enroll_through(service: Service, typed: str) -> None:
    name = tidy_name(typed)
    answer = service.ask("enroll", lambda _: _prompt(name), name=name)
    log.info("enrolled %s%s from %.0f s of speech", name, " again" if answer["replaced"] else "", answer["speech_s"])
    log_warnings(answer)


def _list(arguments: Namespace, service: Service | None) -> int:
    if service:
        answer = service.ask("drivers")
        names, faults = answer["names"], answer["warnings"]
    else:
        drivers, faults = Voiceprints(load_config(arguments.config)).load()
        names = [driver.name for driver in drivers]
    for name in names:
        print(name, flush=True)
    for fault in faults:
        log.error("%s", fault)
    return int(bool(faults))


def _forget(arguments: Namespace, service: Service | None) -> None:
    name = None if arguments.all else tidy_name(arguments.name)
    if service:
        service.ask("forget", name=name, all=arguments.all)
    else:
        Voiceprints(load_config(arguments.config)).forget_or_refuse(name)
    log.info("forgot %s", name or "everyone")


def _act(arguments: Namespace) -> int | None:
    """Through the running service, if there is one: it has the microphone and the state folder."""
    if arguments.action != "enroll":
        return {"list": _list, "forget": _forget}[arguments.action](arguments, find_service(arguments))
    if not arguments.files and (service := find_service(arguments)):
        _enroll_through(service, arguments.name)
    else:
        _enroll(arguments, load_config(arguments.config))
    return 0


def main(arguments: Namespace) -> NoReturn:
    os._exit(run_command("drivetone", lambda: _act(arguments)))  # see record_sample
