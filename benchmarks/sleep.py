"""What sleeping through steady noise changes: each drive is heard with sleep and without.

The drives have long pauses and `dev` voices, some of them whispered or cut to one word, and some from the first sample.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from drivetone import Config, Microphones, Pipeline
from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES
from drivetone.inference.bundle import load_bundle
from drivetone_export.corpora.library import Library
from drivetone_export.recipe import load_recipe
from drivetone_export.scenes.cabin import simulate_cabin
from drivetone_export.scenes.drives import pick
from drivetone_export.scenes.manners import whispered
from drivetone_export.scenes.noise import car_noise, diffuse_pair
from drivetone_export.scenes.scene import Scene, samples
from drivetone_export.scenes.spectra import amplitude, at_level
from drivetone_export.scenes.voices import spoken

SNRS_DB = (25, 10, 0, -5, -10)
COLUMNS = ("Driver's turns", "Heard awake", "Lost", "Gained", "Label changed", "Others awake", "Others asleep")
_LENGTH, _LAST_TURN = samples(98.304), samples(92)


def noise(number, spacing_m, rng):
    """A car; one that speeds up and slows by 18 dB; or noise with the slope of speech, which hides it best."""
    if number % 3 == 2:
        white = rng.standard_normal((2, _LENGTH), np.float32)
        return at_level(diffuse_pair(white, spacing_m, lambda hz: -10 * np.log2(1 + hz / 600)), 0)
    slowed_db = 18 * np.abs(np.arange(_LENGTH) / samples(20) % 2 - 1) * (number % 3)
    return car_noise(rng, _LENGTH, spacing_m) * 10 ** (-slowed_db / 20)


def drive(library, number, snr_db):
    rng = np.random.default_rng([number, SNRS_DB.index(snr_db)])
    scene = Scene(simulate_cabin(rng), rng)
    now = samples(pick(rng, [0, rng.uniform(1, 12)]))
    while now < _LAST_TURN:
        clip, place = pick(rng, library.speech), pick(rng, ["driver"] * 6 + ["passenger", "behind"])
        voice = spoken(clip, rng)[: samples(pick(rng, [0.6, 4, 4, 4]))]
        voice = whispered(voice, rng) if rng.random() < 0.1 else voice
        now = scene.say(place, now, voice, rng.uniform(-3, 3), clip) + samples(rng.uniform(1.5, 14))
    return scene.record(noise(number, scene.cabin.spacing_m, rng) * amplitude(-snr_db))


def heard(recording, bundle, **stages):
    """The first label in each turn or None, and the steps that the mask network was given."""
    steps = []

    def mask(cues, state):
        steps.append(len(cues))
        return bundle.networks["mask"](cues, state)

    config = Config(microphones=Microphones(driver_delay_us=recording.driver_delay_us))
    pipeline = Pipeline(config, bundle=replace(bundle, networks=bundle.networks | {"mask": mask}), **stages)
    events = [e for e in pipeline.process(recording.audio) + pipeline.flush() if e.type == "emotion" and e.final]
    spans_s = [(turn.start / SAMPLE_RATE_HZ, turn.end / SAMPLE_RATE_HZ) for turn in recording.turns]
    return [next((e.label for e in events if e.start < end and e.end > start), None) for start, end in spans_s], steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="CORPORA")
    parser.add_argument("--drives", type=int, default=12, help="at each ratio (default 12)")
    arguments = parser.parse_args()
    library, bundle = Library(load_recipe("default"), arguments.data, "dev"), load_bundle("default")
    print(f"| SNR, dB(A) | {' | '.join(COLUMNS)} | Slept, % |\n" + "|---" * (len(COLUMNS) + 2) + "|")
    for snr_db in SNRS_DB:
        counts, masked_steps = Counter(), 0
        for number in range(arguments.drives):
            recording = drive(library, number, snr_db)
            (awake, _), (asleep, steps) = heard(recording, bundle, on_trace=lambda _: None), heard(recording, bundle)
            masked_steps += sum(steps)
            for turn, old, new in zip(recording.turns, awake, asleep, strict=True):
                facts = [True, old, old and not new, new and not old, old and new and old != new, False, False]
                if turn.place != "driver":
                    facts = [False] * 5 + [old, new]
                counts.update(column for column, fact in zip(COLUMNS, facts, strict=True) if fact)
        slept = 100 - 100 * masked_steps * STEP_SAMPLES / (arguments.drives * _LENGTH)
        print(f"| {snr_db} | {' | '.join(str(counts[column]) for column in COLUMNS)} | {slept:.0f} |", flush=True)


if __name__ == "__main__":
    main()
