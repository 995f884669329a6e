"""`drivetone doctor`: one line for each thing that the daemon needs, with the mend for each fault."""

import os
from argparse import Namespace
from collections.abc import Callable
from typing import NoReturn, ParamSpec, TypeVar

from drivetone.cli.shell import run_command
from drivetone.config import Config, configured_bundle, load_config
from drivetone.errors import DrivetoneError
from drivetone.inference.bundle import Bundle
from drivetone.setup import checks
from drivetone.setup.checks import Finding
from drivetone.setup.sample import Sample, record_sample
from drivetone.store.state import refuse_if_paused
from drivetone.store.voiceprints import Voiceprints

P = ParamSpec("P")
T = TypeVar("T")

_LISTEN_S = 5
_PROMPT = f"Driver: keep talking, alone, for {_LISTEN_S} seconds, starting now."


class Report:
    def __init__(self) -> None:
        self.failed = False

    def show(self, name: str, finding: Finding) -> None:
        _print("warn" if finding.is_warning else "ok", name, finding.text)

    def attempt(self, name: str, step: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T | None:
        """The step's result, or None once its failure is reported."""
        try:
            return step(*arguments, **options)
        except DrivetoneError as error:
            self.failed = True
            _print("FAIL", name, str(error))
            return None

    def check(self, check: Callable[P, Finding], *arguments: P.args, **options: P.kwargs) -> bool:
        if finding := self.attempt(check.__name__, check, *arguments, **options):
            self.show(check.__name__, finding)
        return finding is not None


def _print(verdict: str, name: str, text: str) -> None:
    print(f"{verdict:<5} {name:<11} {' '.join(text.splitlines())}", flush=True)


def _check_input(report: Report, config: Config, bundle: Bundle | None) -> None:
    if config.input.source != "device":
        report.show("microphone", Finding("not checked, because the audio comes from standard input"))
        return
    try:
        refuse_if_paused(config)  # before the devices are listed, which opens each of them
    except DrivetoneError as error:
        report.show("microphone", Finding(f"not checked: {error}", True))
        return
    if not report.check(checks.devices):
        return
    if sample := report.attempt("microphone", record_sample, config, _LISTEN_S, _PROMPT):
        report.show(
            "microphone", Finding(f"{sample.source!r}, {sample.audio.shape[1]} in at {sample.sample_rate_hz} Hz")
        )
        _check_sound(report, config, sample, bundle)


def _check_sound(report: Report, config: Config, sample: Sample, bundle: Bundle | None) -> None:
    if report.check(checks.levels, config, sample) and (
        hearing := report.attempt("channels", checks.heard, config, sample)
    ):
        report.check(checks.channels, config, hearing)
        if bundle and not hearing.fault:
            report.check(checks.seat, config, hearing, bundle)


def _examine(arguments: Namespace) -> int:
    """Exits with 1 after any failure. Warnings alone do not fail."""
    report = Report()
    config = report.attempt("config", load_config, arguments.config)
    if config is None:
        return 1
    report.show("config", Finding(str(arguments.config or "the built-in defaults")))
    bundle = report.attempt("bundle", configured_bundle, config)
    if bundle:
        report.show("bundle", Finding(f"{config.bundle} matches its checksums"))
        report.check(checks.runtime, config, bundle)
        report.check(checks.alerts, config, bundle)
        if config.transcripts:
            report.check(checks.transcripts, config, bundle)
    if config.identity.enabled and (config.identity.model or Voiceprints(config).changed_ns()):
        report.check(checks.drivers, config)
    report.check(checks.swap)  # first, so that what this command hears is locked too
    _check_input(report, config, bundle)
    for check in (checks.direction, checks.state, checks.sink):
        report.check(check, config)
    return int(report.failed)


def main(arguments: Namespace) -> NoReturn:
    os._exit(run_command("drivetone", lambda: _examine(arguments)))  # see record_sample
