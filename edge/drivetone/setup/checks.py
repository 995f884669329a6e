"""The doctor's checks. Each says what it found, or raises an error that names the mend."""

import os
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from drivetone.capture.microphone import portaudio
from drivetone.config import Config, Microphones
from drivetone.errors import DrivetoneError
from drivetone.identity.embedder import Embedder
from drivetone.inference.bundle import Bundle
from drivetone.inference.golden import check_golden
from drivetone.memory_lock import keep_out_of_swap
from drivetone.pipeline import Pipeline
from drivetone.setup.broker import try_broker
from drivetone.setup.direction import main_direction, speech_hops
from drivetone.setup.hearing import Hearing, checked_pair
from drivetone.setup.sample import Sample
from drivetone.setup.seat import seat_doubt
from drivetone.store.calibration import calibration_path, load_calibration
from drivetone.store.state import RESUME_MEND, load_paused, state_dir
from drivetone.store.voiceprints import Voiceprints
from drivetone.transcripts.transcriber import Transcriber

_QUIETEST_DBFS = -80
_CLIPPED_SHARE = 0.001
_MISMATCH_DB = 10
_CALIBRATE = "run `drivetone calibrate`"


class Finding(NamedTuple):
    text: str
    is_warning: bool = False  # the daemon works, but less well


def runtime(config: Config, bundle: Bundle) -> Finding:
    check_golden(bundle)
    return Finding(f"{config.runtime} gives the stored outputs for {', '.join(bundle.networks)}")


def alerts(config: Config, bundle: Bundle) -> Finding:
    Pipeline(config, bundle=bundle)
    return Finding(f"the settings fit the bundle's labels: {', '.join(bundle.manifest.labels)}")


def devices() -> Finding:
    inputs = [device for device in portaudio().query_devices() if device["max_input_channels"]]
    if not inputs:
        raise DrivetoneError(
            "no input device is free; check `arecord -l`, stop the program that holds it, and join the audio group"
        )
    return Finding(", ".join(f"{device['name']!r} ({device['max_input_channels']} in)" for device in inputs))


def levels(config: Config, sample: Sample) -> Finding:
    audio = np.nan_to_num(sample.audio[:, config.microphones.channels or slice(2)]).astype(np.float64)
    levels_dbfs = 20 * np.log10(np.maximum(audio.std(axis=0), 1e-7))
    found = f"{' and '.join(f'{level:.0f}' for level in levels_dbfs)} dBFS"
    if not np.ptp(audio, axis=0).any():
        raise DrivetoneError("digital silence; unmute the capture in alsamixer, or set input.device to another")
    if (np.abs(audio) > 0.98).mean(axis=0).max() > _CLIPPED_SHARE:
        raise DrivetoneError(f"{found}, and clipping; lower the capture gain in alsamixer")
    if levels_dbfs.max() < _QUIETEST_DBFS:
        return Finding(f"{found}, which is very quiet; if someone spoke, raise the capture gain in alsamixer", True)
    if np.ptp(levels_dbfs) > _MISMATCH_DB:
        return Finding(f"{found}, which is uneven; uncover both microphones and give them one gain", True)
    return Finding(found)


def _microphones_in_use(config: Config) -> Microphones:
    """With the saved direction, as the daemon has it: that may overrule the spacing. Raises if it is damaged."""
    saved = load_calibration(config)
    saved_us = saved.delay_us_for(config) if saved else None
    return config.microphones if saved_us is None else config.microphones.with_delay(saved_us)


def heard(config: Config, sample: Sample) -> Hearing:
    with suppress(DrivetoneError):  # `direction` reports a damaged file
        config = config.model_copy(update={"microphones": _microphones_in_use(config)})
    return checked_pair(sample, config)


def channels(config: Config, hearing: Hearing) -> Finding:
    if fault := hearing.fault:
        if fault.reason == "one_microphone" and config.microphones.channels:  # chosen, so not a fault
            return Finding(str(fault.detail), True)
        raise DrivetoneError(str(fault.detail))
    if hearing.warnings:
        return Finding(". Also, ".join(hearing.warnings), True)
    if not hearing.has_shared_sound:
        return Finding("they shared no sound, so either may be only hiss or reversed; run this again and talk", True)
    return Finding("two live, distinct channels")


def seat(config: Config, hearing: Hearing, bundle: Bundle) -> Finding:
    try:
        microphones = _microphones_in_use(config)
        found = main_direction(hearing.pair, speech_hops(hearing.pair, bundle.networks["mask"]))
    except DrivetoneError as error:
        return Finding(f"not checked: {error}", True)
    if (driver_us := microphones.delay_us) is None:
        return Finding(f"most speech came from {found.delay_us:.0f} us, with no direction to compare it with", True)
    if doubt := seat_doubt(found, driver_us, microphones.believed_spacing_m):
        return Finding(doubt, True)
    return Finding(f"speech came from {found.delay_us:.0f} us, which fits, provided that it was the driver's")


def swap() -> Finding:
    """Tries what the daemon does, under this process's limits."""
    if risk := keep_out_of_swap():
        return Finding(risk, True)
    return Finding("cabin audio cannot reach swap")


def direction(config: Config) -> Finding:
    saved, configured_us = load_calibration(config), config.microphones.delay_us
    if saved:
        if (delay_us := saved.delay_us_for(config)) is None:
            return Finding(f"{calibration_path(config)} is for another device or other channels; {_CALIBRATE}", True)
        return Finding(f"{delay_us:g} us, from {calibration_path(config)}")
    if configured_us is None:
        return Finding(f"unknown, so every voice counts as unverified; {_CALIBRATE}", True)
    return Finding(f"{configured_us:.0f} us, as configured; to measure it, {_CALIBRATE}")


def state(config: Config) -> Finding:
    folder = state_dir(config).absolute()
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110 (never raises)
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        return Finding(f"{folder} is not writable, so a pause or calibration cannot be saved; set state_dir", True)
    if load_paused(config) is not False:
        return Finding(f"the daemon will start paused; {RESUME_MEND}", True)
    return Finding(f"{folder} is writable")


def drivers(config: Config) -> Finding:
    Embedder(config.identity.model, config.runtime)
    enrolled, faults = Voiceprints(config).load()
    if faults:
        return Finding(faults[0], True)
    return Finding(f"{len(enrolled)} enrolled")


def transcripts(config: Config, bundle: Bundle) -> Finding:
    assert config.transcripts
    Transcriber(config.transcripts)
    return Finding(f"{config.transcripts.folder or config.transcripts.hub_model} loads")


def sink(config: Config) -> Finding:
    if config.mqtt:
        try_broker(config.mqtt)
        return Finding(f"the broker at {config.mqtt.host}:{config.mqtt.port} accepts a connection")
    # Both units discard standard output, and only they and the service's launcher set this variable.
    if not config.stdout or "STATE_DIRECTORY" in os.environ:
        raise DrivetoneError("events go nowhere, as standard output is not kept and there is no broker; set mqtt.host")
    return Finding("standard output only; a service also needs mqtt.host")
