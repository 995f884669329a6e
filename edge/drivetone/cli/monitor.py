"""`drivetone monitor`: a live view for the installer. It publishes nothing and saves nothing."""

import io
import logging
import os
import signal
import sys
import time
from argparse import Namespace
from typing import NoReturn

from rich.console import Console
from rich.live import Live

from drivetone.cli.shell import run_command
from drivetone.config import configured_bundle, load_config
from drivetone.identity.roster import Roster
from drivetone.memory_lock import keep_out_of_swap
from drivetone.store.calibration import calibrated
from drivetone.store.voiceprints import enrolled_drivers
from drivetone.view.screen import event_line, screen, status_line
from drivetone.view.sources import Source, live, pace_watched, recorded
from drivetone.view.watcher import Watcher
from drivetone.warm_up import warm_up

log = logging.getLogger(__name__)

_REDRAW_S, _STATUS_S = 0.1, 1


def _show(watcher: Watcher, source: Source, console: Console) -> None:
    drawn_s = 0.0
    with Live(console=console, auto_refresh=False) as view:
        try:
            for block in source.blocks:
                watcher.feed(block)
                if time.monotonic() - drawn_s >= _REDRAW_S:
                    drawn_s = time.monotonic()
                    view.update(screen(watcher, console), refresh=True)
            watcher.finish()
        finally:  # the last picture stays on the terminal
            view.update(screen(watcher, console))


def _print(watcher: Watcher, source: Source) -> None:
    printed = 0
    for block in source.blocks:
        lines = list(map(event_line, watcher.feed(block)))
        if (due := int(watcher.pipeline.consumed_s / _STATUS_S)) > printed:
            printed = due
            lines.append(status_line(watcher))
        for line in lines:
            print(line, flush=True)
    for event in watcher.finish():
        print(event_line(event), flush=True)


def _monitor(arguments: Namespace) -> None:
    config = load_config(arguments.config)
    if config.state_dir or not arguments.file:  # as in replay
        config = calibrated(config)
    source = recorded(arguments.file) if arguments.file else None  # a bad path is refused before the wait
    bundle = configured_bundle(config)
    roster = Roster(config, enrolled_drivers(config))
    warm_up(bundle, config, with_speech=False)
    if not source and (risk := keep_out_of_swap()):
        log.warning("%s", risk)
    source = source or live(config)
    watcher, console = Watcher(config, bundle, source.name, source.sample_rate_hz, roster), Console()
    if not arguments.file:
        source = source._replace(blocks=pace_watched(source, watcher.add_notice))
    if sys.stdout.isatty() and console.is_interactive:
        _show(watcher, source, console)
    else:
        _print(watcher, source)


def main(arguments: Namespace) -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):  # a shell starts background jobs with SIGINT ignored
        signal.signal(number, signal.default_int_handler)  # so that the cursor comes back
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a serial console may have no bars or degree sign
    os._exit(run_command("drivetone", lambda: _monitor(arguments)))  # see view.sources.live
