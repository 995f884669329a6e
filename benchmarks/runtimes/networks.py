"""ONNX against TFLite on a run's dev utterances: labels, CPU time, and memory over utterances of many lengths."""

import argparse
import os
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from drivetone.config import Emotion
from drivetone.dsp import HOP_S
from drivetone.emotion.recogniser import Recogniser
from drivetone.inference.bundle import load_bundle
from drivetone.separation.endpointing import Span

RUNTIMES = ("onnx", "tflite")


def utterances_of(path):
    """What Recogniser reads of an Utterance, from one rendering. The provisional ones are judged as final too."""
    with np.load(path) as saved:
        pnccs, mels = (np.split(saved[x].astype(np.float32), saved[f"{x}_ends"][:-1]) for x in ("stream", "verdict"))
        clear = {"seat_known": True, "seat_doubt": 0, "snr_db": 20.0, "noise_db": 0.0, "rumble_db": 20.0}
        return [
            SimpleNamespace(
                span=Span(0, len(pncc), 0, True), speech_s=len(pncc) * HOP_S, pncc=pncc, mel=mel.copy, **clear
            )
            for pncc, mel in zip(pnccs, mels, strict=True)
        ]


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def labels(name, runtime, utterances):
    recogniser = Recogniser(load_bundle(name, runtime), Emotion(baseline=False))
    recogniser.judge(max(utterances, key=lambda utterance: len(utterance.pncc)))
    before_mb, started = resident_mb(), time.process_time()
    found = [event and event.label for event in map(recogniser.judge, utterances)]
    cpu_ms, lengths = 1e3 * (time.process_time() - started), [len(utterance.pncc) for utterance in utterances]
    print(
        f"{name} on {runtime}: {cpu_ms / (sum(lengths) * HOP_S):.1f} ms of CPU per second of speech; "
        f"memory {resident_mb() - before_mb:+.1f} MB over {len(set(lengths))} lengths after the longest"
    )
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("renderings", nargs="+", type=Path, help="heard/dev-*.npz from a run's folder")
    parser.add_argument("--bundle", action="append", help="may be repeated (default: default and lite)")
    arguments = parser.parse_args()
    utterances = [utterance for path in arguments.renderings for utterance in utterances_of(path)]
    for name in arguments.bundle or ["default", "lite"]:
        same = np.equal(*(np.array(labels(name, runtime, utterances), object) for runtime in RUNTIMES))
        print(f"{name}: the same label on {same.sum()} of {len(same)} utterances ({same.mean():.1%})")


if __name__ == "__main__":
    main()
