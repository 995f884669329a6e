"""`replay --plot`: what is gathered against the demo's script, the picture's bounds, and its refusals."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

from drivetone import Pipeline, demo
from drivetone.config import Config, Microphones
from drivetone.errors import DrivetoneError
from drivetone.events import AlertEvent, EmotionEvent, HealthEvent, IdentityEvent
from drivetone.view import plot
from drivetone.view.bearings import Bearings, Compass
from drivetone.view.columns import Columns
from drivetone.view.figure import draw


def replayed(audio, config, bundle, path):
    picture = plot.DrivePlot(config, path)
    pipeline = Pipeline(config, bundle=bundle, on_trace=picture.drive.add_trace)
    for event in pipeline.process(audio) + pipeline.flush():
        picture.drive.add_event(event)
    return picture


@given(st.lists(st.integers(0, 90), min_size=1, max_size=8), st.integers(2, 20))
def test_columns_are_the_means_of_the_rows_however_they_came(lengths, most):
    rows, columns = np.random.default_rng(0).random((sum(lengths), 3)), Columns(3, most)
    for piece in np.split(rows, np.cumsum(lengths)):
        columns.append(piece)
    step = columns.rows_per_column
    expected = [rows[start : start + step].mean(axis=0) for start in range(0, len(rows), step)]
    assert min(len(rows), most // 2) <= len(expected) <= most + 1
    np.testing.assert_allclose(columns.means(), np.reshape(expected, (-1, 3)))


@pytest.mark.parametrize("pieces_at_once", [1, 8])
def test_bearings_follow_a_talker_who_changes_sides(demo_audio, pieces_at_once):
    voice = demo_audio[17 * 16000 : 22 * 16000, 0]
    pair = np.stack([voice, np.r_[np.roll(voice, 3)[:36_000], np.roll(voice, -2)[36_000:]]], axis=1)
    meter = Bearings(pieces_at_once)
    found = [bearing for piece in np.array_split(pair, 7) for bearing in meter.process(piece)] + meter.flush()
    assert len(found) > 8
    for at_s, delay_us in found:
        assert delay_us == pytest.approx(-187.5 if at_s < 2.25 else 125, abs=5)


def test_the_compass_gives_degrees_only_when_the_spacing_is_known():
    assert Compass(Microphones(spacing_m=0.1, driver_azimuth_deg=-30)).configured == pytest.approx(-30)
    assert Compass(Microphones(spacing_m=0.1, driver_delay_us=320)).configured == 90  # just past end on
    assert Compass(Microphones(spacing_m=0.1, driver_delay_us=900)).configured == 900
    assert Compass(Microphones(driver_delay_us=120)).configured == 120


def test_the_picture_tells_the_demos_story(demo_audio, demo_config, default_bundle, tmp_path):
    drive = replayed(demo_audio, demo_config, default_bundle, tmp_path / "drive.png").drive
    cochleagram, mask, direction, _, emotions, _, states = draw(drive).axes
    shares, (_, end_s, _, _) = mask.images[0].get_array().mean(axis=0), mask.images[0].get_extent()
    points = direction.collections[0].get_offsets()
    assert cochleagram.get_xlim() == states.get_xlim() == pytest.approx((0, len(demo_audio) / 16000), abs=0.04)
    for turn in (turn for turn in demo.read_script() if turn.text):
        share = shares[round(turn.start / end_s * len(shares)) : round(turn.end / end_s * len(shares))].mean()
        degrees = points[(points[:, 0] > turn.start) & (points[:, 0] < turn.end), 1]
        if turn.who == "driver":
            assert share > 0.1 and np.abs(degrees + 43).min() < 12
        else:
            assert share < 0.02 and degrees.max() > 30
    assert len(emotions.texts) == sum(turn.who == "driver" for turn in demo.read_script())
    assert [text.get_text() for text in states.texts] == ["angry"]


def test_names_are_drawn_as_they_are_and_states_end(lite_bundle, tmp_path):
    picture = replayed(np.zeros((64_000, 2)), Config(), lite_bundle, tmp_path / "drive.svg")
    picture.drive.add_event(IdentityEvent(0, r"$\frac{$ <b>", 0.9, "driver"))
    picture.drive.add_event(AlertEvent("raised", "fear", 1))
    picture.drive.add_event(HealthEvent(3.5, "ok", "ok"))
    picture.save()
    assert [(state.name, state.end_s) for state in picture.drive.faults][-1] == ("no_signal", 3.5)
    assert {r"$\frac{$ <b>", "fear"} <= {text.get_text() for text in draw(picture.drive).axes[-1].texts}
    assert (tmp_path / "drive.svg").read_text().startswith("<?xml")


def test_replay_writes_the_picture(run_drivetone, tmp_path):
    done = run_drivetone("replay", "--config", demo.CONFIG, "--plot", tmp_path / "drive.PNG", demo.AUDIO)
    assert done.returncode == 0 and done.events
    assert imread(tmp_path / "drive.PNG").shape[:2] == (900, 1200)


@pytest.mark.parametrize(("name", "words"), [("a.gif", ".png"), ("a", ".png"), ("missing/a.png", "folder")])
def test_a_picture_that_cannot_be_saved_is_refused_at_once(tmp_path, name, words):
    with pytest.raises(DrivetoneError, match=words):
        plot.DrivePlot(Config(), tmp_path / name)


def test_without_matplotlib_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(DrivetoneError, match=r"drivetone\[plot\]"):
        plot.DrivePlot(Config(), tmp_path / "a.png")


def test_arousal_and_valence_are_drawn_at_each_utterances_middle(demo_audio, lite_bundle, tmp_path):
    drive = replayed(0 * demo_audio[:80_000], Config(), lite_bundle, tmp_path / "drive.png").drive
    drive.add_event(EmotionEvent(1, 3, 3.2, True, "uncertain", 0.4, {"sad": 0.4}, "driver", 9, "whispered", -0.5, 0.25))
    arousal, valence = draw(drive).axes[5].collections
    assert (arousal.get_offsets().tolist(), valence.get_offsets().tolist()) == ([[2, -0.5]], [[2, 0.25]])
