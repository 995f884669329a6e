import numpy as np
import pytest
import soundfile

from drivetone import demo


@pytest.fixture(scope="session")
def demo_turns(demo_audio):
    """The first `count` calm turns of the driver or the passenger in the demo's drive, with the noise around them."""

    def cut(who, count):
        turns = [turn for turn in demo.read_script() if (turn.who, turn.manner) == (who, "calm")][:count]
        return np.concatenate([demo_audio[int(16000 * (t.start - 0.5)) : int(16000 * (t.end + 0.3))] for t in turns])

    return cut


@pytest.fixture(scope="session")
def driver_recording(demo_turns, tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "driver.wav"
    soundfile.write(path, demo_turns("driver", 3), 16000)
    return path
