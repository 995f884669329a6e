"""The kinds of drive that training draws at random."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from drivetone.dsp import Array
from drivetone_export.corpora.clip import read_audio
from drivetone_export.corpora.library import Library
from drivetone_export.scenes.cabin import POSES, Cabin
from drivetone_export.scenes.noise import car_noise, signal_sound
from drivetone_export.scenes.scene import Recording, Scene, samples
from drivetone_export.scenes.script import Line, lay_out
from drivetone_export.scenes.spectra import amplitude
from drivetone_export.scenes.voices import shifted, spoken, varied

T = TypeVar("T")

MIXED_DRIVE_S = 32.768
_LONGEST_LINE_S = 5
_TALK_SHOW_SHARE = 0.14  # of drives, in which the radio hardly pauses
_TALKERS = {"driver": 0.46, "passenger": 0.19, "rear": 0.1, "behind": 0.15, "doors": 0.1}


def pick(rng: np.random.Generator, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def other_sound(library: Library, rng: np.random.Generator) -> Array:
    if not library.sounds or rng.random() < 0.45:
        return signal_sound(rng)
    pitch = float(np.exp(rng.normal(0, 0.2)))
    return shifted(read_audio(pick(rng, library.sounds).path), pitch, pitch)


def add_music(scene: Scene, library: Library, rng: np.random.Generator, length: int, level_db: float) -> None:
    if library.music:
        music, pitch = read_audio(pick(rng, library.music).path), float(np.exp(rng.normal(0, 0.2)))
        excerpt = np.resize(np.roll(music, rng.integers(len(music))), int(length * pitch))
        scene.play(pick(rng, ["doors"] * 4 + ["near_door"]), 0, shifted(excerpt, pitch, pitch), level_db)


def askew_deg(cabin: Cabin, rng: np.random.Generator) -> float:
    """How wrong a profile's direction is for one car and driver. Near broadside it has to be calibrated."""
    return float(rng.uniform(-18, 18) * pick(rng, [0.2, 0.6, 1]) * min(1, abs(cabin.driver_azimuth_deg) / 30))


def next_pose(rng: np.random.Generator, chance: float) -> str | None:
    return pick(rng, [*POSES, "driver", "driver"]) if rng.random() < chance else None


def _mixed_lines(library: Library, talk_share: float, rng: np.random.Generator) -> Iterator[Line]:
    def speech(place: str, **more: Any) -> Line:
        clip = pick(rng, library.speech)
        return Line(varied(clip, library, rng), clip, place, rng.uniform(-4, 4), pose=next_pose(rng, 0.2), **more)

    def sound(place: str, level_db: float) -> Line:
        return Line(other_sound(library, rng), place=place, level_db=level_db, is_turn=False)

    while True:
        if rng.random() >= talk_share:
            place = pick(rng, ["outside"] * 4 + ["rear", "rear", "behind", "passenger", "doors", "driver"])
            yield sound(place, rng.uniform(-10, 5))
        elif library.wordless and rng.random() < 0.06:
            clip = pick(rng, library.wordless)
            yield Line(spoken(clip, rng), clip, pick(rng, list(_TALKERS)), rng.uniform(-4, 4), is_speech=False)
        else:
            place, under = str(rng.choice(list(_TALKERS), p=list(_TALKERS.values()))), None
            if place == "driver" and rng.random() < 0.35:
                under = speech(pick(rng, ["passenger"] * 4 + ["rear", "doors"]), offset_s=rng.uniform(-1, 1))
            elif rng.random() < 0.1:
                under = sound("outside", rng.uniform(-15, 0))
            yield speech(place, under=under)


def _show_lines(library: Library, rng: np.random.Generator) -> Iterator[Line]:
    level_db = rng.uniform(-9, 2)
    while True:
        clip = pick(rng, library.speech)
        yield Line(varied(clip, library, rng), clip, "doors", level_db + rng.uniform(-3, 3))


def mixed_drive(cabin: Cabin, library: Library, rng: np.random.Generator) -> Recording:
    """Anyone may talk, over anyone, among sounds and music: what the mask network learns from."""
    scene, length = Scene(cabin, rng, one_microphone=rng.random() < 0.1), samples(MIXED_DRIVE_S)
    snr_db = rng.uniform(-5, 18) if rng.random() < 0.75 else rng.uniform(18, 55)
    talk_share = pick(rng, [0, 0.75, 0.75, 0.9, 0.9, 1, 1, 1, 1, 1])
    limit = length + samples(_LONGEST_LINE_S)  # so that the drive may end in the middle of a line
    lay_out(scene, _mixed_lines(library, talk_share, rng), rng, (0.3, 2.2), rng.uniform(0, 2.5), limit)
    if not scene.one_microphone and rng.random() < _TALK_SHOW_SHARE:
        lay_out(scene, _show_lines(library, rng), rng, (0.15, 0.8), rng.uniform(0, 3), length)
    elif rng.random() < (0.2 if talk_share else 0.6):
        add_music(scene, library, rng, length, rng.uniform(-18, 0))
    noise = car_noise(rng, length, cabin.spacing_m) * amplitude(-snr_db)
    return scene.record(noise, askew_deg(cabin, rng), rng.uniform(2500, 6500) if rng.random() < 0.07 else None)
