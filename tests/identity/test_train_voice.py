"""`drivetone-export train-voice`, whole, on a few actors and with every count made tiny."""

import shutil

import pytest
import yaml

from drivetone import demo
from drivetone.config import load_config
from drivetone.identity.card import CARD_NAME, NETWORK_NAME, VOICE_FOLDER, read_card
from drivetone.identity.embedder import Embedder
from drivetone.identity.roster import Roster
from drivetone.pipeline import Pipeline
from drivetone.setup.enrolment import enrolled
from drivetone.setup.sample import Sample
from drivetone_export.cli import main
from drivetone_export.corpora.manifest import read_manifest
from drivetone_export.models.voice import build, calibration, material, plda, training
from drivetone_export.models.voice.folder import write_card
from drivetone_export.recipe import Schedule


@pytest.fixture
def train_voice(shared_data, tmp_path, monkeypatch):
    """Three actors of each sex set the thresholds, and three more are learnt."""
    clips = [clip for clip in read_manifest(shared_data / "speech/crema-d/manifest.csv") if clip.split == "train"]
    rows = ["path,speaker,sex,emotion,split"]
    for sex in "fm":
        for number, actor in enumerate(sorted({clip.speaker for clip in clips if clip.sex == sex})[:6]):
            counts = {"neutral": 10, "angry": 4} if number < 3 else {"neutral": 3, "angry": 1}
            for emotion, count in counts.items():
                own = [clip for clip in clips if (clip.speaker, clip.emotion) == (actor, emotion)][:count]
                rows += [f"{clip.path},{actor},{sex},{emotion},{'dev' if number < 3 else 'train'}" for clip in own]
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    for module, values in {
        build: {"SCHEDULE": Schedule(epochs=1, batch_size=8, muon=True), "_ACTED_CARS": 1},
        training: {"_CROPS_PER_EPOCH": 16},
        material: {"_HELD_OUT_PER_SEX": 3, "_CABINS_PER_CLIP": 1},
        plda: {"_CARS": 1},
        calibration: {"_DRAW_COUNT": 4},
    }.items():
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)

    def run(*flags, corpus="crema-d"):
        recipe = {"labels": ["neutral", "angry"], "start_from": "lite", "stream": {"epochs": 0}, "cabins": 1}
        recipe["corpora"] = [{"name": corpus, "path": "manifest.csv"}]
        (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe))
        folders = ["--data", tmp_path, "--run", tmp_path / "run", "--out", tmp_path / "out"]
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, ["train-voice", tmp_path / "recipe.yaml", *folders, *flags])))
        return ended.value.code

    return run


def test_a_new_model_tells_drivers_apart_and_is_the_same_when_it_is_scored_again(
    train_voice, tmp_path, lite_bundle, demo_audio
):
    out = shutil.copytree(VOICE_FOLDER, tmp_path / "out")
    assert train_voice() == 0
    new = read_card(out)
    assert new.model_id != read_card().model_id
    Embedder(out, "tflite").check_golden()

    write_card(new.model_copy(update={"plda_sha256": None, "thresholds": read_card().thresholds}), out)
    assert train_voice("--keep-network") == 0
    assert read_card(out) == new

    # So small a model can be asked only which voiceprint is nearer. Ben is the same speech, slowed to a deeper voice.
    (tmp_path / "car.yaml").write_text("identity: {model: out, leniency: 0.3}\n" + demo.CONFIG.read_text())
    config, audio = load_config(tmp_path / "car.yaml"), demo_audio[: 17 * 16_000]
    ana, *_ = enrolled("Ana", [Sample("demo", audio, 16_000)], config, lite_bundle)
    ben, *_ = enrolled("Ben", [Sample("deeper", audio[:, :1], 12_000)], config, lite_bundle)
    events = Pipeline(config, 16_000, lite_bundle, roster=Roster(config, [ben, ana])).process(audio)
    assert [event.name for event in events if hasattr(event, "name")][-1:] == ["Ana"]


def test_a_recipe_without_the_actors_is_refused_at_once(train_voice, capsys):
    assert train_voice(corpus="own") == 1
    assert "needs a corpus named 'crema-d'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"), [({"speaker_sha256": "0"}, "pretrained speaker model"), ({"sha256": "0"}, NETWORK_NAME)]
)
def test_a_model_is_not_scored_again_if_that_would_lose_its_voiceprints(train_voice, tmp_path, capsys, change, message):
    out = shutil.copytree(VOICE_FOLDER, tmp_path / "out")
    write_card(read_card().model_copy(update=change), out)
    before = (out / CARD_NAME).read_bytes()
    assert train_voice("--keep-network") == 1
    assert message in capsys.readouterr().err
    assert (out / CARD_NAME).read_bytes() == before
