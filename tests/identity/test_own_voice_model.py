"""`drivetone-export voice` and `identity.model`. A tiny network stands in for a pretrained speaker model."""

import shutil

import kaldi_native_fbank
import numpy as np
import onnx
import onnx.parser
import pytest
import yaml

from drivetone import demo
from drivetone.dsp import HOP_SAMPLES
from drivetone.errors import DrivetoneError
from drivetone.features.fbank import fbank
from drivetone.identity.card import SPEAKER_NAME, read_card
from drivetone.identity.embedder import Embedder
from drivetone.inference.onnx import OnnxNetwork
from drivetone_export.cli import main
from drivetone_export.corpora.clip import Clip
from drivetone_export.corpora.manifest import read_manifest
from drivetone_export.models.voice.folder import build_folder
from drivetone_export.models.voice.hearing import close_recording, heard
from drivetone_export.models.voice.sessions import SpokenUtterance
from drivetone_export.models.voice.speaker_model import Whitening, opened

SPREAD_OF_EACH_BAND = "(float[N, T, 80] x) => (float[N, 80] y) { y = ReduceL2 <axes = [1], keepdims = 0> (x) }"


def saved(graph, path):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 13]> speaker {graph}'), path)
    return path


@pytest.fixture(scope="module")
def folder(shared_data, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("voice")
    clips = [clip for clip in read_manifest(shared_data / "speech/crema-d/manifest.csv") if clip.split == "dev"]
    for actor in {clip.speaker for clip in clips}:
        for calm in (True, False):
            for clip in [c for c in clips if c.speaker == actor and (c.emotion == "neutral") == calm][:6]:
                (scratch / clip.path.name).symlink_to(clip.path)
    rows = [f"{c.path.name},{c.speaker},{c.emotion},train" for c in clips if (scratch / c.path.name).exists()]
    (scratch / "manifest.csv").write_text("\n".join(["path,speaker,emotion,split", *rows]))
    model = saved(SPREAD_OF_EACH_BAND, scratch / "spread.onnx")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="0"):
        patch.setattr("drivetone_export.models.voice.folder._CARS", 2)
        patch.setattr("drivetone_export.models.voice.calibration._DRAW_COUNT", 60)
        main(["voice", str(scratch / "manifest.csv"), "--speaker-model", str(model), "--out", str(scratch / "out")])
    return scratch / "out"


@pytest.fixture(scope="module")
def utterance(demo_audio, lite_bundle):
    return heard(close_recording([demo_audio[24_000:56_000, 0]]), lite_bundle)[0][0]


@pytest.mark.parametrize("gain", [1e-3, 1, 3000])
def test_the_filter_bank_is_kaldis_at_any_gain(demo_audio, gain):
    audio, options = demo_audio[24_000:56_000, 0], kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
    kaldi = kaldi_native_fbank.OnlineFbank(options)
    kaldi.accept_waveform(16_000, (32768 * audio).tolist())
    frames = np.stack([kaldi.get_frame(n) for n in range(kaldi.num_frames_ready)])
    np.testing.assert_allclose(fbank(gain * audio), frames - frames.mean(axis=0), atol=5e-3)


def test_the_beam_of_identical_channels_is_their_speech(utterance):
    start, stop = utterance.spoken_hops.start * HOP_SAMPLES, utterance.spoken_hops.stop * HOP_SAMPLES
    np.testing.assert_allclose(utterance.beam(), utterance.audio[start:stop, 0], atol=1e-4)


def test_whitening_quiets_what_a_mood_changes_and_the_written_model_does_the_same(tmp_path):
    rng, numbers = np.random.default_rng(0), np.arange(600)
    rows = (5 + rng.normal(size=(20, 80))[numbers % 20] + rng.normal(0, 0.3, (600, 80))).astype(np.float32)
    rows[:, 0] += 20 * (numbers // 300)
    clips = [Clip(tmp_path, str(n % 20), emotion=("sad", "angry")[n // 300]) for n in numbers]
    speech = [SpokenUtterance(row, 2, clip, 0) for row, clip in zip(rows, clips, strict=True)]
    whitening = Whitening.fitted(rows, speech)
    sad, angry = np.split(whitening(rows), 2)
    assert np.array_equal((angry[:20] @ sad[:20].T).argmax(axis=1), np.arange(20))
    assert np.linalg.norm(whitening.matrix, axis=1).argmin() == 0
    foreign = rows + np.where(np.arange(80) % 2, 3, -3).astype(np.float32)
    assert (whitening(foreign) @ whitening.outward).min() > (whitening(rows) @ whitening.outward).mean()

    whitening.append_to(saved(SPREAD_OF_EACH_BAND, tmp_path / "in.onnx"), tmp_path / "out.onnx")
    frames = rng.standard_normal((1, 50, 80), np.float32)
    (result,) = OnnxNetwork(tmp_path / "out.onnx")(frames)
    np.testing.assert_allclose(result, whitening(np.linalg.norm(frames, axis=1)), atol=1e-5)


@pytest.mark.parametrize(
    "graph",
    [
        SPREAD_OF_EACH_BAND.replace("N, T, 80", "N, 80, T"),
        SPREAD_OF_EACH_BAND.replace("N, T, 80", "N, 200, 80"),
        "(float[N, T, 80] x) => (float[N, T, 80] y) { y = Relu(x) }",
        "(float[N, T, 80] x, float[1] length) => (float[1] y) { y = Relu(length) }",
        None,
    ],
)
def test_a_model_of_another_kind_is_refused(graph, tmp_path):
    path = saved(graph, tmp_path / "model.onnx") if graph else demo.CONFIG
    with pytest.raises(DrivetoneError, match="give an ONNX model that turns filter-bank frames"):
        opened(path)


def test_a_corpus_of_too_few_speakers_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(DrivetoneError, match="0 speakers outside the test split"):
        build_folder([], None, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_model_that_voiceprints_may_hang_on_is_never_overwritten(folder):
    with pytest.raises(DrivetoneError, match="already holds"):
        build_folder([], None, folder)


def test_both_networks_are_heard(folder, utterance):
    own, both = Embedder()(utterance)[:-1], Embedder(folder)(utterance)[:-1]
    assert len(both) == len(own) + 80
    np.testing.assert_allclose(both[: len(own)] * np.hypot(1, 1.25), own, atol=1e-5)
    assert read_card(folder).model_id != read_card().model_id


def test_drivers_are_named_only_by_the_model_that_enrolled_them(folder, tmp_path, run_drivetone):
    model = shutil.copytree(folder, tmp_path / "model")

    def run(identity, *arguments):
        settings = {"bundle": "lite", "state_dir": "state", "identity": identity}
        (tmp_path / "car.yaml").write_text(yaml.safe_dump(yaml.safe_load(demo.CONFIG.read_text()) | settings))
        return run_drivetone(*arguments, "--config", tmp_path / "car.yaml")

    assert run({"model": "model"}, "drivers", "enroll", "Ana", demo.AUDIO).returncode == 0
    events = run({"model": "model"}, "replay", demo.AUDIO).events
    assert [event["name"] for event in events if event["type"] == "identity"] == ["Ana"]
    assert "Ana was enrolled with another voice model" in run({}, "drivers", "list").stderr
    assert "identity.model: cannot read" in run({"model": "absent"}, "drivers", "list").stderr
    (model / SPEAKER_NAME).write_bytes(b"cut short")
    assert "speaker.onnx does not match its checksum" in run({"model": "model"}, "replay", demo.AUDIO).stderr
