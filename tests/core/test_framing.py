import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivetone.dsp.framing import Framer, History


@given(st.integers(1, 7), st.integers(0, 9), st.lists(st.integers(0, 20), max_size=12))
def test_framer_gives_every_window_once(hop, overlap, lengths):
    framer, stream, windows = Framer(hop, overlap), np.arange(sum(lengths)), []
    for block in np.split(stream, np.cumsum(lengths)):
        rows = framer.process(block).tolist()
        windows += [rows[start : start + hop + overlap] for start in range(0, len(rows) - overlap, hop)]
    starts = range(0, len(stream) - hop - overlap + 1, hop)
    assert windows == [list(range(start, start + hop + overlap)) for start in starts]


def test_framer_does_not_hold_on_to_the_callers_buffer():
    framer, buffer = Framer(4), np.ones(3)
    framer.process(buffer)
    buffer[:] = 2
    assert framer.process(buffer).tolist() == [1, 1, 1, 2]


@given(st.lists(st.integers(0, 8), max_size=10))
def test_history_holds_the_latest_rows_and_refuses_others(lengths):
    history, stream = History(8, 1), np.arange(sum(lengths))[:, None]
    for block in np.split(stream, np.cumsum(lengths)):
        history.append(block)
    oldest = max(0, len(stream) - 8)
    for start in range(oldest, len(stream) + 1):
        np.testing.assert_array_equal(history.read(start, len(stream)), stream[start:])
    for start, end in [(oldest - 1, len(stream)), (oldest, len(stream) + 1)]:
        with pytest.raises(IndexError):
            history.read(start, end)
