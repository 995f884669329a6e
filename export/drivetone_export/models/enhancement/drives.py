"""Drives for the speech network: long enough for the beams to settle, with much talking over the driver."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone_export.corpora.clip import read_audio
from drivetone_export.corpora.library import Library
from drivetone_export.scenes.cabin import PLACES, RESPONSE_SAMPLES, Cabin
from drivetone_export.scenes.drives import pick
from drivetone_export.scenes.noise import car_noise, diffuse_pair, recorded_pair, signal_sound
from drivetone_export.scenes.scene import Recording, Scene, samples
from drivetone_export.scenes.script import Cue, Line, lay_out
from drivetone_export.scenes.spectra import amplitude, at_level, equalised, random_curve
from drivetone_export.scenes.voices import shifted, spoken

DRIVE_S = 32.768
_LONGEST_TURN_S = 5.5
_CLIPS_PER_CORPUS = 1500  # decoded clips stay in memory
_LONG_RESPONSE_SAMPLES = 8000
_OTHERS = ["passenger"] * 9 + ["rear", "behind", "doors"]
_TEXTURES = ("rain", "sea_waves", "helicopter", "fire_crackling")  # the kinds of sound that go on and on


def _unlike(cabin: Cabin, rng: np.random.Generator) -> Cabin:
    """Now and then a cabin that the simulator never gives: one that rings for long, or shades a microphone."""
    responses = cabin.responses
    if rng.random() < 0.12:
        since_s = np.arange(_LONG_RESPONSE_SAMPLES) / SAMPLE_RATE_HZ - 0.01
        decay = (since_s > 0) * 10 ** (-3 * np.abs(since_s) / rng.uniform(0.2, 0.6))
        tails = decay * np.stack(
            [diffuse_pair(rng.standard_normal((2, len(decay))), cabin.spacing_m) for _ in responses]
        )
        ratios = np.linalg.norm(responses, axis=(1, 2)) / np.linalg.norm(tails, axis=(1, 2))
        tails *= amplitude(rng.uniform(-12, 0)) * ratios[:, None, None]
        tails[..., :RESPONSE_SAMPLES] += responses
        responses = tails.astype(np.float32)
    if rng.random() < 0.15:
        responses, far, depth_db = responses.copy(), int(cabin.driver_azimuth_deg < 0), rng.uniform(2, 10)
        for place, microphone in (("driver", far), ("driver_leaning", far), ("passenger", 1 - far)):
            own = responses[PLACES.index(place), microphone]
            own[:] = equalised(own, lambda hz: -depth_db * hz / (hz + 1500))
    return replace(cabin, responses=responses)


class Drives:
    """Every corpus is heard equally often, or a dozen acted sentences would be most of the speech."""

    def __init__(self, library: Library, cabins: list[Cabin], rng: np.random.Generator) -> None:
        by_corpus = defaultdict(list)
        for index in rng.permutation(len(library.speech)):
            by_corpus[library.speech[index].corpus].append(library.speech[index])
        self._corpora = [clips[:_CLIPS_PER_CORPUS] for clips in by_corpus.values()]
        self._sounds, self._cabins = library.sounds, cabins
        self._textures = [clip for clip in library.sounds if clip.kind in _TEXTURES]

    def _voice(self, rng: np.random.Generator) -> Array:
        pitch = float(np.exp(rng.normal(0, 0.07)))
        voice = shifted(spoken(pick(rng, pick(rng, self._corpora)), rng), pitch, pitch)
        return equalised(voice, random_curve(rng, rng.uniform(0, 3)))

    def _noise(self, rng: np.random.Generator, length: int, spacing_m: float) -> Array:
        """Synthesised noise alone is too tidy, so recorded textures are often laid over it, and its colour varies."""
        noise = car_noise(rng, length, spacing_m)
        if self._textures and rng.random() < 0.55:
            pace = float(np.exp(rng.uniform(-1.2, 0.1)))
            mono = shifted(read_audio(pick(rng, self._textures).path), pace, pace)
            texture = recorded_pair(mono, int(rng.integers(len(mono))), length, spacing_m)
            slope_db, corner_hz = rng.uniform(0, 10), rng.uniform(80, 1000)
            texture = equalised(texture, lambda hz: -slope_db * np.log2(1 + hz / corner_hz))
            noise = noise + at_level(texture, rng.uniform(-8, 14))
        return at_level(equalised(noise, random_curve(rng, rng.uniform(0, 6), 12)), 0)

    def _turns(self, other_db: float, rng: np.random.Generator) -> Iterator[Line]:
        while True:
            place, level_db = (pick(rng, _OTHERS), other_db) if rng.random() < 0.12 else ("driver", 0)
            yield Line(self._voice(rng), place=place, level_db=level_db + rng.uniform(-3, 3))

    def _talk_over(self, scene: Scene, turn: Cue, other_db: float, rng: np.random.Generator) -> None:
        """Someone else talks without a pause, from about the turn's start to about its end."""
        place, start = pick(rng, _OTHERS), max(0, turn.start + samples(rng.uniform(-0.8, 0.5)))
        lines: list[Line] = []
        while start + sum(len(line.voice) for line in lines) < turn.end - samples(0.7):
            lines.append(Line(self._voice(rng), place=place, level_db=other_db + rng.uniform(-2, 2)))
        lay_out(scene, lines, rng, 0, start / SAMPLE_RATE_HZ)

    def draw(self, rng: np.random.Generator) -> Recording:
        cabin, seat_known, length = _unlike(pick(rng, self._cabins), rng), rng.random() > 0.12, samples(DRIVE_S)
        scene = Scene(cabin, rng, one_microphone=not seat_known)
        overlap_share = pick(rng, [0, 0, 0.3, 0.7, 1, 1, 1]) * seat_known
        other_db = rng.uniform(-4, 3)
        limit = length + samples(_LONGEST_TURN_S)  # so that the drive may end in the middle of a turn
        for turn in lay_out(scene, self._turns(other_db, rng), rng, (0.1, 1.4), rng.uniform(0, 2), limit).cues:
            if turn.line.place == "driver" and rng.random() < overlap_share:
                self._talk_over(scene, turn, other_db, rng)
            if rng.random() < 0.06:
                recorded = self._sounds and rng.random() < 0.5
                sound = read_audio(pick(rng, self._sounds).path) if recorded else signal_sound(rng)
                scene.play(pick(rng, ["outside", "doors"]), turn.end, sound, rng.uniform(-18, -3))
        snr_db = (
            rng.uniform(2, 30)
            if overlap_share > 0.5
            else rng.uniform(-6, 14)
            if rng.random() < 0.8
            else rng.uniform(14, 45)
        )
        scene.one_microphone = not seat_known and rng.random() < 0.7  # otherwise two, with no geometry
        recording = scene.record(self._noise(rng, length, cabin.spacing_m) * amplitude(-snr_db))
        return recording if seat_known else replace(recording, driver_delay_us=None)
