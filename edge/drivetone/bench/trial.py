"""One runtime's trial, in a new process so that its start-up and its memory are its own."""

import itertools
import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from drivetone.bench.board import peak_memory_mb, private_memory_mb
from drivetone.bench.load import drive_audio, loaded_pipeline
from drivetone.bench.stages import stage_shares
from drivetone.bench.timing import Timing, time_blocks
from drivetone.config import Config, configured_bundle
from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES, Array
from drivetone.warm_up import warm_up

BLOCK_S = STEP_SAMPLES / SAMPLE_RATE_HZ


@dataclass(frozen=True)
class Trial:
    start_up_s: float  # from a new interpreter to a warm pipeline
    peak_memory_mb: float | None
    timing: Timing
    stage_cpu_ms_per_s: dict[str, float]  # that pass's CPU time, shared out as a second, profiled pass found
    private_memory_mb: float | None = None


def run_trial(config: Config, seconds: float) -> Trial:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_trial, config, seconds, time.monotonic()).result()


def _trial(config: Config, seconds: float, launched_s: float) -> Trial:
    rate_hz = config.input_rate_hz
    bundle = configured_bundle(config)
    pipeline = loaded_pipeline(config, bundle)
    warm_up(bundle, config)
    start_up_s = time.monotonic() - launched_s

    audio, length, count = drive_audio(config), round(BLOCK_S * rate_hz), round(seconds / BLOCK_S)

    def blocks() -> Iterator[Array]:
        starts = itertools.cycle(range(0, len(audio) - length + 1, length))
        return (audio[start : start + length] for start in itertools.islice(starts, count))

    timing = time_blocks(pipeline.process, blocks(), rate_hz, finals_judged=lambda: pipeline.finals_judged)
    memory_mb, private_mb = peak_memory_mb(), private_memory_mb()
    shares = stage_shares(config, bundle, blocks())
    rates = {name: round(share * timing.cpu_ms_per_s, 3) for name, share in shares.items()}
    return Trial(round(start_up_s, 2), memory_mb, timing, rates, private_mb)
