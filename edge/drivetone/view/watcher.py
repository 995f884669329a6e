"""The monitor's knowledge: it feeds the pipeline, times it, and remembers the last few seconds."""

import time
from collections import deque
from dataclasses import replace
from statistics import median

import numpy as np

from drivetone.capture.feed import Block
from drivetone.config import Config
from drivetone.current_state import CurrentState
from drivetone.dsp import HOP_S, Array
from drivetone.dsp.samples import as_float32
from drivetone.events import EmotionEvent, Event, HealthEvent
from drivetone.identity.roster import Roster
from drivetone.inference.bundle import Bundle
from drivetone.pipeline import Pipeline
from drivetone.separation.mask import DRIVER_SPEAKS, Analyser, MaskEstimator
from drivetone.separation.trace import Trace
from drivetone.view.bearings import Bearing, Bearings, Compass

QUIETEST_DB = -90.0
_LEVEL_MEMORY_S, _CLIP_HOLD_S, _BEARING_HOLD_S = 0.2, 2, 2
_CLIPPED = 0.99
_SPEAKER_HOPS = round(0.25 / HOP_S)
_TIMED_BLOCKS = 100


class Level:
    def __init__(self) -> None:
        self._power = self._clip_s = 0.0

    @property
    def dbfs(self) -> float:
        return float(10 * np.log10(max(self._power, 10 ** (QUIETEST_DB / 10))))

    @property
    def clipped(self) -> bool:
        return self._clip_s > 0

    def add(self, samples: Array, length_s: float) -> None:
        samples = np.clip(np.nan_to_num(samples), -1, 1)
        self._power += (float(samples.var()) - self._power) * -float(np.expm1(-length_s / _LEVEL_MEMORY_S))
        self._clip_s = _CLIP_HOLD_S if np.abs(samples).max() > _CLIPPED else self._clip_s - length_s


class Watcher:
    def __init__(
        self, config: Config, bundle: Bundle, source_name: str, sample_rate_hz: int, roster: Roster | None = None
    ) -> None:
        self.source_name, self.sample_rate_hz = source_name, sample_rate_hz
        self._traces: list[Trace] = []
        self.pipeline = pipeline = Pipeline(config, sample_rate_hz, bundle, roster=roster, on_trace=self._traces.append)
        self.compass, self._meter = Compass(pipeline.config.microphones), Bearings(1)
        # The mask network knows two seats. Told of none, it hears a voice from anywhere.
        self._any_analyser, self._any_estimator = Analyser(0), MaskEstimator(pipeline.bundle.networks["mask"])
        self._speaks: deque[list[float]] = deque([[0, 0]], _SPEAKER_HOPS)
        self._bearings: deque[Bearing] = deque(maxlen=16)
        self._seat_known = False
        self._notices: list[Event] = []
        self.levels: dict[str, Level] = {}
        self.state = CurrentState()
        self.last_final: EmotionEvent | None = None
        self.history: deque[Event] = deque(maxlen=50)
        self.block_times_ms: deque[float] = deque([0], _TIMED_BLOCKS)
        self.event_delay_ms: float | None = None
        self.gap_count = 0  # in the audio, because it was not read in time

    @property
    def speaker(self) -> str:
        driver, anyone = np.mean(self._speaks, axis=0) > 0.5
        if not self._seat_known:
            return "someone" if driver else "nobody"
        return "driver" if driver else "someone else" if anyone else "nobody"

    @property
    def readings(self) -> list[float]:
        """The directions of the last few syllables."""
        since_s = self.pipeline.consumed_s - _BEARING_HOLD_S
        return [self.compass.reading(bearing.delay_us) for bearing in self._bearings if bearing.at_s > since_s]

    @property
    def direction(self) -> float | None:
        return median(readings) if (readings := self.readings) else None

    def feed(self, block: Block) -> list[Event]:
        pipeline, length_s = self.pipeline, len(block.samples) / self.sample_rate_hz
        finals, started_s = pipeline.finals_judged, time.monotonic()
        events = pipeline.process(block.samples)
        work_s = time.monotonic() - started_s
        ends_s = [event.end for event in events if isinstance(event, EmotionEvent) and event.final]
        if ends_s:
            self.event_delay_ms = 1000 * (pipeline.fed_s - ends_s[-1] + work_s)
        elif pipeline.finals_judged == finals:
            self.block_times_ms.append(1000 * work_s)
        self.gap_count += bool(block.lost_frames) + block.overruns
        if block.lost_frames:
            events += pipeline.flush("overflow")
        self._measure_levels(as_float32(block.samples), length_s)
        while self._traces:  # only now, so that the monitor's own work is not timed
            self._add_trace(self._traces.pop(0))
        notices, self._notices = self._notices, []
        return self.note(notices + events)

    def add_notice(self, notice: HealthEvent) -> None:
        """One about the source, which comes out with the next block's events."""
        self._notices.append(replace(notice, at=self.pipeline.consumed_s))

    def finish(self) -> list[Event]:
        return self.note(self.pipeline.flush())

    def _measure_levels(self, samples: Array, length_s: float) -> None:
        config = self.pipeline.config
        microphones = config.microphones.channels or (0, 1)[: samples.shape[1]]
        for kind, channels in (("mic", microphones), ("playback", config.playback_channels)):
            for channel in channels:
                self.levels.setdefault(f"{kind} {channel}", Level()).add(samples[:, channel], length_s)

    def _add_trace(self, trace: Trace) -> None:
        self._seat_known = trace.seat_known
        if self.pipeline.config.playback:
            self.levels.setdefault("less radio", Level()).add(trace.microphones[:, 0], len(trace.band_powers) * HOP_S)
        self._bearings += self._meter.process(trace.microphones)
        anyone = self._any_estimator.process(self._any_analyser.process(trace.microphones[:, [0, 0]], False).cues)
        self._speaks += np.stack([trace.probabilities[:, DRIVER_SPEAKS], anyone[:, DRIVER_SPEAKS]], axis=1).tolist()

    def note(self, events: list[Event]) -> list[Event]:
        """Take note of them, and return those that are worth a line."""
        for event in events:
            self.state.apply(event)
            if isinstance(event, EmotionEvent) and event.final:
                self.last_final = event
        lasting = [event for event in events if not isinstance(event, EmotionEvent) or event.final]
        self.history += lasting
        return lasting
