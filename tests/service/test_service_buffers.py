"""The ring, the outbox, the budget watch and atomic files."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivetone.config import Config, Latency
from drivetone.daemon.budget import BudgetWatch
from drivetone.dsp.ring import Ring
from drivetone.sinks.outbox import Outbox
from drivetone.store.state import state_dir, write_atomically


@given(st.lists(st.one_of(st.none(), st.integers(0, 12))))
def test_the_ring_gives_each_frame_in_order_or_counts_it_lost(steps):
    ring, offered, expected = Ring(10, 2), 0, 0
    for count in [*steps, None]:
        if count is None:
            assert ring.unread == offered - expected
            frames, lost = ring.read()
            assert frames.ravel().tolist() == list(range(2 * expected, 2 * (expected + len(frames))))
            assert (lost > 0) == (offered - expected > 10)
            expected += len(frames) + lost
            assert expected == offered
        else:
            ring.write(np.arange(2 * offered, 2 * (offered + count), dtype=np.float32).tobytes())
            offered += count


@given(st.lists(st.sampled_from(["alert", "emotion", "health"])), st.sampled_from([-1, 3600]))
def test_the_outbox_is_bounded_and_keeps_order_and_the_latest_alert(kinds, longest_wait_s):
    outbox, events = Outbox(3, longest_wait_s), [{"type": kind, "seq": seq} for seq, kind in enumerate(kinds)]
    for event in events:
        outbox.put(event)
        assert len(outbox) <= 3
    outbox.put_back(list(iter(outbox.take, None)))
    taken = [queued.event for queued in iter(outbox.take, None)]
    latest_alert = [event for event in events if event["type"] == "alert"][-1:]
    assert taken == [event for event in events if event in taken]
    assert len(taken) + outbox.dropped == len(events)
    if longest_wait_s < 0:
        assert taken == latest_alert
    else:
        assert all(event in taken for event in latest_alert + events[-2:])


def reports(watch, seconds, work_s):
    return [event for _ in range(round(seconds / 0.125)) for event in watch.worked(0.125, work_s)]


def test_a_healthy_hour_gives_twelve_reports():
    events = reports(BudgetWatch(Latency()), 3600, 0.001)
    assert [(event.status, event.reason) for event in events] == [("ok", "within_budget")] * 12
    assert events[-1].metrics == {
        **{"block_ms": 20, "event_ms": 500, "blocks": 2400, "block_misses": 0, "event_misses": 0},
        **{"worst_block_ms": 1, "worst_event_ms": 0, "overflows": 0, "lost_ms": 0, "load": 0.008},
    }


def test_a_lone_late_block_is_only_counted():
    watch = BudgetWatch(Latency())
    assert watch.worked(0.125, 0.05) == []
    (event,) = reports(watch, 300, 0.001)
    assert (event.status, event.metrics["block_misses"], event.metrics["worst_block_ms"]) == ("ok", 1, 50)


def test_a_block_that_ends_an_utterance_is_held_to_the_event_budget():
    watch = BudgetWatch(Latency())
    for _ in range(10):
        assert watch.worked(0.125, 0.1, [0.42]) + reports(watch, 1, 0.001) == []
    (event,) = watch.worked(0.125, 0.2, [0.52])
    assert (event.reason, event.metrics["event_misses"], event.metrics["block_misses"]) == ("deadline_missed", 1, 0)
    assert [event.reason for event in reports(watch, 31, 0.001)] == ["within_budget"]


def test_a_cut_while_saving_leaves_the_old_file(tmp_path):
    path = tmp_path / "new/saved"
    write_atomically(path, b"old")
    cut = (
        "import os, pathlib, sys; from drivetone.store.state import write_atomically\n"
        "os.fsync = lambda _: os._exit(9); write_atomically(pathlib.Path(sys.argv[1]), b'new')"
    )
    assert subprocess.run([sys.executable, "-c", cut, path]).returncode == 9
    assert path.read_bytes() == b"old"


def test_data_reaches_the_disk_before_its_name_does(tmp_path, monkeypatch):
    path, seen = tmp_path / "saved", []
    monkeypatch.setattr(os, "fsync", lambda descriptor: seen.append((os.fstat(descriptor).st_ino, path.exists())))
    write_atomically(path, b"new")
    assert seen == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("configured", "environment", "expected"),
    [
        ("/a", {"STATE_DIRECTORY": "/b"}, "/a"),
        (None, {"STATE_DIRECTORY": "/b:/c", "XDG_STATE_HOME": "/d"}, "/b"),
        (None, {"XDG_STATE_HOME": "/d"}, "/d/drivetone"),
        (None, {"HOME": "/e"}, "/e/.local/state/drivetone"),
    ],
)
def test_where_state_is_kept(monkeypatch, configured, environment, expected):
    monkeypatch.setattr(os, "environ", environment)
    assert state_dir(Config(state_dir=configured)) == Path(expected)
