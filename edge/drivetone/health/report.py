"""Saying what is wrong with the channels, once for each change."""

from drivetone.config import Microphones
from drivetone.events import HealthEvent
from drivetone.health.channels import LATE, WARNED_OF, Condition, Stretch

REVERSED_DETAIL = "one microphone's polarity is reversed, which is corrected after a few seconds; swap its two wires"
DETAILS = {
    "one_microphone": "the seat is unknown with one channel; connect two",
    "no_geometry": "the seat is unknown; set microphones.spacing_m and driver_azimuth_deg, or driver_delay_us",
    "identical_channels": "both channels carry one signal, so the seat is unknown; capture in stereo",
    "no_signal": "the input is digital silence; unmute it, or choose another device",
    "invalid_samples": "the input holds NaN or infinite samples; check its sample format",
    "dropouts": "the input keeps falling silent, so speech is missed; check its cable, and turn off any noise gate",
    "overloaded": "both channels keep clipping, so emotions and speech are missed; lower the capture gain",
    "no_shared_sound": "the channels have shared no sound for five minutes; check both microphones' wiring and power",
    "dc_offset": "the input has a large DC offset, which is removed but leaves less headroom; check the wiring",
    "reversed_polarity": REVERSED_DETAIL,
}


class ChannelReport:
    def __init__(self, microphones: Microphones) -> None:
        self._channels, self._has_geometry = microphones.channels or (0, 1), microphones.delay_us is not None
        self._details = DETAILS | {"no_geometry": microphones.direction_fault or DETAILS["no_geometry"]}
        self.reset()

    def reset(self) -> None:
        self._health: Condition | str = Condition.GOOD

    def change(self, stretch: Stretch, is_mono: bool, at_s: float) -> HealthEvent | None:
        condition = stretch.condition
        health: Condition | str = condition
        if is_mono and condition.reason in ("ok", "identical_channels"):
            health = "one_microphone"
        elif not self._has_geometry and condition in (Condition.GOOD, *WARNED_OF):
            health = "no_geometry"
        if health == self._health:
            return None
        self._health = health
        reason = health if isinstance(health, str) else health.reason
        detail = self._details.get(reason)
        if condition in LATE:
            late, early = self._channels[:: 1 if condition is Condition.FIRST_LATE else -1]
            detail = (
                f"channel {late} comes {stretch.late_us / 1000:.0f} ms after channel {early}, so the seat is unknown; "
                "capture both with one sound card and no processing, and check microphones.spacing_m"
            )
        elif condition.faulty_channel is not None and detail is None:
            bad = self._channels[condition.faulty_channel]
            detail = f"channel {bad} is unusable, so the seat is unknown; check its microphone, wiring and gain"
        elif condition is Condition.REVERSED and not self._has_geometry:  # this event replaces the one that said so
            detail = f"{detail}. Also, {self._details['no_geometry']}"
        return HealthEvent(at_s, "ok" if reason == "ok" else "degraded", reason, detail)
