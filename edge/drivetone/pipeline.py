"""The whole signal path: feed it blocks of audio, and get events."""

from operator import attrgetter

import numpy as np
import soxr
from numpy.typing import ArrayLike

from drivetone.config import Config
from drivetone.dsp import HOPS_PER_STEP, SAMPLE_RATE_HZ, STEP_SAMPLES, Array
from drivetone.dsp.framing import Framer
from drivetone.dsp.samples import as_float32
from drivetone.emotion.alerts import AlertPolicy
from drivetone.emotion.recogniser import Recogniser
from drivetone.errors import DrivetoneError
from drivetone.events import Event, HealthEvent, Status
from drivetone.inference.bundle import Bundle, load_bundle
from drivetone.separation.channels import ChannelWatch, Condition
from drivetone.separation.front_end import FrontEnd
from drivetone.separation.swap import SwapWatch
from drivetone.separation.utterance import Utterance

RATE_RANGE_HZ = (4_000, 768_000)
_CHUNK_S = 4  # the most that is processed at once, so that memory does not grow with the block
_DETAILS = {
    "one_microphone": "the seat is unknown with one channel; connect two",
    "no_geometry": "the seat is unknown; set microphones.spacing_m and driver_azimuth_deg, or driver_delay_us",
    "identical_channels": "both channels carry one signal, so the seat is unknown; capture in stereo",
    "no_signal": "the input is digital silence; unmute it, or choose another device",
    "invalid_samples": "the input holds NaN or infinite samples; check its sample format",
    "dc_offset": "the input has a large DC offset, which is removed but leaves less headroom; check the wiring",
    "channels_maybe_swapped": "speech has come only from the passenger's side; if that was the driver, the channels "
    "are swapped, so run drivetone calibrate",
}


class Pipeline:
    """Reads no clock and does no I/O once built. Any split of the same audio gives the same events.

    `sample_rate_hz` is that of the blocks. `bundle` lets several pipelines share one loaded bundle.
    """

    def __init__(
        self, config: Config | None = None, sample_rate_hz: int = SAMPLE_RATE_HZ, bundle: Bundle | None = None
    ) -> None:
        self.config = config = config or Config()
        self.bundle = bundle = bundle or load_bundle(config.bundle, config.runtime, config.onnx_providers)
        self.provisional = config.emotion.provisional  # may be switched off at any time, to shed work
        self._delay_us = config.microphones.delay_us
        self.finals_judged = 0  # also those that gave no event
        self._framer, self._watch, self._swap_watch = Framer(STEP_SAMPLES), ChannelWatch(), SwapWatch()
        self._front_end = FrontEnd(bundle.networks["mask"], bundle.manifest.front_end, self._delay_us or 0)
        self._recogniser = Recogniser(bundle, config.emotion)
        self._policy = AlertPolicy(config.alerts, bundle.manifest.labels)
        self.reset(sample_rate_hz)

    @property
    def consumed_s(self) -> float:
        return round(self._consumed / SAMPLE_RATE_HZ, 3)

    @property
    def fed_s(self) -> float:
        """`consumed_s`, and the audio that is waiting for the resampler or for a whole step."""
        return self._restarted_at / SAMPLE_RATE_HZ + self._fed / self._sample_rate_hz

    @property
    def slack_s(self) -> float:
        """No emotion event can come before this much more audio, so a live caller may sleep until it is there."""
        steps = max(1, -(-self._front_end.quiet_hops // HOPS_PER_STEP))
        return max(0, (self._consumed + steps * STEP_SAMPLES) / SAMPLE_RATE_HZ - self.fed_s)

    def reset(self, sample_rate_hz: int | None = None) -> None:
        """Start a new stream at time zero, with nothing remembered."""
        self._consumed = 0
        self._health: Condition | str = Condition.GOOD
        self._recogniser.reset()
        self._policy.reset()
        self._swap_watch.reset()
        self._restart(self._sample_rate_hz if sample_rate_hz is None else sample_rate_hz)

    def forget_driver(self) -> None:
        """Forget how the driver normally sounds: after a suspend, or when someone else takes the wheel."""
        self._recogniser.baseline.reset()

    def process(self, block: ArrayLike) -> list[Event]:
        """Take (samples, channels) or (samples,) of any length: floats within ±1, or signed integers."""
        samples, events = np.asarray(block), []
        if samples.ndim not in (1, 2) or samples.dtype.kind not in "fi" or 0 in samples.shape[1:]:
            raise DrivetoneError(f"a block is {samples.dtype} {samples.shape}; give (samples, channels) of floats")
        for offset in range(0, len(samples), _CHUNK_S * self._sample_rate_hz):
            pair = self._pair(samples[offset : offset + _CHUNK_S * self._sample_rate_hz])
            self._fed += len(pair)
            events += self._process_pair(self._resampler.resample_chunk(pair) if self._resampler else pair)
        return events

    def flush(
        self, reason: str = "end_of_stream", *, discard: bool = False, sample_rate_hz: int | None = None
    ) -> list[Event]:
        """End the utterance in progress, or `discard` it unheard, and clear any alert with `reason`.

        Call it at the end of a stream and at any gap in one. Later blocks, at `sample_rate_hz` if that is given,
        continue the same clock and the same driver.
        """
        events: list[Event] = []
        if not discard:
            if self._resampler:
                events += self._process_pair(self._resampler.resample_chunk(np.empty((0, 2), np.float32), last=True))
            events += self._judged(self._front_end.flush())
        self._restart(sample_rate_hz or self._sample_rate_hz)
        return events + self._policy.clear(self.consumed_s, reason)

    def _restart(self, sample_rate_hz: int) -> None:
        if not RATE_RANGE_HZ[0] <= sample_rate_hz <= RATE_RANGE_HZ[1]:
            raise DrivetoneError(
                f"the sample rate is {sample_rate_hz} Hz; use {RATE_RANGE_HZ[0]} to {RATE_RANGE_HZ[1]}"
            )
        self._sample_rate_hz, self._is_mono = sample_rate_hz, False
        native = sample_rate_hz == SAMPLE_RATE_HZ
        self._resampler = None if native else soxr.ResampleStream(sample_rate_hz, SAMPLE_RATE_HZ, 2)
        self._framer.reset()
        self._watch.reset()
        self._swap_watch.listen_again()
        self._fed, self._restarted_at = 0, self._consumed
        self._front_end.reset(self._consumed)

    def _pair(self, samples: Array) -> Array:
        """The configured channels as float32 (samples, 2); a single channel twice."""
        samples = samples.reshape(len(samples), -1)
        count = samples.shape[1]
        channels = self.config.microphones.channels or (0, 1)[:count]
        if max(channels) >= count:
            raise DrivetoneError(
                f"microphones.channels asks for channel {max(channels)} and the audio has {count}; they count from 0"
            )
        self._is_mono = len(channels) == 1
        pair = samples if count == 2 and channels == (0, 1) else samples[:, [channels[0], channels[-1]]]
        return as_float32(pair)

    def _process_pair(self, pair: Array) -> list[Event]:
        events: list[Event] = []
        steps = self._framer.process(pair)
        for condition, audio in self._watch.process(steps) if len(steps) else ():
            seat_known = self._delay_us is not None and not self._is_mono and condition.usable_channel is None
            events += self._health_change(condition, seat_known)
            heard = self._judged(self._front_end.process(audio, seat_known))
            swaps = self._swap_changes() if seat_known else []
            self._consumed += len(audio)
            events += sorted([*heard, *self._policy.advance(self.consumed_s), *swaps], key=attrgetter("at"))
        return events

    def _swap_changes(self) -> list[Event]:
        events: list[Event] = []
        for hop, suspects in self._swap_watch.process(self._front_end.probabilities):
            at = round((self._consumed + (hop // HOPS_PER_STEP + 1) * STEP_SAMPLES) / SAMPLE_RATE_HZ, 3)
            reason = "channels_maybe_swapped" if suspects else "driver_heard"
            status: Status = "degraded" if suspects else "ok"
            events.append(HealthEvent(at, status, reason, _DETAILS.get(reason), component="direction"))
        return events

    def _health_change(self, condition: Condition, seat_known: bool) -> list[Event]:
        health: Condition | str = condition
        if self._is_mono and condition.reason in ("ok", "identical_channels"):
            health = "one_microphone"
        elif self._delay_us is None and condition in (Condition.GOOD, Condition.DC_OFFSET):
            health = "no_geometry"
        if health == self._health:
            return []
        self._health = health
        reason = health if isinstance(health, str) else health.reason
        detail = _DETAILS.get(reason)
        if detail is None and condition.usable_channel is not None:
            bad = (self.config.microphones.channels or (0, 1))[1 - condition.usable_channel]
            detail = f"channel {bad} is unusable, so the seat is unknown; check its microphone, wiring and gain"
        events: list[Event] = [HealthEvent(self.consumed_s, "ok" if reason == "ok" else "degraded", reason, detail)]
        if condition is Condition.NO_SIGNAL or not (seat_known or self.config.emotion.trust_unverified):
            events += self._policy.clear(self.consumed_s, reason)
        return events

    def _judged(self, utterances: list[Utterance]) -> list[Event]:
        events: list[Event] = []
        for utterance in utterances:
            self.finals_judged += utterance.span.final
            event = self._recogniser.judge(utterance) if utterance.span.final or self.provisional else None
            if event:
                events += [*self._policy.advance(event.at), event]
                if event.final and (utterance.seat_known or self.config.emotion.trust_unverified):
                    events += self._policy.hear(event)
        return events
