"""Starting and stopping: the order of things, signals, and systemd."""

import gc
import logging
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path

from drivetone.config import Config
from drivetone.control.protocol import service_folder, socket_path
from drivetone.daemon import systemd
from drivetone.daemon.commands import Commands
from drivetone.daemon.control_socket import ControlSocket
from drivetone.daemon.device_source import DeviceSource
from drivetone.daemon.loadout import Loadout
from drivetone.daemon.loop import Daemon
from drivetone.daemon.messages import Died, Inbox, Wake
from drivetone.daemon.optional_parts import OptionalParts
from drivetone.daemon.publisher import Publisher
from drivetone.daemon.stdin_source import StdinSource
from drivetone.dsp import jit_cache
from drivetone.errors import DrivetoneError
from drivetone.events import notice
from drivetone.memory_lock import keep_out_of_swap
from drivetone.warm_up import warm_up

log = logging.getLogger(__name__)

_TICK_S = 1.0
_HURRIED_CLOSE_S, _CLOSE_S = 0.4, 5
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)


def serve(config: Config, config_path: Path | None = None) -> None:
    """Run until a signal or the end of standard input. Threads are left running, so the process must then exit."""
    inbox = Inbox()

    def on_death(death: threading.ExceptHookArgs) -> None:
        inbox.put(Died(death.thread.name if death.thread else "unnamed", death.exc_value))

    threading.excepthook = on_death
    publisher, close_s = Publisher(config, inbox), _HURRIED_CLOSE_S
    control = _open_control(config, publisher)  # before the pause is read, so that one sent meanwhile is not missed
    try:
        source = (StdinSource if config.input.source == "stdin" else DeviceSource)(config, inbox)
        loadout, parts = _load(config, publisher), OptionalParts(config, inbox)
        warm_up(loadout.bundle, config, with_speech=bool(parts.speech))
        _report_cache(publisher)
        daemon = Daemon(loadout, parts, source, publisher, inbox)
        del loadout  # or the first bundle would outlast a reload
        commands = Commands(daemon, parts, inbox, config_path)
        if risk := keep_out_of_swap():
            log.warning("%s", risk)
        gc.freeze()  # or a full collection would walk all of Numba's objects in the middle of a block
        _on_signals(lambda *_: daemon.stop())
        threading.Thread(target=_tick, args=(inbox,), name="clock", daemon=True).start()
        if control:
            control.serve(commands.handle)
        systemd.notify("READY=1")
        if daemon.run(commands.start) == "end_of_stream":
            close_s = _CLOSE_S
            _on_signals(signal.SIG_DFL)  # this longer wait can still be cut short
    finally:
        systemd.notify("STOPPING=1")
        if control:
            control.close()
        publisher.close(close_s)
    if close_s == _CLOSE_S:
        publisher.check_delivered()


def _on_signals(handler: Callable[..., None] | signal.Handlers) -> None:
    for number in _STOP_SIGNALS:
        if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # as under nohup
            signal.signal(number, handler)


def _open_control(config: Config, publisher: Publisher) -> ControlSocket | None:
    """Only a service is degraded without it. Several daemons that are run by hand may well share a state folder."""
    path = socket_path(lambda: config)
    try:
        return ControlSocket(path)
    except OSError as error:
        cause = "another daemon has it" if path.is_socket() else error.strerror
        detail = f"commands cannot arrive at {path} ({cause}); give it a writable state_dir of its own"
    if service_folder():
        publisher.publish([notice("control", "degraded", "control_unavailable", detail)])
    else:
        log.warning("%s", detail)
    return None


def _load(config: Config, publisher: Publisher) -> Loadout:
    try:
        return Loadout.load(config)
    except DrivetoneError as error:
        publisher.publish([notice("daemon", "failed", "bundle_invalid", str(error))], log=False)
        raise


def _report_cache(publisher: Publisher) -> None:
    if "cache_unwritable" in jit_cache.faults:
        detail = "compiled kernels cannot be saved, so every start is slow; set NUMBA_CACHE_DIR to a writable folder"
        publisher.publish([notice("cache", "degraded", "cache_unwritable", detail)])
    elif jit_cache.faults:
        publisher.publish([notice("cache", "ok", "cache_rebuilt", "the Numba cache was damaged and is now mended")])


def _tick(inbox: Inbox) -> None:
    """The only timer. It sleeps, because before Python 3.11 a lock's timeout follows the wall clock."""
    period_s = min(_TICK_S, (systemd.watchdog_s() or 4 * _TICK_S) / 4)
    while True:
        time.sleep(period_s)
        inbox.put(Wake.TICK)
