"""The simulated drives on which the systems are timed, from the corpora of docs/training.md."""

from itertools import islice

import numpy as np
import soundfile
import yaml

from drivetone.dsp import SAMPLE_RATE_HZ
from drivetone_export.corpora.library import Library
from drivetone_export.evaluation.trials import simulated_drives
from drivetone_export.recipe import load_recipe
from drivetone_export.scenes.cabin import simulate_cabin
from drivetone_export.scenes.noise import car_noise
from drivetone_export.scenes.scene import Scene, samples

NOISE_ALONE = "noise"  # the family `empty` has no talk either, but music or other sounds fill most of it
_NOISE_S = 120


def _recordings(library, family, count):
    if family != NOISE_ALONE:
        return [drive.recording for drive in islice(simulated_drives(library, [family], rounds=count), count)]
    rng = np.random.default_rng(0)
    cabins = [simulate_cabin(rng) for _ in range(count)]
    return [Scene(cabin, rng).record(car_noise(rng, samples(_NOISE_S), cabin.spacing_m)) for cabin in cabins]


def write_drives(data, families, count, folder):
    """Up to `count` of each family, as FAMILY-NUMBER.flac with a .yaml beside it. The same each time."""
    library = Library(load_recipe("default"), data, "dev")
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("*.flac"):
        stale.unlink()
    for family in families:
        for number, recording in enumerate(_recordings(library, family, count)):
            path, audio = folder / f"{family}-{number:02}.flac", recording.audio
            soundfile.write(path, audio * (0.5 / np.abs(audio).max()), SAMPLE_RATE_HZ, "PCM_16")
            microphones = {"driver_delay_us": float(recording.driver_delay_us)}
            path.with_suffix(".yaml").write_text(yaml.safe_dump({"microphones": microphones}))
