"""Running every kernel and network once, so that nothing is compiled or loaded while the driver speaks."""

import gc
from dataclasses import replace

import numpy as np

from drivetone.config import Config, Microphones, Playback
from drivetone.dsp import SAMPLE_RATE_HZ, STEP_SAMPLES, Array
from drivetone.dsp.intake import Intake
from drivetone.dsp.prompt_resampler import PromptResampler
from drivetone.emotion.reference import Reading, Reference
from drivetone.enhancement.track import SpeechTrack
from drivetone.heap import return_free_memory
from drivetone.inference.bundle import Bundle
from drivetone.inference.manifest import VOICE_SIZE
from drivetone.pipeline import Pipeline


def warm_up(bundle: Bundle, config: Config | None = None, with_speech: bool = True) -> None:
    """Also fills Numba's cache on disk. Noise is passed off as the driver, so that every stage wakes.

    Of the optional stages, it runs those that `config` switches on; the speech cleaner only `with_speech`.
    """

    def takes_all_for_the_driver(*inputs: Array) -> list[Array]:
        output, *state = bundle.networks["mask"](*inputs)
        return [np.ones_like(output), *state]

    config = config or Config()
    playback = Playback.after_a_pair(len(config.playback_channels))
    trial = Config(microphones=Microphones(driver_delay_us=100), playback=playback, runtime=config.runtime)
    credulous = replace(bundle, networks=bundle.networks | {"mask": takes_all_for_the_driver})
    speech = SpeechTrack(trial) if with_speech and config.cleans_speech else None
    pipeline = Pipeline(trial, bundle=credulous, speech=speech)
    noise = np.random.default_rng(0).normal(0, 0.01, (SAMPLE_RATE_HZ, trial.channel_count)).astype(np.float32)
    noise[:, :2] += 10 * noise[:, 2:].sum(axis=1, keepdims=True) * np.array([1, 0.5], np.float32)  # an echo to find
    pipeline.process(noise[:STEP_SAMPLES])
    pipeline.process(noise[STEP_SAMPLES:])  # long enough for a provisional event
    pipeline.flush()
    Intake(SAMPLE_RATE_HZ, None, ()).process(noise[:, 0])  # any device may turn out to have other channels
    labels = np.zeros(len(bundle.manifest.labels))  # noise has no words, so the driver's baseline has not run yet
    Reference(bundle.manifest).learn(Reading(labels, labels, np.zeros(VOICE_SIZE), 0, 0))
    if config.speech_out:  # any device may turn out to refuse 16 kHz
        PromptResampler(48_000, trial.channel_count).process(noise[:STEP_SAMPLES])
    del pipeline, speech
    gc.collect()  # loading leaves garbage in cycles
    return_free_memory()
