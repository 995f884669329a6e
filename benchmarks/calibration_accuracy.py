"""How often `calibrate` answers in simulated cabins, and how far off it is.

usage: python benchmarks/calibration_accuracy.py MANIFEST   (ordinary speech; its `test` rows are used)
"""

import csv
import sys
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np

from drivetone.errors import DrivetoneError
from drivetone.inference.bundle import load_bundle
from drivetone.setup.direction import find_direction, speech_hops
from drivetone_export.corpora.clip import read_audio
from drivetone_export.scenes.cabin import simulate_cabin
from drivetone_export.scenes.noise import car_noise
from drivetone_export.scenes.scene import Scene, samples
from drivetone_export.scenes.spectra import amplitude

CABIN_COUNT = 50
_ALONE = [("driver", 0, 6)]
# The A-weighted signal-to-noise ratio in dB, and who speaks from when to when, in seconds.
CASES = {
    "Driver, 20 dB": (20, _ALONE),
    "Driver, 5 dB": (5, _ALONE),
    "Driver, 0 dB": (0, _ALONE),
    "Car noise alone": (0, []),
    "Driver, then passenger": (15, [("driver", 0, 3), ("passenger", 3, 6)]),
    "Driver and passenger at once": (15, [*_ALONE, ("passenger", 0, 6)]),
    "Talk radio alone": (15, [("doors", 0, 6)]),
}


def main(manifest: Path) -> None:
    with manifest.open() as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "test" and float(row["seconds"]) >= 6]
    rng, mask_network = np.random.default_rng(3), load_bundle("default").networks["mask"]
    errors_us, faint = defaultdict(list), Counter[str]()
    for _ in range(CABIN_COUNT):
        cabin = simulate_cabin(rng)
        for name, (snr_db, turns) in CASES.items():
            scene = Scene(cabin, rng)
            for place, start_s, end_s in turns:
                voice = read_audio(manifest.parent / rows[rng.integers(len(rows))]["path"])
                scene.say(place, samples(start_s), voice[: samples(end_s - start_s)], 0, None)
            pair = scene.record(car_noise(rng, samples(6), cabin.spacing_m) * amplitude(-snr_db)).audio.astype("f4")
            with suppress(DrivetoneError):
                found = find_direction(pair, speech_hops(pair, mask_network))
                errors_us[name].append(abs(found.delay_us - cabin.driver_delay_us))
                faint[name] += found.is_faint
    print(
        f"| Sound | Answered, of {CABIN_COUNT} | Called faint | Median error, µs | Worst, µs |\n|---|---|---|---|---|"
    )
    for name in CASES:
        errors = errors_us[name]
        spread = f"{np.median(errors):.0f} | {max(errors):.0f}" if errors else "|"
        print(f"| {name} | {len(errors)} | {faint[name]} | {spread} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
