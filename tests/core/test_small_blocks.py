"""Gathering small blocks, and starting the verdict in the closing pause, must not show in the events."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivetone import Pipeline
from drivetone.dsp import HOPS_PER_STEP, SAMPLE_RATE_HZ, STEP_SAMPLES
from drivetone.inference.manifest import EndpointSettings
from drivetone.separation.endpointing import Endpointer


def steps_of(audio):
    return audio[: len(audio) // STEP_SAMPLES * STEP_SAMPLES].reshape(-1, STEP_SAMPLES, 2)


@pytest.fixture
def counted(default_bundle):
    """The bundle, and the roles of the networks that it has been asked to run."""
    calls = []

    def counting(role, network):
        return lambda *inputs: calls.append(role) or network(*inputs)

    networks = {role: counting(role, network) for role, network in default_bundle.networks.items()}
    return replace(default_bundle, networks=networks), calls


@given(
    st.lists(st.tuples(st.integers(1, 150), st.sampled_from([0, 0.3, 0.5, 0.7, 1])), max_size=12),
    st.builds(
        EndpointSettings,
        sure_probability=st.sampled_from([0.2, 0.8]),
        sure_s=st.sampled_from([0.001, 0.16, 0.3, 1]),
        hangover_s=st.sampled_from([0.03, 0.22, 1]),
    ),
)
def test_no_span_comes_sooner_than_the_endpointer_promised(stretches, settings):
    endpointer, promised = Endpointer(settings), 0
    hops = np.array([probability for length, probability in stretches for _ in range(length)] + [0] * 70)
    for now in range(0, len(hops) - 1, HOPS_PER_STEP):
        promised = max(promised, now + endpointer.quiet_hops)
        assert all(span.at >= promised for span in endpointer.process(hops[now : now + HOPS_PER_STEP]))


def test_an_empty_cabin_runs_the_mask_network_a_few_times_a_second(counted, demo_config):
    bundle, calls = counted
    pipeline = Pipeline(demo_config, bundle=bundle)
    for step in steps_of(np.random.default_rng(0).normal(0, 0.01, (4 * SAMPLE_RATE_HZ, 2))):
        pipeline.process(step)
    assert 8 <= len(calls) <= 20


def test_events_leave_on_time_with_no_network_left_to_run(counted, demo_audio, demo_config):
    bundle, calls = counted
    pipeline, finals = Pipeline(demo_config, bundle=bundle), []
    buffer = np.empty((STEP_SAMPLES, 2), np.float32)  # filled again and again, as a sound card's is
    audio = demo_audio[: 8 * SAMPLE_RATE_HZ]
    for step in steps_of(audio):
        calls.clear()
        buffer[:] = step
        for event in pipeline.process(buffer):
            if event.type == "emotion":
                assert event.at == pytest.approx(pipeline.fed_s)
                if event.final:
                    finals.append(event)
                    assert set(calls) == {"mask"}
    whole = [e for e in Pipeline(demo_config, bundle=bundle).process(audio) if e.type == "emotion" and e.final]
    assert len(finals) == len(whole) > 0
    for one, other in zip(finals, whole, strict=True):
        assert (one.start, one.end, one.at) == (other.start, other.end, other.at)
        assert one.scores == pytest.approx(other.scores, abs=0.02)


def test_a_fault_is_reported_within_half_a_second(default_bundle, demo_config):
    audio = np.random.default_rng(0).normal(0, 0.01, (2 * SAMPLE_RATE_HZ, 2))
    audio[SAMPLE_RATE_HZ, 0] = np.nan
    pipeline = Pipeline(demo_config, bundle=default_bundle)
    (event, left_s), *_ = [(event, pipeline.fed_s) for step in steps_of(audio) for event in pipeline.process(step)]
    assert (event.reason, event.at) == ("invalid_samples", 0.992)
    assert left_s - event.at <= 0.512


def test_discarding_keeps_gathered_audio_on_the_clock(default_bundle, demo_config):
    pipeline = Pipeline(demo_config, bundle=default_bundle)
    for step in steps_of(np.zeros((5 * STEP_SAMPLES, 2))):
        pipeline.process(step)
    pipeline.flush(discard=True)
    assert pipeline.consumed_s == 0.16
