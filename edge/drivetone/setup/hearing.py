"""A sample as the daemon would hear it: channels checked, polarity corrected and the playback removed."""

from typing import NamedTuple

import numpy as np

from drivetone.config import Config, Microphones
from drivetone.dsp import Array
from drivetone.dsp.intake import Intake
from drivetone.echo.canceller import EchoCanceller
from drivetone.events import HealthEvent
from drivetone.health.channels import LATE, WARNED_OF, ChannelWatch, Condition, Stretch
from drivetone.health.lateness import sample_lateness_us
from drivetone.health.report import DETAILS, REVERSED_DETAIL, ChannelReport
from drivetone.health.screening import Screen
from drivetone.health.treble import treble_fault
from drivetone.setup.sample import Sample

_TOLERATED = (Condition.REVERSED, *WARNED_OF)


class Hearing(NamedTuple):
    pair: Array  # (samples, 2) at 16 kHz
    fault: HealthEvent | None  # the first that hides where a voice is
    warnings: list[str]  # of the other faults
    has_shared_sound: bool


def checked_pair(sample: Sample, config: Config, allows_any_pair: bool = False) -> Hearing:
    """With `allows_any_pair`, a delay that the configured spacing denies is not put down to a late channel."""
    microphones = config.microphones
    # A recording of the microphones alone is as good, with the radio off.
    playback = config.playback_channels if max(config.playback_channels, default=0) < sample.audio.shape[1] else ()
    intake = Intake(sample.sample_rate_hz, microphones.channels, playback)
    steps = np.concatenate([intake.process(sample.audio), intake.flush()])
    raw, reference = np.ascontiguousarray(steps[:, :2]), np.nan_to_num(steps[:, 2:], posinf=0, neginf=0)

    watch, (pair, _) = ChannelWatch(microphones), Screen().process(raw)
    stretches = [one for one in watch.process(raw) if not (allows_any_pair and one.condition in LATE)]
    if late_us := sample_lateness_us(pair):  # first, as it can cause the others
        stretches.insert(0, Stretch(LATE[late_us < 0], pair, abs(late_us)))
    report = ChannelReport(Microphones(driver_delay_us=0, channels=microphones.channels))
    changes = (report.change(one, intake.is_mono, 0) for one in stretches if one.condition not in _TOLERATED)
    fault = next(filter(None, changes), None) or treble_fault(pair, microphones)

    seen = {one.condition for one in stretches}
    warnings = [DETAILS[condition.reason] for condition in WARNED_OF if condition in seen]
    if watch.is_reversed:  # from the start, where the daemon has to wait for the evidence
        pair[:, 1] *= -1
        warnings.append(REVERSED_DETAIL)
    if playback:
        canceller = EchoCanceller(len(playback))
        canceller.process(pair, reference)  # to learn the cabin, so that the first seconds are as clean as the last
        pair = canceller.process(pair, reference)
    return Hearing(pair, fault, warnings, watch.has_shared_sound)
