"""The speech network's drives, and a whole training run made tiny, on a corpus of buzzes."""

import numpy as np
import pytest
import soundfile

from drivetone.enhancement.model import speech_networks
from drivetone.inference.golden import check_networks
from drivetone_export.corpora.library import Library
from drivetone_export.models.enhancement import build, drives
from drivetone_export.recipe import Recipe, Schedule
from drivetone_export.scenes.cabin import simulate_cabin
from drivetone_export.scenes.scene import samples
from drivetone_export.training.run import Run

RECIPE = Recipe(
    corpora=[{"name": "buzz", "path": "list.csv"}],
    start_from="lite",
    stream={"epochs": 1, "learning_rate": 1},
    cabins=1,
)


@pytest.fixture
def data(tmp_path):
    for split, period in (("train", 20), ("dev", 14)):
        soundfile.write(tmp_path / f"{split}.wav", 0.3 * np.sign(np.sin(np.arange(samples(3)) / period)), 16_000)
    (tmp_path / "list.csv").write_text("path,speaker,split,emotion\ntrain.wav,a,train,\ndev.wav,b,dev,\n")
    return tmp_path


@pytest.mark.parametrize(("seed", "seat_known"), [(1, True), (0, False)])
def test_turns_fill_the_drive_and_only_a_known_seat_is_talked_over(data, seed, seat_known):
    rng = np.random.default_rng(0)
    maker = drives.Drives(Library(RECIPE, data, "train"), [simulate_cabin(rng)], rng)
    drive, talkers = maker.draw(np.random.default_rng(seed)), np.zeros(samples(drives.DRIVE_S))
    for turn in drive.turns:
        talkers[turn.start : turn.start + len(turn.voice)] += 1
    assert len(drive.audio) == len(talkers)
    assert np.diff(np.flatnonzero(np.r_[1, talkers, 1])).max() <= samples(2)
    assert (drive.driver_delay_us is not None) == (talkers.max() > 1) == seat_known


def test_a_run_writes_a_folder_that_gives_its_golden_output_on_both_runtimes(data, monkeypatch):
    monkeypatch.setattr(drives, "DRIVE_S", 8.192)
    monkeypatch.setattr(build, "SCHEDULE", Schedule(epochs=1, learning_rate=0.003, batch_size=1, muon=True))
    monkeypatch.setattr(build, "_DRIVES_PER_EPOCH", 1)
    build.build(Run(RECIPE, data, data / "run"), data / "out")
    folder = speech_networks(data / "out")
    for runtime in ("onnx", "tflite"):
        check_networks(folder, {"speech": folder.open("speech", runtime)})
    before_training = data / "run" / "speech-latest.onnx"
    assert folder.checked_file("speech.onnx").read_bytes() != before_training.read_bytes()
