"""The whole signal path: feed it blocks of audio, and get events."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from drivetone.config import MOST_INPUT_CHANNELS, Config, configured_bundle
from drivetone.dsp import HOPS_PER_STEP, SAMPLE_RATE_HZ, STEP_SAMPLES, Array
from drivetone.dsp.intake import Intake, columns
from drivetone.emotion.alerts import AlertPolicy
from drivetone.emotion.recogniser import Recogniser
from drivetone.emotion.reference import SavedReference
from drivetone.enhancement.track import SpeechTrack
from drivetone.errors import DrivetoneError
from drivetone.events import EmotionEvent, Event, HealthEvent
from drivetone.health.channels import ChannelWatch, Condition, Stretch
from drivetone.health.report import ChannelReport
from drivetone.health.seat import SeatWatch
from drivetone.health.treble import TrebleWatch
from drivetone.identity.driver import Driver
from drivetone.identity.matcher import DECIDING_UTTERANCES
from drivetone.identity.roster import Namer, Naming
from drivetone.inference.bundle import Bundle
from drivetone.separation.front_end import FrontEnd
from drivetone.separation.trace import Trace
from drivetone.separation.utterance import Utterance

if TYPE_CHECKING:  # imported only when it is switched on
    from drivetone.echo.canceller import EchoCanceller

_CHUNK_S = 4  # the most that is processed at once, so that memory does not grow with the block
# A pass through the stages costs as much as several steps of work, so small blocks are gathered up to this many steps.
_MOST_GATHERED_STEPS = 16
_MOST_GATHERED_COSTLY_STEPS = 6  # with the canceller or the cleaner, which would make a longer pass miss its budget


def _watch_seat(watches: tuple[SeatWatch, TrebleWatch], changes: list[HealthEvent], trace: Trace) -> None:
    for watch in watches:
        changes += watch.process(trace)


class Pipeline:
    """Reads no clock and does no I/O once built. Any split of the same audio gives the same events.

    Small blocks are gathered for up to half a second while no emotion event or alert can come of them, so a `health`
    event may be returned that long after its `at`.

    `sample_rate_hz` is that of the blocks. `bundle` lets several pipelines share one loaded bundle. The optional
    stages are fixed here: `speech` cleans the driver's speech, and `roster` names the driver. `on_trace` gets what the
    front end made of every piece of audio, `on_utterance` each final utterance that gave an event, and `on_baseline`
    an enrolled driver's baseline, under its key, whenever it may have changed.
    """

    def __init__(
        self,
        config: Config | None = None,
        sample_rate_hz: float = SAMPLE_RATE_HZ,
        bundle: Bundle | None = None,
        *,
        speech: SpeechTrack | None = None,
        roster: Namer | None = None,
        on_trace: Callable[[Trace], None] | None = None,
        on_utterance: Callable[[Utterance], None] | None = None,
        on_baseline: Callable[[Driver, str, SavedReference], None] | None = None,
    ) -> None:
        self.config = config = config or Config()
        self.bundle = bundle = bundle or configured_bundle(config)
        self._speech, self._roster, self._on_utterance, self._on_baseline = speech, roster, on_utterance, on_baseline
        self._streams_speech = bool(speech and speech.live)
        self._delay_us = config.microphones.delay_us
        self.finals_judged = 0  # also those that gave no event, and those begun in a pause that may yet close
        self._watch, self._seat_watch = ChannelWatch(config.microphones), SeatWatch(config.microphones)
        self._treble_watch, self._report = TrebleWatch(config.microphones), ChannelReport(config.microphones)
        self._seat_changes: list[HealthEvent] = []
        watches = self._seat_watch, self._treble_watch
        watch_seat = partial(_watch_seat, watches, self._seat_changes)  # a method would keep `self` alive
        taps = [tap for tap in (watch_seat, on_trace, speech.process if speech else None) if tap]
        self._front_end = FrontEnd(bundle.networks["mask"], bundle.manifest.front_end, self._delay_us or 0, taps)
        self._recogniser = Recogniser(bundle, config.emotion)
        self._policy = AlertPolicy(config.alerts, bundle.manifest.labels)
        self._canceller: EchoCanceller | None = None
        if config.playback:
            from drivetone.echo import canceller

            self._canceller = canceller.EchoCanceller(len(config.playback.channels))
            self._pair_columns, self._playback_columns = np.split(np.arange(2 + len(config.playback.channels)), [2])
        self._block_channels: tuple[int, ...] = ()
        self._steps_to_gather = 1
        self._most_gathered_steps = _MOST_GATHERED_COSTLY_STEPS if config.playback or speech else _MOST_GATHERED_STEPS
        if on_trace or self._streams_speech:
            self._most_gathered_steps = 1
        self.reset(sample_rate_hz)

    @property
    def consumed_s(self) -> float:
        return round(self._consumed / SAMPLE_RATE_HZ, 3)

    @property
    def fed_s(self) -> float:
        """`consumed_s`, and the audio that is waiting for the resampler or being gathered."""
        return self._restarted_at / SAMPLE_RATE_HZ + self._intake.fed_s

    @property
    def driver_delay_us(self) -> float | None:
        """The direction in use, which follows the driver's head. None when none is configured."""
        return None if self._delay_us is None else round(self._front_end.driver_delay_us, 1)

    @property
    def slack_s(self) -> float:
        """Nothing can come out before this much more audio, so a live caller may sleep until it is there."""
        return max(0, (self._consumed + self._quiet_steps * STEP_SAMPLES) / SAMPLE_RATE_HZ - self.fed_s)

    @property
    def _quiet_steps(self) -> int:
        return 1 if self._streams_speech else max(1, -(-self._front_end.quiet_hops // HOPS_PER_STEP))

    def reset(self, sample_rate_hz: float | None = None) -> None:
        """Start a new stream at time zero, with nothing remembered."""
        self._consumed = 0
        self._report.reset()
        self._recogniser.reset()
        self._saved: WeakKeyDictionary[Driver, SavedReference] = (
            WeakKeyDictionary()
        )  # one goes when its driver is removed
        self._policy.reset()
        self._seat_watch.reset()
        self._treble_watch.reset()
        if self._speech:
            self._speech.reset()
        if self._roster:
            self._roster.reset()
        self._restart(self._intake.sample_rate_hz if sample_rate_hz is None else sample_rate_hz)

    def forget_driver(self) -> None:
        """Forget who drives and how they sound: after a suspend, or when someone else takes the wheel."""
        self._recogniser.reference.reset()
        self._policy.forget_driver()
        if self._roster:
            self._roster.reset()

    def process(self, block: ArrayLike, *, provisional: bool = True) -> list[Event]:
        """Take (samples, channels) or (samples,) of any length: floats within ±1, or signed integers.

        With `provisional` false, this block gives no provisional events, which sheds their work.
        """
        provisional = provisional and self.config.emotion.provisional
        samples, events = np.asarray(block), []
        if samples.ndim not in (1, 2) or samples.dtype.kind not in "fi" or 0 in samples.shape[1:]:
            raise DrivetoneError(f"a block is {samples.dtype} {samples.shape}; give (samples, channels) of floats")
        if samples.shape[1:] != self._block_channels:  # what was gathered is judged by its own number of channels
            if samples.ndim == 2 and 0 < len(samples) < MOST_INPUT_CHANNELS < samples.shape[1]:  # as librosa gives
                raise DrivetoneError(f"a block is {samples.shape}; transpose it to give (samples, channels)")
            self._block_channels, events = samples.shape[1:], self._process_steps(self._intake.waiting(), provisional)
        chunk = _CHUNK_S * self._intake.sample_rate_hz
        for offset in range(0, len(samples), chunk):
            if len(steps := self._intake.process(samples[offset : offset + chunk], self._steps_to_gather)):
                events += self._process_steps(steps, provisional)
        return events

    def flush(
        self, reason: str = "end_of_stream", *, discard: bool = False, sample_rate_hz: float | None = None
    ) -> list[Event]:
        """End the utterance in progress, or `discard` it unheard, and clear any alert with `reason`.

        Call it at the end of a stream and at any gap in one. Later blocks, at `sample_rate_hz` if that is given,
        continue the same clock and the same driver.
        """
        steps = self._intake.waiting() if discard else self._intake.flush()  # no utterance ends in those that wait
        events = self._process_steps(steps, self.config.emotion.provisional)
        if self._speech:  # first, so that the last utterance has all its speech
            self._speech.flush(self.fed_s, discard)
        if not discard:
            events += self._judged(self._front_end.flush(), provisional=False)
        events += self._speech_faults()
        self._restart(sample_rate_hz or self._intake.sample_rate_hz)
        return events + self._policy.clear(self.consumed_s, reason)

    def _restart(self, sample_rate_hz: float) -> None:
        channels = self.config.microphones.channels, self.config.playback_channels
        self._intake = Intake(sample_rate_hz, *channels, self._streams_speech)
        self._steps_to_gather = 1  # so that a fault in the set-up is reported at once
        self._watch.reset()
        self._seat_watch.listen_again()
        self._restarted_at = self._consumed
        self._front_end.reset(self._consumed)
        if self._canceller:
            self._canceller.reset()

    def _process_steps(self, steps: Array, provisional: bool) -> list[Event]:
        if not len(steps):
            return []
        events: list[Event] = []
        pair, playback = steps, steps[:, 2:]
        if self._canceller:
            pair, playback = columns(steps, self._pair_columns), columns(steps, self._playback_columns)
        for stretch in self._watch.process(pair):
            condition, audio, _ = stretch
            if self._canceller:
                audio, playback = self._canceller.process(audio, playback[: len(audio)]), playback[len(audio) :]
            seat_known = self._delay_us is not None and not self._intake.is_mono and condition.usable_channel is None
            events += self._health_change(stretch, seat_known)
            heard = self._judged(self._front_end.process(audio, seat_known), provisional)
            doubts, self._seat_changes[:] = self._seat_changes.copy(), []
            self._consumed += len(audio)
            events += sorted([*heard, *self._policy.advance(self.consumed_s), *doubts], key=attrgetter("at"))
        if closing := self._front_end.closing():
            self.finals_judged += 1
            self._recogniser.prepare(closing)
        # A fault or a silence clears a standing alert, which must not wait.
        self._steps_to_gather = 1 if self._policy.standing else min(self._quiet_steps, self._most_gathered_steps)
        return events + self._speech_faults()

    def _speech_faults(self) -> list[Event]:
        return [replace(fault, at=self.consumed_s) for fault in self._speech.take_notices()] if self._speech else []

    def _health_change(self, stretch: Stretch, seat_known: bool) -> list[Event]:
        change = self._report.change(stretch, self._intake.is_mono, self.consumed_s)
        if change is None:
            return []
        events: list[Event] = [change]
        if stretch.condition is Condition.NO_SIGNAL or not (seat_known or self.config.emotion.trust_unverified):
            events += self._policy.clear(self.consumed_s, change.reason)
        return events

    def _judged(self, utterances: list[Utterance], provisional: bool) -> list[Event]:
        events: list[Event] = []
        for utterance in utterances:
            self.finals_judged += utterance.span.final
            event = self._recogniser.judge(utterance) if utterance.span.final or provisional else None
            if event:
                events += [*self._policy.advance(event.at), event]
                if event.final:
                    events += self._consequences(utterance, event)
        return events

    def _consequences(self, utterance: Utterance, event: EmotionEvent) -> list[Event]:
        is_driver = utterance.seat_known or self.config.emotion.trust_unverified
        events: list[Event] = [*self._policy.process(event)] if is_driver else []
        if self._on_utterance:
            self._on_utterance(utterance)
        if self._speech:
            self._speech.end_utterance(event)
        if self._roster:
            if naming := self._roster.process(utterance, event, is_driver):
                events += [naming.announcement] if naming.announcement else []
                if is_driver and self.config.emotion.baseline:
                    self._follow_driver(naming)
            events += [replace(fault, at=event.at) for fault in self._roster.take_notices()]
        return events

    def _follow_driver(self, naming: Naming) -> None:
        """Give the recogniser the reference of whoever is now driving, and pass on what is surely theirs."""
        reference, driver = self._recogniser.reference, naming.driver
        if naming.changed:
            reference.reset(keep_latest=DECIDING_UTTERANCES)
        if driver is None:
            return
        saved = self._saved.get(driver) or driver.references.get(reference.key)
        if saved and naming.announcement:
            reference.start_from(saved)
        if naming.surely_theirs and self._recogniser.has_just_learnt and (saved := reference.saved_with_latest(saved)):
            self._saved[driver] = saved
            if self._on_baseline:
                self._on_baseline(driver, reference.key, saved)
