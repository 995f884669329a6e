"""Any split of the input gives the same output, and reset() equals a new instance."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from drivetone import Microphones, Pipeline
from drivetone.dsp import BAND_COUNT, HOP_SAMPLES, HOPS_PER_STEP, SAMPLE_RATE_HZ, STEP_SAMPLES
from drivetone.dsp.framing import Framer
from drivetone.dsp.gammatone import BandCovariance, WeightedBands
from drivetone.dsp.prompt_resampler import PromptResampler
from drivetone.dsp.resynthesis import Resynthesiser
from drivetone.features.binaural import Aligner, BinauralCues
from drivetone.features.pncc import Cepstra, ChannelPowers, NoiseSuppressor, Pncc, PnccSettings
from drivetone.health.channels import ChannelWatch
from drivetone.inference.manifest import EndpointSettings
from drivetone.separation.endpointing import Endpointer
from drivetone.separation.front_end import FrontEnd
from drivetone.separation.mask import Analyser, MaskEstimator

STEPS = 256  # 8 s, which hold two of the driver's utterances


@dataclass
class Case:
    make: Callable
    inputs: tuple
    units: int  # the inputs may be cut into this many parts
    numbers: Callable = np.ravel  # one call's output, flat
    tolerance: float = 1e-6


def joined(parts):
    return np.concatenate([[], *map(np.ravel, parts)])


def utterance_numbers(utterances):
    return joined(part for u in utterances for part in (u.span, u.seat_known, u.snr_db, u.pncc, u.mask, u.audio))


def event_numbers(events):
    return joined([e.start, e.end, e.at, e.final, *e.scores.values()] for e in events if e.type == "emotion")


def stretch_numbers(stretches):
    return joined(stretch.audio for stretch in stretches)


@pytest.fixture(scope="module")
def case_of(demo_audio, demo_config, default_bundle):
    rng, hops = np.random.default_rng(0), STEPS * HOPS_PER_STEP
    pair, delay_us = demo_audio[: STEPS * STEP_SAMPLES].copy(), demo_config.microphones.delay_us
    mono, fast_pair = pair[:, 0].copy(), soxr.resample(pair, SAMPLE_RATE_HZ, 44_100)
    gains, powers = rng.random((hops, BAND_COUNT), np.float32), ChannelPowers(PnccSettings()).process(mono)
    mask, front_end = default_bundle.networks["mask"], default_bundle.manifest.front_end

    cases = {
        Framer: Case(lambda: Framer(HOP_SAMPLES), (pair,), len(pair)),
        PromptResampler: Case(lambda: PromptResampler(44_100, 2), (fast_pair,), len(fast_pair)),
        ChannelWatch: Case(lambda: ChannelWatch(Microphones()), (pair,), STEPS, stretch_numbers),
        Aligner: Case(lambda: Aligner(delay_us), (pair,), len(pair)),
        BandCovariance: Case(BandCovariance, (pair,), hops, tolerance=0),
        WeightedBands: Case(lambda: WeightedBands(np.ones(BAND_COUNT, complex)), (mono, gains), hops),
        Resynthesiser: Case(Resynthesiser, (mono, gains), hops),
        BinauralCues: Case(
            lambda: BinauralCues(delay_us),
            (BandCovariance().process(pair),),
            hops,
            lambda both: np.c_[both[0], both[1][:, 0]].ravel(),
        ),
        Analyser: Case(lambda: Analyser(delay_us), (pair,), hops, lambda analysis: analysis.cues.ravel()),
        MaskEstimator: Case(
            lambda: MaskEstimator(mask), (Analyser(delay_us).process(pair).cues,), STEPS, np.ravel, 1e-4
        ),
        Endpointer: Case(lambda: Endpointer(EndpointSettings()), (np.repeat(rng.random(40) ** 0.5, 30),), 1200),
        ChannelPowers: Case(lambda: ChannelPowers(PnccSettings()), (mono,), len(mono)),
        NoiseSuppressor: Case(NoiseSuppressor, (powers,), len(powers)),
        Cepstra: Case(Cepstra, (powers,), len(powers)),
        Pncc: Case(lambda: Pncc(PnccSettings()), (mono,), len(mono), tolerance=1e-5),
        FrontEnd: Case(lambda: FrontEnd(mask, front_end, delay_us), (pair,), STEPS, utterance_numbers, 1e-3),
        # Quantised networks magnify the last bit of a feature.
        Pipeline: Case(lambda: Pipeline(demo_config, bundle=default_bundle), (pair,), len(pair), event_numbers, 0.02),
        "Pipeline at 44.1 kHz": Case(
            lambda: Pipeline(demo_config, 44_100, default_bundle), (fast_pair,), len(fast_pair), event_numbers, 0.02
        ),
    }
    return lambda stage_type: cases[stage_type]  # not the table, which a failure would print whole


STAGES = [
    *(Framer, ChannelWatch, Aligner, BandCovariance, WeightedBands, Resynthesiser, BinauralCues, Analyser),
    *(MaskEstimator, Endpointer, ChannelPowers, NoiseSuppressor, Cepstra, Pncc, FrontEnd, Pipeline),
    *(PromptResampler, "Pipeline at 44.1 kHz"),
]


def output(case, stage, edges):
    def blocks(start, end):
        return [whole[start * len(whole) // case.units : end * len(whole) // case.units] for whole in case.inputs]

    return joined(case.numbers(stage.process(*blocks(start, end))) for start, end in pairwise(edges))


@pytest.mark.parametrize("stage_type", STAGES)
@settings(max_examples=6)
@given(data=st.data())
def test_a_reset_stage_fed_any_split_equals_a_new_one_fed_the_whole(case_of, stage_type, data):
    case = case_of(stage_type)
    position = st.integers(0, case.units)
    # Each cut is followed by an empty block and by the smallest one.
    cuts = [min(cut + step, case.units) for cut in data.draw(st.lists(position, max_size=12)) for step in (0, 0, 1)]
    used = case.make()
    output(case, used, [0, case.units - data.draw(position) // 2])
    used.reset()
    expected = output(case, case.make(), [0, case.units])
    assert expected.any()
    split = output(case, used, [0, *sorted(cuts), case.units])
    np.testing.assert_allclose(split, expected, rtol=0, atol=case.tolerance)
