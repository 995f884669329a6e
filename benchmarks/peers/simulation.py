"""The simulated drives on which the systems are timed, from the corpora of docs/training.md."""

from itertools import islice

import numpy as np
import soundfile
import yaml

from drivetone.dsp import SAMPLE_RATE_HZ
from drivetone_export.corpora.library import Library
from drivetone_export.evaluation.trials import simulated_drives
from drivetone_export.recipe import load_recipe


def write_drives(data, families, count, folder):
    """Up to `count` of each family, as FAMILY-NUMBER.flac with a .yaml beside it. The same each time."""
    library = Library(load_recipe("default"), data, "dev")
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("*.flac"):
        stale.unlink()
    for family in families:
        for number, drive in enumerate(islice(simulated_drives(library, [family], rounds=count), count)):
            path, audio = folder / f"{family}-{number:02}.flac", drive.recording.audio
            soundfile.write(path, audio * (0.5 / np.abs(audio).max()), SAMPLE_RATE_HZ, "PCM_16")
            microphones = {"driver_delay_us": float(drive.recording.driver_delay_us)}
            path.with_suffix(".yaml").write_text(yaml.safe_dump({"microphones": microphones}))
