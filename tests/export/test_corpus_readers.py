import numpy as np
import pytest
import soundfile

from drivetone import DrivetoneError
from drivetone_export.corpora.clip import Clip, assign_splits, read_audio
from drivetone_export.corpora.library import Library
from drivetone_export.corpora.manifest import read_manifest
from drivetone_export.corpora.published import LAYOUTS, read_published
from drivetone_export.recipe import Recipe

MANIFEST = "path,speaker,emotion,split,age\nwav/a.wav,s1,angry,train,31.5\nwav/b.wav,s2,,dev,\n"


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.fixture
def read(tmp_path):
    touch(tmp_path, "wav/a.wav", "wav/b.wav")

    def read(content):
        (tmp_path / "list.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_manifest(tmp_path / "list.csv")

    return read


@pytest.mark.parametrize(
    ("layout", "name", "expected"),
    [
        ("emodb", "wav/03a01Wa.wav", ("03", "angry", "m")),
        ("emodb", "wav/08b02Ac.wav", ("08", "fear", "f")),  # Angst
        ("emodb", "wav/16a04Fa.wav", ("16", "happy", "f")),  # Freude
        ("crema-d", "AudioWAV/1091_IEO_SAD_HI.wav", ("1091", "sad", "")),
        ("ravdess", "Actor_12/03-01-05-02-01-01-12.wav", ("12", "angry", "f")),
        ("banglaser", "Actor 07/03-01-05-02-01-01-07.wav", ("07", "neutral", "m")),
    ],
)
def test_published_names_are_decoded(tmp_path, layout, name, expected):
    touch(tmp_path, name, "README.txt")
    assert [(clip.speaker, clip.emotion, clip.sex) for clip in read_published(tmp_path, layout)] == [expected]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_published_names_agree_with_the_corporas_own_labels(shared_data, layout):
    folder = shared_data / "speech" / layout
    expected = {clip.path: clip.emotion for clip in read_manifest(folder / "manifest.csv")}
    assert {clip.path: clip.emotion for clip in read_published(folder, layout)} == expected


def test_copies_and_litter_are_left_out(tmp_path):
    name = "1001_DFA_ANG_XX"
    touch(tmp_path, f"AudioMP3/{name}.mp3", f"AudioWAV/{name}.wav", f"AudioWAV/._{name}.wav", f"Video/{name}.flv")
    assert [clip.path for clip in read_published(tmp_path, "crema-d")] == [tmp_path / f"AudioWAV/{name}.wav"]


def test_the_wrong_layout_is_named(tmp_path):
    touch(tmp_path, "Actor_01/03-01-08-01-01-01-01.wav")
    with pytest.raises(DrivetoneError, match="banglaser has no emotion '08'"):
        read_published(tmp_path, "banglaser")
    with pytest.raises(DrivetoneError, match="holds no emodb recordings; expected names like"):
        read_published(tmp_path, "emodb")


@pytest.mark.parametrize(("count", "held_out"), [(2, 0), (3, 1), (19, 1), (91, 9)])
def test_a_tenth_of_speakers_is_held_out_twice(count, held_out):
    splits = list(assign_splits(set(map(str, range(count)))).values())
    assert (splits.count("dev"), splits.count("test"), len(splits)) == (held_out, held_out, count)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(MANIFEST, id="plain"),
        pytest.param(MANIFEST.replace("\n", "\r\n").encode("utf-8-sig"), id="from Excel"),
        pytest.param(MANIFEST.replace(",", ";").replace("31.5", "31,5"), id="semicolons"),
        pytest.param(MANIFEST.replace(",", "\t"), id="tabs"),
        pytest.param(MANIFEST.replace(",", " , "), id="padded"),
        pytest.param(MANIFEST.replace("wav/", "wav\\"), id="backslashes"),
        pytest.param(MANIFEST.replace("path,speaker", "Path,SPEAKER").replace("angry", "Angry"), id="capitals"),
        pytest.param("Our recordings\n\n" + MANIFEST + ",,,,\n\n", id="a title and empty rows"),
    ],
)
def test_a_manifest_is_read_however_it_was_saved(read, tmp_path, content):
    assert read(content) == [
        Clip(tmp_path / "wav/a.wav", "s1", "train", "angry", age_years=31.5),
        Clip(tmp_path / "wav/b.wav", "s2", "dev"),
    ]


def test_an_accent_matches_however_it_is_composed(read, tmp_path):
    touch(tmp_path, "caf\u00e9.wav")
    assert read("path\ncafe\u0301.wav\n")[0].path.is_file()


def test_a_speaker_is_one_person_however_an_accent_is_composed(read):
    clips = read("path,speaker\nwav/a.wav,Ren\xe9\nwav/b.wav,Rene\u0301\n")
    assert [clip.speaker for clip in clips] == ["ren\xe9"] * 2


def test_votes_are_read(read):
    assert read("path,Votes Angry,votes_sad,votes_fear\nwav/a.wav,7,0,\n")[0].votes == {"angry": 7, "sad": 0}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no 'path' column"),
        ("file,emotion\nwav/a.wav,sad\n", "has no 'path' column"),
        ("path,emotion\n", "lists no recordings"),
        ("path,emotion,emotion\nwav/a.wav,sad,angry\n", "two 'emotion' columns"),
        (MANIFEST.replace("b.wav", "c.wav"), "line 3: no file"),
        (MANIFEST.replace("31.5", "old"), "line 2: age is 'old'"),
        (MANIFEST.replace("31.5", "31,5"), "line 2 has more cells than the header"),
        (MANIFEST.replace("dev", "validation"), "has split 'validation'"),
        (MANIFEST.replace("s2", "S1"), "speaker 's1' is in two splits"),
        ('path\ttext\nwav/a.wav\t"Stop, she said\nwav/b.wav\tGo\n', "quotation mark left open hides the rows"),
        (MANIFEST.replace("emotion", "Label"), "line 2: 'angry' is in the column 'label'; name that 'emotion'"),
        (MANIFEST.encode("utf-16"), "is not UTF-8"),
    ],
)
def test_a_faulty_manifest_is_refused_with_the_place(read, content, message):
    with pytest.raises(DrivetoneError, match=message):
        read(content)


@pytest.mark.parametrize("polarity", [1, -1])
def test_audio_becomes_mono_at_16_khz(tmp_path, polarity):
    tone = np.sin(2 * np.pi * 440 * np.arange(44_100) / 44_100)
    soundfile.write(tmp_path / "tone.flac", np.stack([0.6 * tone, 0.2 * polarity * tone], axis=1), 44_100)
    expected = 0.4 * np.sin(2 * np.pi * 440 * np.arange(16_000) / 16_000)
    np.testing.assert_allclose(read_audio(tmp_path / "tone.flac")[200:-200], expected[200:-200], atol=1e-3)


@pytest.mark.parametrize("audio", [np.zeros(16_000), np.ones(100), np.full(16_000, np.nan), None])
def test_useless_audio_is_refused(tmp_path, audio):
    path = tmp_path / "bad.wav"
    path.write_text("text") if audio is None else soundfile.write(path, audio, 16_000, "FLOAT")
    with pytest.raises(DrivetoneError, match=r"bad\.wav"):
        read_audio(path)


@pytest.fixture
def recipe(tmp_path):
    emotions = ("angry", "", "bored")
    rows = [(f"{speaker}-{emotion}.wav", str(speaker), emotion) for speaker in range(10) for emotion in emotions]
    touch(tmp_path, *(row[0] for row in rows))
    (tmp_path / "list.csv").write_text("\n".join(map(",".join, [("path", "speaker", "emotion"), *rows])))
    corpus = {"name": "ours", "path": "list.csv", "repeats": 2}
    return Recipe(corpora=[corpus], start_from="lite", stream={"epochs": 1, "learning_rate": 0.1})


def test_clips_whose_emotion_is_not_learnt_are_counted_aloud(recipe, tmp_path, caplog):
    Library(recipe, tmp_path, "train")
    assert caplog.text.rstrip().endswith("labels: 8 'bored'")


def test_speakers_never_cross_splits(recipe, tmp_path):
    speakers = [{c.speaker for c in Library(recipe, tmp_path, split).speech} for split in ("train", "dev", "test")]
    assert list(map(len, speakers)) == [8, 1, 1]
    assert len(set.union(*speakers)) == 10


def test_an_epoch_repeats_labelled_speech_and_calls_ordinary_speech_calm(recipe, tmp_path):
    library = Library(recipe, tmp_path, "train")
    assert sorted(map(library.label, library.epoch(np.random.default_rng(0)))) == ["angry"] * 16 + ["neutral"] * 16
