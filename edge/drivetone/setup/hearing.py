"""A sample as the daemon would hear it: channels checked, polarity corrected and the playback removed."""

from typing import NamedTuple

import numpy as np

from drivetone.config import Config, Microphones
from drivetone.dsp import Array
from drivetone.dsp.intake import Intake
from drivetone.echo.canceller import EchoCanceller
from drivetone.events import HealthEvent
from drivetone.health.channels import ChannelWatch, Condition
from drivetone.health.report import ChannelReport
from drivetone.health.screening import Screen
from drivetone.setup.sample import Sample


class Hearing(NamedTuple):
    pair: Array  # (samples, 2) at 16 kHz
    fault: HealthEvent | None  # the first that the daemon would report, other than a reversal
    is_reversed: bool
    has_shared_sound: bool


def checked_pair(sample: Sample, config: Config) -> Hearing:
    microphones = config.microphones
    # A recording of the microphones alone is as good, with the radio off.
    playback = config.playback_channels if max(config.playback_channels, default=0) < sample.audio.shape[1] else ()
    intake = Intake(sample.sample_rate_hz, microphones.channels, playback)
    steps = np.concatenate([intake.process(sample.audio), intake.flush()])
    raw, reference = np.ascontiguousarray(steps[:, :2]), np.nan_to_num(steps[:, 2:], posinf=0, neginf=0)

    watch = ChannelWatch(microphones.spacing_m, microphones.delay_us)
    report = ChannelReport(Microphones(driver_delay_us=0, channels=microphones.channels))
    conditions = [condition for condition, _ in watch.process(raw) if condition is not Condition.REVERSED]
    fault = next(filter(None, (report.change(condition, intake.is_mono, 0) for condition in conditions)), None)

    pair, _ = Screen().process(raw)
    if watch.is_reversed:  # from the start, where the daemon has to wait for the evidence
        pair[:, 1] *= -1
    if playback:
        canceller = EchoCanceller(len(playback))
        canceller.process(pair, reference)  # to learn the cabin, so that the first seconds are as clean as the last
        pair = canceller.process(pair, reference)
    return Hearing(pair, fault, watch.is_reversed, watch.has_shared_sound)
