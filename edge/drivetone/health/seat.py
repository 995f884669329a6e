"""Noticing that speech keeps coming and hardly any is surely the driver's, and saying where it came from."""

from collections import deque

import numpy as np

from drivetone.config import Microphones
from drivetone.dsp import BAND_COUNT, HOP_S, HOPS_PER_STEP, SAMPLE_RATE_HZ, Array
from drivetone.events import HealthEvent
from drivetone.features.binaural import MAX_DELAY_US, delay_us, shift_us
from drivetone.features.talker import ONSET_IMAG, ONSET_REAL, steering
from drivetone.separation.mask import DRIVER_SPEAKS
from drivetone.separation.trace import Trace

_SURE = 0.8
_NEVER_HEARD_HOPS = round(30 / HOP_S)
_LOST_HOPS = round(300 / HOP_S)  # once the driver has been heard, and not counting the front passenger
_DRIVER_HOPS = round(2 / HOP_S)
# A driver who sits far from the configured direction is put down to their own seat and to the one behind at once.
_CONTESTED_DRIVER, _CONTESTED_RIVAL = 0.1, 0.3
_LEAK, _CONTESTED_LEAK = 0.05, 0.3  # how much speech may pass for the driver's with other seats', and with contested
_BEARING_HOPS, _BEARINGS = round(1 / HOP_S), 30
_LAG_COUNT, _SAME_LAGS = 121, 6
_LEAST_SHARE = 0.2


class SeatWatch:
    """A wrong direction and a talkative passenger beside a silent driver sound alike, so this only suspects."""

    def __init__(self, microphones: Microphones) -> None:
        self._expected_us = microphones.delay_us or 0
        self._spacing_m = microphones.believed_spacing_m
        widest_us = delay_us(self._spacing_m, 90) if self._spacing_m else max(600, 2 * abs(self._expected_us))
        self._lags_us = np.linspace(-1, 1, _LAG_COUNT) * min(widest_us, MAX_DELAY_US)
        side = 1 if self._expected_us > 0 else -1
        self._steering = steering(side * self._lags_us - shift_us(self._expected_us))
        self.reset()

    def reset(self) -> None:
        self._suspects = False
        self.listen_again()

    def listen_again(self) -> None:
        """Forget the evidence but not a suspicion: some boards change their order each time they are opened."""
        self._has_heard_driver = False
        self._forget_others()

    def _forget_others(self) -> None:
        self._other_hops = self._passenger_hops = 0
        self._driver_hops = 0.0
        self._votes = np.zeros((2, BAND_COUNT))
        self._bearings: deque[int] = deque(maxlen=_BEARINGS)

    def process(self, trace: Trace) -> list[HealthEvent]:
        events: list[HealthEvent] = []
        if not trace.seat_known:
            return events
        for hop, (driver, passenger, other) in enumerate(trace.probabilities[:, DRIVER_SPEAKS:].tolist()):
            if driver >= _CONTESTED_DRIVER and other - passenger >= _CONTESTED_RIVAL:
                changed = self._count_other(False, _CONTESTED_LEAK, trace.votes[hop])
            elif driver >= _SURE:
                changed = self._count_driver()
            else:
                changed = other >= _SURE and self._count_other(passenger >= _SURE, _LEAK, trace.votes[hop])
            if changed:
                at_s = trace.start_sample / SAMPLE_RATE_HZ + (hop // HOPS_PER_STEP + 1) * HOPS_PER_STEP * HOP_S
                events.append(self._event(round(at_s, 3)))
        return events

    def _count_driver(self) -> bool:
        self._driver_hops += 1
        if self._driver_hops < _DRIVER_HOPS:
            return False
        suspected, self._suspects, self._has_heard_driver = self._suspects, False, True
        self._forget_others()
        return suspected

    def _count_other(self, is_passenger: bool, leak: float, votes: Array) -> bool:
        self._driver_hops = max(0, self._driver_hops - leak)
        if self._suspects or (is_passenger and self._has_heard_driver):
            return False
        self._other_hops += 1
        self._passenger_hops += is_passenger
        self._votes += votes[ONSET_REAL : ONSET_IMAG + 1]
        if self._other_hops % _BEARING_HOPS == 0:
            self._bearings.append(int(np.tensordot(self._steering, self._votes).argmax()))
            self._votes[:] = 0
        self._suspects = self._other_hops >= (_LOST_HOPS if self._has_heard_driver else _NEVER_HEARD_HOPS)
        return self._suspects

    def _event(self, at_s: float) -> HealthEvent:
        if not self._suspects:
            return HealthEvent(at_s, "ok", "driver_heard", component="direction")
        heard = self._directions()
        metrics = {"expected_delay_us": round(self._expected_us)}
        metrics |= dict(zip(("heard_delay_us", "second_delay_us"), map(round, heard), strict=False))
        where, seat = " and ".join(map(self._named, heard)), self._named(self._expected_us)
        if 2 * self._passenger_hops > self._other_hops:
            reason = "channels_maybe_swapped"
            cause = "the channels are swapped"
        else:
            reason = "driver_not_heard"
            cause = "the direction is wrong"
        detail = (
            f"speech keeps coming from {where}, and hardly any surely from the driver at {seat}; "
            f"if that was the driver, {cause}, so run drivetone calibrate"
        )
        return HealthEvent(at_s, "degraded", reason, detail, dict(metrics), "direction")

    def _directions(self) -> list[float]:
        """The delay of most of the speech, and of a second source if there is one."""
        left = np.array(self._bearings)
        found: list[float] = []
        while len(left) and len(found) < 2:
            near = np.abs(left - left[:, None]) <= _SAME_LAGS
            group = near[near.sum(axis=1).argmax()]
            if found and group.sum() < _LEAST_SHARE * len(self._bearings):
                break
            found.append(float(np.median(self._lags_us[left[group]])))
            left = left[~group]
        return found

    def _named(self, lag_us: float) -> str:
        if not self._spacing_m:
            return f"{lag_us:.0f} us"
        return f"{np.degrees(np.arcsin(np.clip(lag_us / delay_us(self._spacing_m, 90), -1, 1))):.0f} degrees"
