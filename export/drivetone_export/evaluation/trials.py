"""Speaking a split's clips in simulated drives and noting what the whole pipeline makes of each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from drivetone.config import Config, Microphones
from drivetone.dsp import SAMPLE_RATE_HZ
from drivetone.events import AlertEvent, EmotionEvent, Event
from drivetone.inference.bundle import Bundle
from drivetone.pipeline import Pipeline
from drivetone_export.corpora.clip import Clip
from drivetone_export.corpora.library import Library
from drivetone_export.scenes.cabin import simulate_cabin
from drivetone_export.scenes.drives import pick
from drivetone_export.scenes.noise import car_noise
from drivetone_export.scenes.scene import Recording, Scene, Turn, samples
from drivetone_export.scenes.spectra import amplitude
from drivetone_export.scenes.voices import spoken

_CLIPS_PER_DRIVE = 16


@dataclass(frozen=True)
class Condition:
    name: str
    snr_db: float
    overlap: bool = False  # the passenger talks over the driver, equally loud


ROAD = Condition("road", 10)
CONDITIONS = (Condition("quiet", 25), ROAD, Condition("highway", 0), Condition("overlap", 10, overlap=True))


@dataclass(frozen=True)
class Trial:
    """One turn, and the final events that overlap it more than any other."""

    condition: Condition
    clip: Clip
    place: str
    truth: str
    end_s: float
    events: tuple[EmotionEvent, ...]
    alerts: int  # raised by those events

    @property
    def event(self) -> EmotionEvent | None:
        return max(self.events, key=lambda event: event.end - event.start, default=None)

    @property
    def guess(self) -> str | None:
        return self.event.top_label if self.event else None


def drive_events(recording: Recording, bundle: Bundle, config: Config | None = None) -> list[Event]:
    microphones = Microphones(driver_delay_us=recording.driver_delay_us)
    pipeline = Pipeline((config or Config()).model_copy(update={"microphones": microphones}), bundle=bundle)
    return pipeline.process(recording.audio) + pipeline.flush()


def _drive(clips: Sequence[Clip], others: Sequence[Clip], condition: Condition, rng: np.random.Generator) -> Recording:
    scene, now = Scene(simulate_cabin(rng), rng), samples(2)
    for clip in clips:
        voice, other = spoken(clip, rng), pick(rng, others)
        if condition.overlap:
            scene.play("passenger", now + samples(rng.uniform(-0.4, 0.4)), spoken(other, rng)[: len(voice)], 0)
        now = scene.say("driver", now, voice, rng.uniform(-3, 3), clip) + samples(rng.uniform(1.2, 2))
        if not condition.overlap and rng.random() < 0.25:
            place = pick(rng, ["passenger", "rear"])
            now = scene.say(place, now, spoken(other, rng), rng.uniform(-3, 3), other) + samples(rng.uniform(1.2, 2))
    return scene.record(car_noise(rng, now, scene.cabin.spacing_m) * amplitude(-condition.snr_db))


def _overlap_s(turn: Turn, event: EmotionEvent) -> float:
    return min(turn.end / SAMPLE_RATE_HZ, event.end) - max(turn.start / SAMPLE_RATE_HZ, event.start)


def _groups(library: Library, most_per_speaker: int, rng: np.random.Generator) -> Iterator[list[Clip]]:
    """One speaker a drive, as in a car."""
    by_speaker = defaultdict(list)
    for index in rng.permutation(len(library.labelled)):
        clip = library.labelled[index]
        by_speaker[clip.corpus, clip.speaker].append(clip)
    for _, clips in sorted(by_speaker.items()):
        for first in range(0, min(len(clips), most_per_speaker), _CLIPS_PER_DRIVE):
            yield clips[:most_per_speaker][first : first + _CLIPS_PER_DRIVE]


def run_trials(library: Library, bundle: Bundle, config: Config, most_per_speaker: int) -> list[Trial]:
    rng, trials = np.random.default_rng(library.recipe.seed), []
    drives = [(clips, condition) for clips in _groups(library, most_per_speaker, rng) for condition in CONDITIONS]
    for clips, condition in tqdm(drives, "drives", disable=None):
        others = [clip for clip in library.speech if clip.speaker != clips[0].speaker] or library.speech
        recording = _drive(clips, others, condition, rng)
        events = drive_events(recording, bundle, config)
        raised_at = [event.at for event in events if isinstance(event, AlertEvent) and event.state == "raised"]
        given = defaultdict(list)
        for event in events:
            if isinstance(event, EmotionEvent) and event.final:
                overlaps = [_overlap_s(turn, event) for turn in recording.turns]
                if max(overlaps) > 0:
                    given[int(np.argmax(overlaps))].append(event)
        for index, turn in enumerate(recording.turns):
            assert turn.clip
            own, truth = tuple(given[index]), library.label(turn.clip)
            alerts = sum(event.at in raised_at for event in own)
            trials.append(Trial(condition, turn.clip, turn.place, truth, turn.end / SAMPLE_RATE_HZ, own, alerts))
    return trials
