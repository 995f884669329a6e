"""Manifests from made-up trees in each publisher's layout, and the split lists against the data that was trained on."""

import csv
from pathlib import Path

import numpy as np
import pytest
import soundfile

from drivetone import DrivetoneError
from drivetone_export.cli import main
from drivetone_export.corpora.clip import read_audio
from drivetone_export.corpora.downloads import CORPORA, build_manifests
from drivetone_export.corpora.manifest import read_manifest
from drivetone_export.corpora.split_list import SPLIT_LISTS, read_split_list

VOTES = {"angry": 1, "disgust": 2, "fear": 3, "happy": 4, "neutral": 5, "sad": 6}

# For each corpus: a split list's line, the recording that it means, the other files, and what must be known of it.
TREES = {
    "crema-d": (
        "dev 1003 *_DFA_ANG_XX",
        "CREMA-D/AudioWAV/1003_DFA_ANG_XX.wav",
        {
            "CREMA-D/AudioMP3/1003_DFA_ANG_XX.mp3": "",
            "CREMA-D/VideoDemographics.csv": '"ActorID","Age","Sex"\r\n1003,44,"Female"\r\n',
            "CREMA-D/processedResults/tabulatedVotes.csv": '"","A","D","F","H","N","S","fileName"\n'
            '"100001",1,2,3,4,5,6,"1003_DFA_ANG_XX"\n"200001",9,0,0,0,0,0,"1003_DFA_ANG_XX"\n',
        },
        {
            "speaker": "1003",
            "sex": "f",
            "emotion": "angry",
            "age_years": 44,
            "votes": VOTES,
            "text": "Don't forget a jacket",
        },
    ),
    "emodb": ("dev 03 *a01Fa", "wav/03a01Fa.wav", {"wav/03a01Wa.wav": ""}, {"sex": "m", "emotion": "happy"}),
    "banglaser": ("dev 02 03-01-03-01-01-01-*", "Actor 02/03-01-03-01-01-01-02.wav", {}, {"emotion": "angry"}),
    "ravdess": (
        "dev 02 fold=5 03-01-03-01-02-01-*",
        "Actor_02/03-01-03-01-02-01-02.wav",
        {},
        {"sex": "f", "emotion": "happy", "fold": "5", "text": "Dogs are sitting by the door"},
    ),
    "nemo": (
        "dev AB0 *_sadness_7",
        "nEMO/samples/AB0_sadness_7.wav",
        {
            "nEMO/data.tsv": "file_id\temotion\traw_text\tnormalized_text\tspeaker_id\tgender\tage\n"
            'AB0_sadness_7.wav\tsadness\t"Żółw", tak.\tżółw tak\t        AB0\tfemale\t27\n'
        },
        {"speaker": "ab0", "sex": "f", "emotion": "sad", "text": '"Żółw", tak.'},
    ),
    "an4": (
        "dev mabc an1-*-b",
        "an4/wav/an4_clstk/mabc/an1-mabc-b.sph",
        {
            "an4/etc/an4_train.transcription": "<s> A B TEN </s> (an1-mabc-b)\n",
            "an4/etc/an4_test.transcription": "GO (an2-fabc-b)\n",
        },
        {"sex": "m", "emotion": "", "text": "a b ten"},
    ),
    "speechocean": (
        "dev 0024 000240010",
        "WAVE/SPEAKER0024/000240010.WAV",
        {
            "train/text": "000010011\tONE\n",
            "test/text": "000240010\tIT'S TWO\n",
            "test/utt2spk": "000240010 0024\n",
            "test/spk2gender": "0024\tf\n",
        },
        {"speaker": "0024", "sex": "f", "text": "it's two"},
    ),
    "librispeech": (
        "dev 19 *-198-0000",
        "LibriSpeech/train-clean-100/19/198/19-198-0000.flac",
        {"LibriSpeech/SPEAKERS.TXT": "; A comment\n;ID |SEX| SUBSET\n19   | F | train-clean-100 | 25.19 | |X|Y\n"},
        {"speaker": "19", "sex": "f"},
    ),
    "emogator": ("dev 000002 *-22-1", "data/mp3/000002-22-1.mp3", {}, {"emotion": "relief"}),
    "digits": ("dev theo 7_*_0", "recordings/7_theo_0.wav", {}, {"text": "seven"}),
    "commands": ("dev - 00e0-a01d", "data/speech/clean/00e0-a01d.wav", {}, {"speaker": ""}),
    "korean": ("dev pma *00001", "Dataset/pma/wav/pma00001.wav", {}, {"sex": "m"}),
    "web": ("dev audio-01 testset-*", "testset/testset-audio-01.wav", {}, {"speaker": "audio-01"}),
    "sounds": (
        "dev - kind=music Lets_Go",
        "data/audio/Let's_Go.ogg",
        {"data/audio/Let's_Go.hq.ogg": ""},
        {"kind": "music"},
    ),
}


@pytest.fixture
def build(tmp_path):
    def build(corpus, listed, files):
        for name, content in files.items():
            path = tmp_path / "downloads" / corpus / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, "utf-8") if isinstance(content, str) else soundfile.write(path, content, 16_000)
        (tmp_path / f"{corpus}.txt").write_text(listed)
        build_manifests(tmp_path / "downloads", tmp_path / "data", tmp_path)
        return read_manifest(tmp_path / "data" / CORPORA[corpus][0] / "manifest.csv")

    return build


@pytest.mark.parametrize("corpus", TREES)
def test_a_download_becomes_a_manifest(build, tmp_path, corpus):
    listed, recording, files, expected = TREES[corpus]
    [clip] = build(corpus, listed, files | {recording: ""})
    assert clip.path.samefile(tmp_path / "downloads" / corpus / recording)
    assert {name: getattr(clip, name) for name in ("split", *expected)} == {"split": "dev"} | expected


def test_meetings_are_cut_into_turns(build):
    ramp = np.linspace(0, 0.9, 64_000)
    turns = "SPEAKER trñ00 1 1.750 1.500 <NA> <NA> MÉO069 <NA> <NA>\nSPEAKER trñ00 1 0.1 1 <NA> <NA> FEE001 <NA> <NA>"
    files = {"tests/data/trñ00.wav": ramp, "tests/data/debug.train.rttm": turns}
    [clip] = build("meetings", "test MEO069 trn00_2_*", files)
    assert (clip.speaker, clip.sex) == ("meo069", "m")
    np.testing.assert_allclose(read_audio(clip.path), ramp[28_000:52_000], atol=1e-4)


@pytest.mark.parametrize(
    ("spoilt", "message"),
    [
        ({}, "has no recording named 1003_DFA_ANG_XX"),
        ({"CREMA-D/VideoDemographics.csv": "ActorID,Age,Sex\n"}, "are not as published .*1003"),
    ],
)
def test_an_incomplete_download_writes_nothing(build, tmp_path, spoilt, message):
    listed, _, files, _ = TREES["crema-d"]
    with pytest.raises(DrivetoneError, match=message):
        build("crema-d", listed, {name: text for name, text in files.items() if text} | spoilt)
    assert not (tmp_path / "data").exists()


def test_prepare_builds_a_manifest_and_checks_its_recordings(tmp_path, capsys):
    (folder := tmp_path / "downloads" / "web").mkdir(parents=True)
    for name in read_split_list(SPLIT_LISTS / "web.txt"):
        soundfile.write(folder / f"{name}.wav", np.full(32_000, 0.1), 16_000)
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(
        "start_from: default\nstream: {epochs: 1, learning_rate: 0.001}\n"
        "corpora: [{name: web, path: talk/web/manifest.csv}]"
    )
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["prepare", str(recipe), "--downloads", str(folder.parent), "--data", str(tmp_path / "data")])
    assert capsys.readouterr().out == "web test: 30 clips, 1.0 min, 30 speakers; unlabelled 30\n"


def test_a_folder_with_no_corpus_is_told_the_names(tmp_path):
    with pytest.raises(DrivetoneError, match="folder named an4, banglaser"):
        build_manifests(tmp_path, tmp_path)


def test_a_manifest_is_never_overwritten(build):
    files = {"wav/03a01Fa.wav": ""}
    assert build("emodb", "dev 03 *a01Fa", files) == build("emodb", "test 03 *a01Fa", files)


@pytest.mark.parametrize("corpus", CORPORA)
def test_no_speaker_is_listed_in_two_splits(corpus):
    rows = read_split_list(SPLIT_LISTS / f"{corpus}.txt").values()
    pairs = {(row["speaker"], row["split"]) for row in rows if row["speaker"]}
    assert rows and len(pairs) == len(dict(pairs))


@pytest.mark.parametrize(("corpus", "count"), [("an4", 948 + 130), ("emodb", 535), ("ravdess", 1440), ("web", 30)])
def test_a_corpus_that_is_used_whole_lists_its_published_number_of_clips(corpus, count):
    assert len(read_split_list(SPLIT_LISTS / f"{corpus}.txt")) == count


def manifest_rows(folder):
    with (folder / "manifest.csv").open(encoding="utf-8") as file:
        return {Path(row["path"]).stem: row for row in csv.DictReader(file)}


@pytest.mark.parametrize("corpus", sorted(set(CORPORA) - {"sounds"}))
def test_the_lists_give_the_clips_and_splits_that_were_trained_on(shared_data, corpus):
    listed = read_split_list(SPLIT_LISTS / f"{corpus}.txt")
    used = manifest_rows(shared_data / CORPORA[corpus][0])
    expected = {
        name: {key: row[key] for key in ("speaker", "split", "fold") if key in row} for name, row in used.items()
    }
    assert {name.removeprefix("testset-"): row for name, row in listed.items()} == expected


@pytest.mark.parametrize("corpus", ["banglaser", "digits", "emodb", "emogator", "korean", "ravdess"])
def test_names_give_the_labels_that_were_trained_on(shared_data, corpus):
    place, reader = CORPORA[corpus]
    used = manifest_rows(shared_data / place)
    for row, columns in zip(used.values(), reader(None, list(used)), strict=True):
        assert columns.items() <= row.items()


def test_the_list_gives_the_sounds_that_were_trained_on(shared_data):
    def key(name, row):
        """Sound events by their ESC-10 names, which lack the class number; music only by its split."""
        return row["kind"], row["split"], [] if row["kind"] == "music" else name.split("-")[:3]

    used = [key(*item) for item in manifest_rows(shared_data / "noise").items() if item[1]["licence"] != "unknown"]
    assert sorted(key(*item) for item in read_split_list(SPLIT_LISTS / "sounds.txt").items()) == sorted(used)
