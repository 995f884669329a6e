"""What the voice network learns from: every training speaker, heard close up and in simulated cabins."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from drivetone.dsp import Array
from drivetone.errors import DrivetoneError
from drivetone.inference.bundle import load_bundle
from drivetone_export.corpora.clip import Clip, read_audio, speaker_of
from drivetone_export.models.voice.hearing import cabin_recording, close_recording, heard
from drivetone_export.models.voice.sessions import CALM
from drivetone_export.models.voice.trials import LEAST_SPEAKERS
from drivetone_export.scenes.cabin import Cabin
from drivetone_export.scenes.drives import pick
from drivetone_export.scenes.noise import car_noise
from drivetone_export.scenes.scene import samples
from drivetone_export.scenes.voices import spoken
from drivetone_export.training.cabins import cabins
from drivetone_export.training.run import Run, completed

ACTED_CORPUS, ORDINARY_CORPUS = "crema-d", "an4"
_HELD_OUT_PER_SEX = 6
_CABINS_PER_CLIP = 3
CLIPS_PER_DRIVE = 5
_CLIPS_PER_FILE = 1000
_PIECE_SAMPLES = samples(3)
_LEAST_FRAMES = 64


class Example(NamedTuple):
    mel: Array  # float16 (frames, MEL_COUNT)
    speaker: str
    emotion: str
    close: bool


def _clips_of(run: Run, corpus: str) -> list[Clip]:
    return [clip for split in ("dev", "train") for clip in run.library(split).speech if clip.corpus == corpus]


def ordinary_clips(run: Run) -> list[Clip]:
    """Everyday speech, if the recipe has it. It too sets the thresholds, and moves no weight."""
    return _clips_of(run, ORDINARY_CORPUS)


def held_out(run: Run) -> list[Clip]:
    """The acted corpus's dev actors, made up to twelve from train. They set the thresholds, and move no weight."""
    clips = _clips_of(run, ACTED_CORPUS)
    by_sex = [list(dict.fromkeys(clip.speaker for clip in clips if clip.sex == sex)) for sex in "fm"]
    chosen = {speaker for speakers in by_sex for speaker in speakers[:_HELD_OUT_PER_SEX]}
    emotional = {clip.speaker for clip in clips if clip.emotion not in CALM}
    if len(emotional & chosen) < LEAST_SPEAKERS or len(emotional - chosen) < 2:
        raise DrivetoneError(
            f"the recipe needs a corpus named '{ACTED_CORPUS}' with calm and emotional speech and each speaker's sex; "
            f"{_HELD_OUT_PER_SEX} of each sex set the thresholds, and at least 2 more are needed to learn from"
        )
    return [clip for clip in clips if clip.speaker in chosen]


def pieces_of(clip: Clip, rng: np.random.Generator) -> list[Array]:
    audio = read_audio(clip.path)
    count = len(audio) // _PIECE_SAMPLES
    return np.array_split(audio, count) if count > 1 else [spoken(clip, rng)]


def looped_noise(rng: np.random.Generator, length: int, spacing_m: float) -> Array:
    """Noise is half the cost of a scene, and an utterance is too short to show that it repeats."""
    return car_noise(rng, samples(4), spacing_m).take(np.arange(length), axis=1, mode="wrap")


def _render(clips: list[Clip], cars: list[Cabin], rng: np.random.Generator, result: Path) -> None:
    bundle, examples = load_bundle("lite"), []
    pieces = [(piece, clip) for clip in clips for piece in pieces_of(clip, rng)]
    read_audio.cache_clear()
    for close in [True] + [False] * _CABINS_PER_CLIP:
        for indexes in np.array_split(rng.permutation(len(pieces)), -(-len(pieces) // CLIPS_PER_DRIVE)):
            voices, sources = zip(*(pieces[i] for i in indexes), strict=True)
            snr_db = rng.uniform(3, 16) if rng.random() < 0.7 else rng.uniform(16, 35)
            recording = (
                close_recording(voices)
                if close
                else cabin_recording(voices, pick(rng, cars), snr_db, rng, looped_noise)
            )
            for clip, utterances in zip(sources, heard(recording, bundle), strict=True):
                if utterances and len(mel := np.concatenate([u.mel() for u in utterances])) >= _LEAST_FRAMES:
                    examples.append(Example(mel.astype(np.float16), speaker_of(clip), clip.emotion, close))
    mels, speakers, emotions, closes = zip(*examples, strict=True)
    with completed(result) as path:
        ends = np.cumsum([len(mel) for mel in mels])
        np.savez(path, mels=np.concatenate(mels), ends=ends, speakers=speakers, emotions=emotions, closes=closes)


def training_clips(run: Run) -> list[Clip]:
    """All but the speech that sets the thresholds."""
    kept_back = set(held_out(run))
    clips = [clip for split in ("train", "dev") for clip in run.library(split).speech]
    return [clip for clip in clips if clip not in kept_back and clip.corpus != ORDINARY_CORPUS]


def training_examples(run: Run) -> list[Example]:
    """In the order heard. Rendered on first use, and kept in the run's folder."""
    clips = training_clips(run)
    clips = [clips[i] for i in run.rng("voices").permutation(len(clips))]
    cars = cache(lambda: cabins(run, "train"))
    examples: list[Example] = []
    for number, first in enumerate(tqdm(range(0, len(clips), _CLIPS_PER_FILE), "voices", disable=None)):
        result = run.folder / f"voices-{number:02}.npz"
        if not result.exists():
            _render(clips[first : first + _CLIPS_PER_FILE], cars(), run.rng("voices", number), result)
        with np.load(result) as saved:
            labels = (saved[name].tolist() for name in ("speakers", "emotions", "closes"))
            examples += map(Example, np.split(saved["mels"], saved["ends"][:-1]), *labels)
    return examples
