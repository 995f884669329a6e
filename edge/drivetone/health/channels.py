"""Keeping bad samples and bad microphones out of the separation."""

from enum import Enum
from functools import cache
from typing import NamedTuple

import numpy as np

from drivetone.config import Microphones
from drivetone.dsp import STEP_SAMPLES, Array
from drivetone.health.dropouts import DropoutWatch
from drivetone.health.isolation import IsolationWatch
from drivetone.health.lateness import LatenessWatch
from drivetone.health.low_band import FIRST_POWER, SECOND_POWER, LowBandAnalyser
from drivetone.health.overload import OverloadWatch
from drivetone.health.polarity import PolarityWatch
from drivetone.health.screening import Screen, Symptom
from drivetone.health.sharing import FIRST_DEAF, SECOND_DEAF, SHARED, SharingWatch

_BROADLY_WEAKER = 20  # a ratio of the channels' powers, in half of the bins


class Condition(Enum):
    """A health reason, the steps of 32 ms for which it must be seen, and the channel at fault.

    Recovery is slow, so that a loose wire does not flood the sinks.
    """

    GOOD = ("ok", 32, None)
    NO_SIGNAL = ("no_signal", 94, None)
    INVALID = ("invalid_samples", 1, None)
    IDENTICAL = ("identical_channels", 6, None)
    FIRST_DEAD = ("channel_dead", 8, 0)
    SECOND_DEAD = ("channel_dead", 8, 1)
    FIRST_STATIC = ("channel_static", 1, 0)  # SharingWatch has already waited for enough evidence
    SECOND_STATIC = ("channel_static", 1, 1)
    FIRST_LATE = ("channel_late", 1, 0)  # and so has LatenessWatch
    SECOND_LATE = ("channel_late", 1, 1)
    FIRST_CLIPPED = ("channel_clipped", 24, 0)
    SECOND_CLIPPED = ("channel_clipped", 24, 1)
    DC_OFFSET = ("dc_offset", 32, None)
    DROPOUTS = ("dropouts", 1, None)  # DropoutWatch has waited, too
    OVERLOADED = ("overloaded", 32, None)
    ISOLATED = ("no_shared_sound", 32, None)
    REVERSED = ("reversed_polarity", 32, None)  # the correction does not wait for this

    def __init__(self, reason: str, steps_to_enter: int, faulty_channel: int | None) -> None:
        self.reason, self.steps_to_enter, self.faulty_channel = reason, steps_to_enter, faulty_channel

    @property
    def usable_channel(self) -> int | None:
        """The one channel to carry on with; None while there are two."""
        if self.faulty_channel is not None:
            return 1 - self.faulty_channel
        return 0 if self is Condition.IDENTICAL else None


_DEAD = (Condition.FIRST_DEAD, Condition.SECOND_DEAD)
_STILL_FAULTY = (Condition.DROPOUTS, Condition.ISOLATED)  # no sign that a channel has been mended
WARNED_OF = (Condition.DC_OFFSET, Condition.DROPOUTS, Condition.OVERLOADED, Condition.ISOLATED)  # the seat stays known
LATE = (Condition.FIRST_LATE, Condition.SECOND_LATE)


class Stretch(NamedTuple):
    condition: Condition
    audio: Array  # (steps * 512, 2); the usable channel twice when there is only one
    late_us: float  # how late the faulty channel was when the condition began, if that is its fault


class ChannelWatch:
    """Whole steps (samples, 2) to stretches of one condition each, in phase and without DC, NaN or infinities."""

    def __init__(self, microphones: Microphones) -> None:
        spacing_m = microphones.believed_spacing_m
        self._screen, self._low_band = Screen(), LowBandAnalyser()
        self._polarity, self._sharing = PolarityWatch(spacing_m, microphones.delay_us), SharingWatch()
        self._lateness, self._dropouts = LatenessWatch(spacing_m), DropoutWatch()
        self._overload, self._isolation = OverloadWatch(), IsolationWatch()
        self.reset()

    def reset(self) -> None:
        for stage in (self._screen, self._low_band, self._polarity, self._sharing, self._lateness):
            stage.reset()
        for watch in (self._dropouts, self._overload, self._isolation):
            watch.reset()
        self._condition = self._candidate = Condition.GOOD
        self._candidate_steps, self._late_us = 0, 0.0
        self.is_reversed = False  # at the latest step
        self.has_shared_sound = False  # at any step

    def process(self, block: Array) -> list[Stretch]:
        clean, symptoms = self._screen.process(block)
        low_band = self._low_band.process(clean)
        sharings, reversals = self._sharing.process(low_band).tolist(), self._polarity.process(low_band).tolist()
        self.has_shared_sound |= SHARED in sharings
        lates_us = self._lateness.process(low_band.audio)
        choppy = self._dropouts.process(symptoms, low_band).tolist()
        overloaded = self._overload.process(block).tolist()
        isolated = self._isolation.process(symptoms, low_band).tolist()
        readings = list(map(_reading, symptoms.tolist(), sharings, reversals, lates_us, choppy, overloaded, isolated))
        stretches, start = [], 0
        if len(clean) and readings.count(self._condition) == reversals.count(self.is_reversed) == len(readings):
            self._candidate = self._condition  # as nearly always, nothing has changed
            return [self._stretch(clean)]
        for step, seen in enumerate(readings):
            is_excused = seen in _DEAD and self._is_excused(seen, symptoms[step], low_band.cells[step])
            condition = self._held(None if is_excused else seen)
            if condition is not self._condition or reversals[step] != self.is_reversed:
                if step > start:
                    stretches.append(self._stretch(clean[start * STEP_SAMPLES : step * STEP_SAMPLES]))
                if condition is not self._condition:
                    self._late_us = abs(lates_us[step])
                self._condition, self.is_reversed, start = condition, reversals[step], step
        return [*stretches, self._stretch(clean[start * STEP_SAMPLES :])] if len(clean) else []

    def _is_excused(self, seen: Condition | None, symptom: int, cells: Array) -> bool:
        """A faint channel is not dead if the other is blamed for being loud, or if it only lies in a tone's node."""
        if seen is self._condition or symptom not in (Symptom.FIRST_FAINT, Symptom.SECOND_FAINT):
            return False
        if self._condition.reason in ("channel_clipped", "channel_static"):
            return True
        ratio = np.median(cells[FIRST_POWER] / cells[SECOND_POWER])
        return bool(1 / _BROADLY_WEAKER < ratio < _BROADLY_WEAKER)

    def _held(self, seen: Condition | None) -> Condition:
        """The condition after one more step."""
        current = self._condition
        if seen is current:
            self._candidate = current
            return current
        if current.reason == "no_signal":
            return seen or Condition.GOOD
        if seen is None or (seen in _STILL_FAULTY and current.faulty_channel is not None):
            return current
        # A very late channel can pass for a deaf one until it is measured.
        if seen.faulty_channel is not None and seen.faulty_channel == current.faulty_channel and seen not in LATE:
            self._candidate = current  # one fault is reported once, under its first name
            return current
        self._candidate_steps = self._candidate_steps + 1 if seen is self._candidate else 1
        self._candidate = seen
        return seen if self._candidate_steps >= seen.steps_to_enter else current

    def _stretch(self, audio: Array) -> Stretch:
        usable = self._condition.usable_channel
        if usable is not None:
            audio[:, 1 - usable] = audio[:, usable]
        elif self.is_reversed:
            audio[:, 1] *= -1
        return Stretch(self._condition, audio, self._late_us)


_PLAIN_READINGS = {
    Symptom.NONE: Condition.GOOD,
    Symptom.SILENCE: Condition.NO_SIGNAL,
    Symptom.INVALID: Condition.INVALID,
    Symptom.IDENTICAL: Condition.IDENTICAL,
    Symptom.OFFSET: Condition.DC_OFFSET,
    Symptom.FIRST_MUTE: Condition.FIRST_DEAD,
    Symptom.SECOND_MUTE: Condition.SECOND_DEAD,
    Symptom.FIRST_CLIPPED: Condition.FIRST_CLIPPED,
    Symptom.SECOND_CLIPPED: Condition.SECOND_CLIPPED,
}
# The quieter channel is at fault only if the louder one is not static, which a shared sound shows.
_SHARED_READINGS = _PLAIN_READINGS | {
    Symptom.FIRST_FAINT: Condition.FIRST_DEAD,
    Symptom.SECOND_FAINT: Condition.SECOND_DEAD,
}
_DEAF_READINGS = {FIRST_DEAF: Condition.FIRST_STATIC, SECOND_DEAF: Condition.SECOND_STATIC}


@cache
def _reading(
    symptom: int,
    sharing: int,
    is_reversed: bool,
    late_us: float,
    is_choppy: bool,
    is_overloaded: bool,
    is_isolated: bool,
) -> Condition | None:
    """What one step points to; None if it could be anything."""
    seen = (_SHARED_READINGS if sharing == SHARED else _PLAIN_READINGS).get(Symptom(symptom))
    if late_us and seen in (None, Condition.GOOD, Condition.DC_OFFSET):
        return LATE[late_us < 0]
    deaf = _DEAF_READINGS.get(sharing)
    if deaf and seen not in (Condition.NO_SIGNAL, Condition.IDENTICAL):
        return seen if seen and seen.faulty_channel == deaf.faulty_channel else deaf
    if is_choppy and seen is Condition.GOOD:
        return Condition.DROPOUTS
    if is_overloaded and seen is Condition.GOOD:
        return Condition.OVERLOADED
    if is_isolated and seen in (None, Condition.GOOD):
        return Condition.ISOLATED
    if is_reversed and symptom in (Symptom.NONE, Symptom.UNEVEN, Symptom.OFFSET):
        return Condition.REVERSED
    return seen
