"""How well the driver is named on calm drives and on emotional ones, through the real front end.

usage: python benchmarks/identity.py DATA [MODEL]

DATA holds speech/, talk/ and noise/, whose `test` rows are used. MODEL is a folder as for `identity.model`.
"""

import sys
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from drivetone.identity.card import Thresholds
from drivetone.identity.embedder import Embedder
from drivetone.identity.matcher import USUAL_SNR_DB
from drivetone.identity.plda import Plda, read_plda
from drivetone.inference.bundle import load_bundle
from drivetone.separation.utterance import Utterance
from drivetone_export.corpora.clip import read_audio
from drivetone_export.corpora.manifest import read_manifest
from drivetone_export.models.voice.sessions import CALM, SpokenUtterance, sessions
from drivetone_export.models.voice.trials import MOODS, Drives, Trials, single_utterances
from drivetone_export.scenes.drives import pick
from drivetone_export.scenes.noise import recorded_pair

DRAW_COUNT, SPEAKERS_PER_DRAW = 90, 12
CAR_COUNTS = {"speech/crema-d": 10, "speech/ravdess": 6, "speech/speechocean": 5, "talk/korean": 4}
EMOTIONAL_STRIDE = 3  # there are many more emotional clips than the drives need
OTHER_ROADS_CORPUS, OTHER_ROADS_SNR_DB = "speech/crema-d", (3, 25)  # a loud road and a quiet one, on calm drives
CONDITIONS = {"clean, clean": ("file", False), "clean, road": ("file", True), "parked, road": ("cabin", True)}


def spoken_in_cars(data: Path, corpus: str, embedder: Embedder, snr_db: float = USUAL_SNR_DB) -> list[SpokenUtterance]:
    recordings = [read_audio(clip.path) for clip in read_manifest(data / "noise/manifest.csv") if clip.kind == "car"]

    def real_noise(rng: np.random.Generator, length: int, spacing_m: float) -> np.ndarray:
        mono = pick(rng, recordings)
        return recorded_pair(mono, rng.integers(len(mono)), length, spacing_m)

    clips = [clip for clip in read_manifest(data / corpus / "manifest.csv") if clip.split == "test"]
    calm, emotional = ([clip for clip in clips if (clip.emotion in CALM) == wanted] for wanted in (True, False))
    costs_s = []

    def timed(utterance: Utterance) -> np.ndarray:
        started_s, embedding = time.process_time(), embedder(utterance)
        costs_s.append(time.process_time() - started_s)
        return embedding[:-1]

    clips, rng = calm + emotional[::EMOTIONAL_STRIDE] * (snr_db == USUAL_SNR_DB), np.random.default_rng(0)
    speech = sessions(clips, load_bundle("lite"), timed, CAR_COUNTS[corpus], rng, real_noise, road_snr_db=snr_db)
    cost_ms = 1000 * sum(costs_s) / sum(item.speech_s for item in speech)
    print(f"{corpus}, {snr_db:g} dB: {len(speech)} utterances, {cost_ms:.1f} ms per second of speech", flush=True)
    return speech


def in_hindsight(drives: Drives, strangers: float = 0.05) -> dict[str, float]:
    """With the thresholds moved until that share of these very strangers is accepted: a bound, not a result."""
    low, high = -0.16, 0.16
    for _ in range(7):
        leniency = (low + high) / 2
        figures = replace(drives, leniency=leniency).named()
        low, high = (low, leniency) if figures["strangers"] > strangers else (leniency, high)
    return figures | {"leniency": leniency}


def report(speech: list[SpokenUtterance], thresholds: Thresholds, plda: Plda | None) -> None:
    trials = Trials(speech)
    for mood in MOODS:
        for condition, (enrolment, road) in CONDITIONS.items():
            draws = list(trials.draws(enrolment, road, mood, DRAW_COUNT, np.random.default_rng(1), SPEAKERS_PER_DRAW))
            if not draws:
                continue
            drives = Drives(draws, thresholds, plda)
            print(f"  {mood}; {condition} (%)")
            results = {
                "one utterance, twelve enrolled": single_utterances(draws, plda),
                "three utterances": drives.named(),
                "six utterances": drives.named(6),
            }
            if mood == "calm" and enrolment == "cabin":
                results |= {
                    "three, threshold in hindsight": in_hindsight(drives),
                    "three, one enrolled": drives.named(enrolled=1),
                    "change reported": drives.changes(),
                    "taken as surely the driver's": drives.surely_theirs(),
                }
            for name, figures in results.items():
                print(f"    {name}:", ", ".join(f"{key} {100 * x:.1f}" for key, x in figures.items()), flush=True)


if __name__ == "__main__":
    data, *model = map(Path, sys.argv[1:])
    chosen = Embedder(*model)
    for corpus, snr_db in [*product(CAR_COUNTS, [USUAL_SNR_DB]), *product([OTHER_ROADS_CORPUS], OTHER_ROADS_SNR_DB)]:
        report(spoken_in_cars(data, corpus, chosen, snr_db), chosen.thresholds, read_plda(*model))
