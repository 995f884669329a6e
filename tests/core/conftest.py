import pytest

from drivetone.demo import read_script
from drivetone.dsp import SAMPLE_RATE_HZ


@pytest.fixture(scope="session")
def opening(demo_audio):
    """The demo up to the end of the driver's second sentence."""
    return demo_audio[: round((read_script()[1].end + 0.7) * SAMPLE_RATE_HZ)]


@pytest.fixture(scope="session")
def opening_edges_s():
    return pytest.approx([edge for turn in read_script()[:2] for edge in (turn.start, turn.end)], abs=0.25)
