"""Renderings: a whole epoch of clips, spoken in simulated cabins and heard by the daemon's own front end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from drivetone.dsp import HOP_SAMPLES, Array
from drivetone.inference.manifest import FrontEndSettings, Role
from drivetone.inference.onnx import OnnxNetwork
from drivetone.separation.front_end import FrontEnd
from drivetone.separation.utterance import Utterance
from drivetone_export.corpora.clip import Clip
from drivetone_export.models.mask.build import front_end_of
from drivetone_export.scenes.cabin import Cabin
from drivetone_export.scenes.drives import pick
from drivetone_export.scenes.scene import Manner, Recording, Turn
from drivetone_export.scenes.sessions import session_clips, session_drive
from drivetone_export.training.cabins import cabins
from drivetone_export.training.parallel import in_parallel
from drivetone_export.training.run import Run, completed

_SESSIONS_PER_FILE = 25
_SESSION_CLIPS = {"train": 9, "dev": 32}  # besides calm ones: dev's are long enough to draw whole drives from
_LEAST_COVERED = 0.4  # a scrap of an utterance says little about its emotion
_ROLES: tuple[Role, ...] = ("stream", "verdict")


@dataclass(frozen=True)
class Heard:
    frames: dict[Role, Array]
    clip: Clip | None  # None for a sound that was taken for speech
    session: int  # one voice in one cabin
    manner: Manner
    final: bool
    speech_s: float
    snr_db: float
    noise_db: float


def heard_frames(utterance: Utterance) -> dict[Role, Array]:
    return {"stream": utterance.pncc.astype(np.float16), "verdict": utterance.mel().astype(np.float16)}


def _matched(drive: Recording, front_end: FrontEnd) -> Iterator[tuple[Utterance, Turn | None]]:
    """The utterances that are one of the driver's turns, or nobody's."""
    for utterance in front_end.process(drive.audio, drive.driver_delay_us is not None) + front_end.flush():
        start, end = utterance.span.start * HOP_SAMPLES, utterance.span.end * HOP_SAMPLES
        shares = [((min(end, turn.end) - max(start, turn.start)) / len(turn.voice), turn) for turn in drive.turns]
        own = [(share, turn) for share, turn in shares if share > 0 and turn.place == "driver"]
        if len(own) == 1 and (own[0][0] >= _LEAST_COVERED or not utterance.span.final):
            yield utterance, own[0][1]
        elif all(share <= 0 for share, _ in shares):
            yield utterance, None


def _render(
    run: Run,
    split: str,
    sessions: dict[int, list[Clip]],
    cars: list[Cabin],
    front: tuple[Path, FrontEndSettings],
    result: Path,
) -> None:
    mask_network, rng, training = OnnxNetwork(front[0]), run.rng(result.stem), split == "train"
    keys, facts, frames = run.library(split).keys, [], []
    for session, clips in sessions.items():
        drive = session_drive(pick(rng, cars), clips, run.library(split), rng, vary=training)
        for utterance, turn in _matched(drive, FrontEnd(mask_network, front[1], drive.driver_delay_us or 0)):
            if utterance.span.final or not training:
                key, manner = (keys[turn.clip], turn.manner) if turn and turn.clip else ("", "spoken")
                measures = utterance.speech_s, utterance.snr_db, utterance.noise_db
                facts.append((key, session, manner, utterance.span.final, *measures))
                frames.append(heard_frames(utterance))
    arrays = {f"fact_{index}": np.array(column) for index, column in enumerate(zip(*facts, strict=True))}
    for role in frames[0] if frames else ():
        arrays[role] = np.concatenate([own[role] for own in frames])
        arrays[f"{role}_ends"] = np.cumsum([len(own[role]) for own in frames])
    with completed(result) as path:
        np.savez(path, **arrays)  # type: ignore[arg-type]


def _plan(run: Run, split: str, number: int) -> dict[Path, dict[int, list[Clip]]]:
    """The files of one rendering, and each one's sessions."""
    library, rng = run.library(split), run.rng("rendering", split, number)
    everything = library.labelled + library.wordless
    clips = library.epoch(rng) if split == "train" else [everything[i] for i in rng.permutation(len(everything))]
    sessions = list(enumerate(session_clips(library, clips, rng, _SESSION_CLIPS[split])))
    per_file = _SESSIONS_PER_FILE * _SESSION_CLIPS["train"] // _SESSION_CLIPS[split]
    return {
        run.folder / "heard" / f"{split}-{number:02}-{first:04}.npz": dict(sessions[first : first + per_file])
        for first in range(0, len(sessions), per_file)
    }


def render(run: Run, split: str) -> None:
    """Make whichever of the split's renderings are missing. Only dev has provisional utterances."""
    count = run.recipe.renderings if split == "train" else run.recipe.dev_renderings
    plans = [item for number in range(count) for item in _plan(run, split, number).items() if not item[0].exists()]
    if plans:
        front, cars = front_end_of(run), cabins(run, split)
        run.library(split).load()
        jobs = [partial(_render, run, split, sessions, cars, front, result) for result, sessions in plans]
        in_parallel(jobs, f"{split} renderings")


def rendering(run: Run, split: str, number: int, roles: Sequence[Role] = _ROLES) -> list[Heard]:
    files = _plan(run, split, number)
    if not all(map(Path.exists, files)):
        render(run, split)
    clips, heard = {key: clip for clip, key in run.library(split).keys.items()}, []
    for result in files:
        with np.load(result) as saved:
            if not saved.files:
                continue
            frames = {role: np.split(saved[role], saved[f"{role}_ends"][:-1]) for role in roles}
            facts = zip(*(saved[name].tolist() for name in sorted(saved) if name.startswith("fact_")), strict=True)
        for index, (key, session, *rest) in enumerate(facts):
            own = {role: frames[role][index] for role in roles}
            heard.append(Heard(own, clips[key] if key else None, 100_000 * number + session, *rest))
    return heard


def dev_utterances(run: Run, roles: Sequence[Role] = _ROLES) -> list[Heard]:
    return [heard for number in range(run.recipe.dev_renderings) for heard in rendering(run, "dev", number, roles)]
