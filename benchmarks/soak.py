"""A day of audio as one unbroken stream in one process: memory must stay flat, and events must not drift.

python benchmarks/soak.py --config DRIVE.yaml DRIVE.flac...

The recordings (stereo, 16 kHz, one geometry) make a lap, which is repeated with the driver's baseline off.
"""

import argparse
import math
import os
import sys
from pathlib import Path

import numpy as np
import soundfile

from drivetone import Pipeline, load_config
from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES

MOST_GROWTH_MB = 5
LAP_UNIT_SAMPLES = 96 * STEP_SAMPLES  # the noise floor's window, so that every lap meets it in the same phase


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def play_lap(pipeline, audio):
    """The emotion events' times in ms from the start of the lap, their labels, and their scores."""
    origin_s, blocks = pipeline.consumed_s, np.array_split(audio, len(audio) // SAMPLE_RATE_HZ)
    events = [event for block in blocks for event in pipeline.process(block) if event.type == "emotion"]
    times_ms = [round(1000 * (time_s - origin_s)) for e in events for time_s in (e.start, e.end, e.at)]
    return times_ms, np.array([e.label for e in events]), np.array([list(e.scores.values()) for e in events])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--hours", type=float, default=24)
    arguments = parser.parse_args()
    if any(soundfile.info(path).samplerate != SAMPLE_RATE_HZ for path in arguments.recordings):
        parser.error("the recordings must be at 16 kHz")
    audio = np.concatenate([soundfile.read(path, dtype="float32")[0] for path in arguments.recordings])
    audio = audio[: len(audio) // LAP_UNIT_SAMPLES * LAP_UNIT_SAMPLES]
    config = load_config(arguments.config)
    pipeline = Pipeline(config.model_copy(update={"emotion": config.emotion.model_copy(update={"baseline": False})}))

    play_lap(pipeline, audio)  # the first starts from silence, and the rest from the end of a lap
    (times_ms, labels, scores), first_mb = play_lap(pipeline, audio), resident_mb()
    if not times_ms:
        sys.exit("the recordings gave no events")
    laps = max(2, math.ceil(arguments.hours * 3600 * SAMPLE_RATE_HZ / len(audio)) - 2)
    shifted, relabelled, changes, growth_mb = 0, 0, [], 0.0
    for _ in range(laps):
        later_times_ms, later_labels, later_scores = play_lap(pipeline, audio)
        growth_mb = max(growth_mb, resident_mb() - first_mb)
        if later_times_ms == times_ms:
            relabelled += np.sum(later_labels != labels)
            changes.append(np.abs(later_scores - scores).mean())
        else:
            shifted += 1
    print(f"{pipeline.consumed_s / 3600:.1f} h; memory grew by at most {growth_mb:.1f} MB")
    print(f"{shifted} of {laps} laps had other times, and {relabelled} of {laps * len(labels)} events another label")
    if shifted or growth_mb > MOST_GROWTH_MB:
        sys.exit(1)
    # int8 rounding turns float noise of 1e-6 in the mask into small changes of score. Drift would make them grow.
    early, late = map(np.mean, np.array_split(changes, 2))
    print(f"scores differ from the first lap's by {early:.5f} in the first half and {late:.5f} in the second")
    sys.exit(bool(late > 1.5 * early + 1e-4))


if __name__ == "__main__":
    main()
