import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivetone.dsp import HOP_S
from drivetone.inference.manifest import EndpointSettings
from drivetone.separation.endpointing import LONGEST_HOPS, Endpointer

SETTINGS = EndpointSettings(hangover_s=0.3)


def spans_of(*stretches):
    """Stretches are (seconds, probability)."""
    endpointer = Endpointer(SETTINGS)
    probabilities = np.array([p for seconds, p in stretches for _ in range(round(seconds / HOP_S))])
    return endpointer.process(probabilities) + endpointer.flush()


def final_edges_s(*stretches):
    return [edge * HOP_S for span in spans_of(*stretches) if span.final for edge in (span.start, span.end)]


@pytest.mark.parametrize(
    ("stretches", "edges_s"),
    [
        pytest.param([(1, 0), (2, 1), (1, 0)], [1, 3], id="a burst"),
        pytest.param([(1, 1), (0.2, 0), (1, 1), (1, 0)], [0, 2.2], id="a breath is bridged"),
        pytest.param([(1, 1), (0.5, 0), (1, 1), (1, 0)], [0, 1, 1.5, 2.5], id="a pause splits"),
        pytest.param([(1, 0.5), (1, 1), (1, 0.5), (1, 0)], [1, 3], id="doubt holds but does not start"),
        pytest.param([(1, 0), (0.1, 1), (1, 0)], [], id="a blip"),
        pytest.param([(3, 0.7), (1, 0)], [], id="never sure"),
        pytest.param([(1, 0), (1, 1)], [1, 2], id="the stream ends"),
        pytest.param([(4.8, 1), (0.1, 0), (2, 1)], [0, 4.8, 4.9, 6.9], id="long speech is cut at a breath"),
        pytest.param([(7, 1)], [0, 5.5, 5.5, 7], id="endless speech is cut anyway"),
    ],
)
def test_edges(stretches, edges_s):
    assert final_edges_s(*stretches) == pytest.approx(edges_s, abs=2 * HOP_S)


def test_spans_leave_in_time():
    first, *_, final = spans_of((1, 0), (3, 1), (2, 0))
    assert not first.final
    assert (first.at - first.start) * HOP_S <= 0.8
    assert (final.at - final.end) * HOP_S == pytest.approx(SETTINGS.hangover_s + HOP_S, abs=1.5 * HOP_S)


@given(st.lists(st.tuples(st.floats(0, 6), st.sampled_from([0, 0.5, 0.7, 1])), max_size=10))
def test_finals_never_overlap_and_close_every_provisional_span(stretches):
    spans = spans_of(*stretches)
    finals = [span for span in spans if span.final]
    assert {span.start for span in spans} == {span.start for span in finals}
    assert all(span.start < span.end <= span.at <= span.start + LONGEST_HOPS + 1 for span in spans)
    assert all(earlier.end <= later.start for earlier, later in itertools.pairwise(finals))
