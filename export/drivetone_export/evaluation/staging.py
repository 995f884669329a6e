"""A planned drive to two microphones' audio."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import soundfile
from scipy import signal

from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone_export.corpora.clip import Clip, read_audio
from drivetone_export.scenes.cabin import simulate_cabin
from drivetone_export.scenes.drives import pick
from drivetone_export.scenes.noise import car_noise, recorded_pair
from drivetone_export.scenes.scene import Recording, Scene, samples
from drivetone_export.scenes.script import Line, lay_out
from drivetone_export.scenes.spectra import amplitude

ROAD_SNR_DB = 10
_PAUSE_S = (1.2, 2)
_SPEEDING_DB, _SPEEDING_S = 20, 3
_VORBIS_QUALITY = 0.3  # sox's default


@dataclass(frozen=True)
class Plan:
    lines: Sequence[Line]
    snr_db: float = ROAD_SNR_DB
    speeds_up_before: int | None = None  # the line by which the noise has risen to `snr_db`
    wide: bool = False
    askew_deg: float = 0
    spoil: Callable[[Array], Array] | None = None  # what becomes of the microphones' audio


def with_reversed_polarity(audio: Array) -> Array:
    return audio * np.array([1, -1], np.float32)


def with_hands_free_response(audio: Array) -> Array:
    """A second-order low cut at 250 Hz, and treble that rises by 13 dB from there to 3 kHz."""
    cut = signal.sosfilt(signal.butter(2, 250, "highpass", fs=SAMPLE_RATE_HZ, output="sos"), audio, axis=0)
    bright = signal.lfilter([1, -0.8], [1], cut, axis=0)
    return (bright * np.abs(audio).max() / np.abs(bright).max()).astype(np.float32)


def through_vorbis(audio: Array) -> Array:
    """The real codec, because training knows only an imitation of it."""
    coded = io.BytesIO()
    with soundfile.SoundFile(
        coded, "w", SAMPLE_RATE_HZ, 2, format="OGG", compression_level=1 - _VORBIS_QUALITY
    ) as file:
        for start in range(0, len(audio), SAMPLE_RATE_HZ):  # a long write overflows the encoder's stack
            file.write(audio[start : start + SAMPLE_RATE_HZ])
    coded.seek(0)
    return soundfile.read(coded, dtype="float32")[0]


def road_noise(cars: Sequence[Clip], rng: np.random.Generator, length: int, spacing_m: float) -> Array:
    """At 0 dB(A): from a real car if there is a recording of one, and otherwise synthesised."""
    if not cars:
        return car_noise(rng, length, spacing_m)
    mono = read_audio(pick(rng, cars).path)
    return recorded_pair(mono, -int(rng.integers(len(mono))), length, spacing_m)


def stage(plan: Plan, cars: Sequence[Clip], rng: np.random.Generator) -> Recording:
    """In a cabin of its own."""
    scene = Scene(simulate_cabin(rng, varied=any(line.pose for line in plan.lines), wide=plan.wide), rng)
    cues, length = lay_out(scene, plan.lines, rng, _PAUSE_S)
    noise = road_noise(cars, rng, length, scene.cabin.spacing_m) * amplitude(-plan.snr_db)
    if plan.speeds_up_before is not None:
        fast = cues[plan.speeds_up_before].start
        noise *= 10 ** (np.interp(np.arange(length), [fast - samples(_SPEEDING_S), fast], [-_SPEEDING_DB, 0]) / 20)
    recording = scene.record(noise, plan.askew_deg)
    return replace(recording, audio=plan.spoil(recording.audio)) if plan.spoil else recording
