"""Running every kernel and network once, so that nothing is compiled or loaded while the driver speaks."""

from dataclasses import replace

import numpy as np

from drivetone.config import Config, Microphones
from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES, Array
from drivetone.inference.bundle import Bundle
from drivetone.pipeline import Pipeline


def warm_up(bundle: Bundle) -> None:
    """Also fills Numba's cache on disk. Noise is passed off as the driver, so that every stage wakes."""

    def hears_the_driver(*inputs: Array) -> list[Array]:
        output, *state = bundle.networks["mask"](*inputs)
        return [np.ones_like(output), *state]

    config = Config(microphones=Microphones(driver_delay_us=100))
    pipeline = Pipeline(config, bundle=replace(bundle, networks=bundle.networks | {"mask": hears_the_driver}))
    noise = np.random.default_rng(0).normal(0, 0.01, (SAMPLE_RATE_HZ, 2)).astype(np.float32)
    pipeline.process(noise[:STEP_SAMPLES])
    pipeline.process(noise[STEP_SAMPLES:])  # long enough for a provisional event
    pipeline.flush()
