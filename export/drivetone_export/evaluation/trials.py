"""Playing simulated drives through the whole pipeline."""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from drivetone.config import Config, Microphones
from drivetone.drives.heard import HeardDrive
from drivetone.drives.labels import OTHER, SPEECH, Label
from drivetone.dsp import SAMPLE_RATE_HZ
from drivetone.errors import DrivetoneError
from drivetone.events import Event
from drivetone.inference.bundle import Bundle
from drivetone.pipeline import Pipeline
from drivetone_export.corpora.clip import Clip, speaker_of
from drivetone_export.corpora.library import Library
from drivetone_export.evaluation.casting import Cast
from drivetone_export.evaluation.families import CLIPS_PER_SPEAKER, FAMILIES
from drivetone_export.evaluation.staging import stage
from drivetone_export.scenes.scene import Recording, Turn


class SimulatedDrive(NamedTuple):
    family: str
    clip: Clip  # one of the driver's, for what is known of them
    recording: Recording
    labels: list[Label]


class Trial(NamedTuple):
    family: str
    clip: Clip
    drive: HeardDrive


def drive_events(recording: Recording, bundle: Bundle, config: Config | None = None) -> list[Event]:
    microphones = Microphones(driver_delay_us=recording.driver_delay_us)
    pipeline = Pipeline((config or Config()).model_copy(update={"microphones": microphones}), bundle=bundle)
    return pipeline.process(recording.audio) + pipeline.flush()


def turn_label(turn: Turn, emotion: str | None) -> Label:
    text = (emotion or SPEECH) if turn.place == "driver" else OTHER
    return Label(turn.start / SAMPLE_RATE_HZ, turn.end / SAMPLE_RATE_HZ, text)


def simulated_drives(
    library: Library, families: Sequence[str] | None = None, per_speaker: int | None = None, rounds: int = 1
) -> Iterator[SimulatedDrive]:
    """The same drives for the same recipe and split. Each further round has other cabins and another deal of clips."""
    if unknown := [name for name in families or () if name not in FAMILIES]:
        raise DrivetoneError(f"there is no family of drives called {unknown[0]!r}; choose from {', '.join(FAMILIES)}")
    cast, most_clips = Cast(library), per_speaker or CLIPS_PER_SPEAKER

    def numbers(*purpose: object) -> np.random.Generator:
        return np.random.default_rng([library.recipe.seed, zlib.crc32(repr(purpose).encode())])

    dealt = [
        (name, clips, numbers(name, round_number, number, speaker_of(clips[0])))
        for name, family in FAMILIES.items()
        for round_number in range(rounds if not families or name in families else 0)
        for number, clips in enumerate(family.deal(cast, numbers(round_number), most_clips))
    ]
    for name, clips, rng in tqdm(dealt, "drives", disable=None):
        recording = stage(FAMILIES[name].plan(cast, clips, rng), cast.cars, rng)
        labels = [turn_label(turn, cast.emotion(turn.clip) if turn.clip else None) for turn in recording.turns]
        yield SimulatedDrive(name, clips[0], recording, labels)


def run_trial(simulated: SimulatedDrive, bundle: Bundle, config: Config) -> Trial:
    family, clip, recording, labels = simulated
    events, seconds = drive_events(recording, bundle, config), len(recording.audio) / SAMPLE_RATE_HZ
    return Trial(family, clip, HeardDrive(speaker_of(clip), seconds, labels, events, config, bundle.manifest.labels))


def run_trials(
    library: Library,
    bundle: Bundle,
    config: Config,
    per_speaker: int | None = None,
    families: Sequence[str] | None = None,
    rounds: int = 1,
) -> list[Trial]:
    return [run_trial(drive, bundle, config) for drive in simulated_drives(library, families, per_speaker, rounds)]
