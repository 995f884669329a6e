"""Whose speech enters a voiceprint."""

import numpy as np

from drivetone.setup.enrolment import enrolled
from drivetone.setup.sample import Sample


def test_it_warns_when_a_fault_lets_any_seat_count(demo_turns, demo_config, lite_bundle):
    def warnings(audio):
        return enrolled("Ana", [Sample("test", audio, 16000)], demo_config, lite_bundle).warnings

    passenger = np.tile(demo_turns("passenger", 2), (2, 1))
    (warning,) = warnings(np.c_[passenger[:, 0], np.roll(passenger[:, 1], 160)])
    assert "every voice" in warning and "channel 1 comes 10 ms after" in warning
    assert warnings(passenger[:, :1]) == warnings(demo_turns("driver", 3)) == []
