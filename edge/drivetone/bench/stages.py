"""Each stage's share of the work, from the profiler: the pipeline itself holds no timers."""

import cProfile
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib import import_module
from typing import Any

from drivetone.bench.load import loaded_pipeline
from drivetone.config import Config
from drivetone.dsp import Array
from drivetone.dsp.gammatone import BandCovariance
from drivetone.dsp.resynthesis import Resynthesiser
from drivetone.features.binaural import BinauralCues
from drivetone.features.pncc import Pncc
from drivetone.health.channels import ChannelWatch
from drivetone.inference.bundle import Bundle
from drivetone.inference.runtime import Network
from drivetone.separation.endpointing import Endpointer
from drivetone.separation.utterance import Utterance

# None of these calls another, so their times add up.
_METHODS: dict[str, Callable[..., Any]] = {
    "channel checks": ChannelWatch.process,
    "gammatone bank": BandCovariance.process,
    "binaural cues": BinauralCues.process,
    "end-pointing": Endpointer.process,
    "resynthesis": Resynthesiser.process,
    "PNCC": Pncc.process,
    "beamformer and log-mel": Utterance.mel,
}
_REST = "resampling, buffers and the rest"


def _optional_methods(config: Config) -> dict[str, Callable[..., Any]]:
    methods = {}
    if config.playback:
        methods["echo canceller"] = import_module("drivetone.echo.canceller").EchoCanceller.process
    if config.cleans_speech:
        methods["speech cleaner"] = import_module("drivetone.enhancement.cleaner").SpeechCleaner.process
    return methods


class _TimedNetwork:
    """Networks share their code, so the profiler cannot tell them apart."""

    def __init__(self, network: Network) -> None:
        self._network, self.spent_s = network, 0.0

    def __call__(self, *inputs: Array) -> list[Array]:
        began_s = time.perf_counter()
        outputs = self._network(*inputs)
        self.spent_s += time.perf_counter() - began_s
        return outputs


def stage_shares(config: Config, bundle: Bundle, blocks: Iterable[Array]) -> dict[str, float]:
    """Run a pipeline under the profiler. The shares add up to 1."""
    networks = {role: _TimedNetwork(network) for role, network in bundle.networks.items()}
    pipeline = loaded_pipeline(config, replace(bundle, networks=dict(networks)))
    with cProfile.Profile(subcalls=False, builtins=False) as profile:
        for block in blocks:
            pipeline.process(block)
    by_code_s = {entry.code: entry.totaltime for entry in profile.getstats()}
    methods = _METHODS | _optional_methods(config)
    spent_s = {name: by_code_s.get(method.__code__, 0) for name, method in methods.items()}
    spent_s |= {f"{role} network": network.spent_s for role, network in networks.items()}
    total_s = by_code_s[type(pipeline).process.__code__]
    return {name: part_s / total_s for name, part_s in spent_s.items()} | {_REST: 1 - sum(spent_s.values()) / total_s}
