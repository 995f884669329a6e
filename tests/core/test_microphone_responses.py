"""Hands-free microphones cut the bass and lift the treble, which must not cost the driver's speech."""

import numpy as np
import pytest
from scipy import signal

from drivetone import Pipeline, demo

KNOWN_LIMIT = pytest.mark.xfail(strict=True, reason="a known limit: the mask was not trained for so thin a sound")


@pytest.mark.parametrize("emphasis", [0, pytest.param(0.9, marks=KNOWN_LIMIT)])
@pytest.mark.parametrize(("order", "corners_hz", "kind"), [(2, 300, "highpass"), (8, (300, 3400), "bandpass")])
def test_the_driver_is_heard_whole_and_nobody_else(
    demo_audio, demo_config, lite_bundle, order, corners_hz, kind, emphasis
):
    cut = signal.sosfilt(signal.butter(order, corners_hz, kind, fs=16_000, output="sos"), demo_audio, axis=0)
    recorded = (signal.lfilter([1, -emphasis], 1, cut, axis=0) * 2**15).astype(np.int16)
    events = Pipeline(demo_config, bundle=lite_bundle).process(recorded)
    heard = [edge for event in events if event.type == "emotion" and event.final for edge in (event.start, event.end)]
    spoken = [edge for turn in demo.read_script() if turn.who == "driver" for edge in (turn.start, turn.end)]
    assert heard == pytest.approx(spoken, abs=0.4)
    assert [event for event in events if event.type == "health"] == []


def test_the_pauses_show_how_much_rumble_the_microphones_cut(demo_audio, demo_config, lite_bundle):
    def rumble_db(audio):
        heard = []
        Pipeline(demo_config, bundle=lite_bundle, on_utterance=heard.append).process(audio[: 7 * 16_000])
        return np.mean([utterance.rumble_db for utterance in heard])

    sections = signal.butter(1, 1000, "highpass", fs=16_000, output="sos")
    bass, treble = np.abs(signal.freqz_sos(sections, [140, 2500], fs=16_000)[1])
    lost_db = rumble_db(demo_audio) - rumble_db(signal.sosfilt(sections, demo_audio, axis=0))
    assert lost_db == pytest.approx(20 * np.log10(treble / bass), abs=2)
