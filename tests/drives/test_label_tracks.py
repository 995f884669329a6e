import os
from pathlib import Path

import pytest

from drivetone import AlertEvent, DrivetoneError, EmotionEvent
from drivetone.drives.folder import find_drives, read_drives
from drivetone.drives.labels import DRAFT_MARK, MAX_TRACK_BYTES, DraftError, Label, draft_track, read_track

TRUTH = [Label(1.5, 3.25, "angry"), Label(4, 1006.125, "other")]
TRACK = "1.500000\t3.250000\tangry\n4.000000\t1006.125000\tother\n"


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="drive.txt", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return saved


def emotion(start, label, final=True):
    return EmotionEvent(start, start + 1, start + 1.3, final, label, 0.5, {"angry": 0.5}, "driver", 10)


def test_a_draft_holds_the_final_events_and_counts_only_once_its_mark_is_gone(saved):
    draft = draft_track(
        [emotion(1, "sad", False), emotion(1, "angry"), AlertEvent("raised", "angry", 3), emotion(4, "uncertain")]
    )
    with pytest.raises(DraftError, match="model-labelled"):
        read_track(saved(draft))
    assert read_track(saved(draft.partition("\n")[2])) == [Label(1, 2, "angry"), Label(4, 5, "speech")]


@pytest.mark.parametrize("mark", [f"0,000000\t0,000000\t{DRAFT_MARK}\r\n", f'0;0;"{DRAFT_MARK.upper()}"\n'])
def test_the_mark_survives_audacity_and_spreadsheets(mark, saved):
    with pytest.raises(DraftError):
        read_track(saved(TRACK + mark))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        TRACK,
        TRACK.replace("\n", "\r\n"),
        TRACK.replace("\n", "\r"),
        TRACK.replace(".", ","),
        TRACK.replace("angry\n", "angry\n\\\t100.000000\t-1.000000\n"),  # a spectral selection
        "4\t1006.125\tOther \n\n\t\t\n1.5\t3.25\t ANGRY",
        "1,5;3,25;angry\n4;1006,125;other\n",
        '"1,5","3,25",angry\n4,"1006,125",other\n',
        "1.5,3.25,angry,shouts; then stops\n4,1.006125E+03,other,\n",
        '1.5,3.25,angry,"shouts,\n2 times"\n4,1006.125,other\n',
        "Drive of 3 May\n\nLabel;Start (s);End (s)\nangry;1.5;3.25\nother;4;1006.125\n",
        "1.5   3.25   angry\n4   1006.125   other\n",
        "\t1.5\t3.25\tangry\n\t4\t1006.125\tother\n",
    ],
)
def test_a_track_reads_the_same_however_it_was_saved(text, encoding, saved):
    assert read_track(saved(text, encoding=encoding), ["angry"]) == TRUTH


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRACK + "5\t6\tangyr\n", "line 3: the label is 'angyr'; use angry, speech or other"),
        (TRACK + "5\t6\n", "line 3: the label is ''"),
        (TRACK + "5\t5\tangry\n", "line 3: .* make it span the speech"),
        (TRACK + "1.005,5\t1.006,5\tangry\n", "line 3: the start is '1.005,5'"),
        (TRACK + "5\tinf\tangry\n", "line 3: the end is 'inf'"),
        ("l.5\t3\tangry\n" + TRACK, "line 1: the start is 'l.5'"),
        ("0:05\t0:06\tangry\n", "line 1: the start is '0:05'; give seconds"),
        (TRACK.replace("angry", 'angry\t"stop it'), "quotation mark left open hides the labels up to line 2"),
        ('1,2,angry,"stop\n3,4,other\n5,6,angry,it"\n', "quotation mark left open"),
        ("a shopping list\n", "has no line with a start"),
        ("\n" * (MAX_TRACK_BYTES + 1), "too long"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_fault_names_its_line_and_value(text, message, saved):
    with pytest.raises(DrivetoneError, match=message):
        read_track(saved(text), ["angry"])


@pytest.mark.parametrize("correction", ["1.5\t3.25", "1.4\t3", "0\t30", "2\t2.5"])
def test_two_emotions_on_the_same_speech_are_refused(correction, saved):
    with pytest.raises(DrivetoneError, match=r"lines (1 and 3|3 and 1): .* is both"):
        read_track(saved(f"{TRACK}{correction}\tsad\n"))


def test_neighbours_may_overlap_a_little_and_other_labels_wholly(saved):
    assert len(read_track(saved(TRACK + "3\t5\tsad\n1\t4\tspeech\n1\t2\tother\n1.5\t2\tangry\n"))) == 6


def test_a_folder_gives_its_corrected_drives_with_their_drivers(saved, tmp_path):
    geometry, draft = "microphones: {driver_delay_us: -80}\n", draft_track([])
    for name, config, track in [
        ("Ana/a.1", geometry, TRACK),
        ("Ana/b", geometry + "driver: 17\nbundle: tuned\nmqtt:\n", TRACK),
        ("Ana/draft", geometry, draft),
        ("c", geometry, draft),
        (".trash/d", geometry, TRACK),
    ]:
        saved("", f"{name}.FLAC"), saved(config, f"{name}.yaml"), saved(track, f"{name}.txt")
    saved(TRACK.replace("\t", ","), "c.csv")
    drives = list(read_drives(tmp_path))
    assert [(drive.name, drive.driver) for drive in drives] == [("Ana/a.1", "ana"), ("Ana/b", "17"), ("c", None)]
    assert all(drive.labels == TRUTH and drive.config.microphones.delay_us == -80 for drive in drives)
    assert drives[1].config.bundle == str(tmp_path / "Ana/tuned")

    saved("1\t2\tsad\n", "c.txt")
    with pytest.raises(DrivetoneError, match="differ; keep one"):
        find_drives(tmp_path)[-1].read()


def test_no_drive_is_passed_over_in_silence(saved, tmp_path, monkeypatch, caplog):
    (folder := tmp_path / "drives").mkdir()
    for name in ("drives/ana/a.aiff", "drives/ana/b.mp4", "drives/closed/c.flac", "disk/d.flac"):
        saved("", name), saved(TRACK, Path(name).with_suffix(".txt"))
    saved("", "drives/ana/dashcam.mp4")
    (folder / "bo").symlink_to(tmp_path / "disk")
    (folder / "again").symlink_to(folder / "ana")
    (tmp_path / "disk/back").symlink_to(folder)

    def scandir(path, real=os.scandir):  # root may read any folder
        if str(path).endswith("closed"):
            raise PermissionError(13, "Permission denied", str(path))
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    assert [files.name for files in find_drives(folder)] == ["ana/a", "ana/b", "bo/d"]
    assert "closed: Permission denied" in caplog.text


def test_a_track_whose_recording_is_not_found_is_named(saved, tmp_path, caplog):
    for name in ("camcorder.m2ts", "odd.rec", "unmounted.aup3"):
        saved("", name), saved(TRACK, Path(name).with_suffix(".txt")), saved("", Path(name).with_suffix(".yaml"))
    (tmp_path / "unmounted.flac").symlink_to(tmp_path / "disk/unmounted.flac")
    saved("notes", "readme.txt"), saved("", "car.yaml")
    assert [files.name for files in find_drives(tmp_path)] == ["camcorder"]
    assert [message.partition(" has no recording")[0] for message in caplog.messages] == [
        f"left out: {tmp_path / name}" for name in ("odd.txt", "unmounted.txt")
    ]


def test_a_drives_bundle_may_be_in_the_home_folder(saved, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    saved("", "a.flac"), saved("bundle: ~/pilot-1\n", "a.yaml")
    assert find_drives(tmp_path)[0].config().bundle == str(tmp_path / "home/pilot-1")


def test_a_drivers_code_is_the_same_in_a_key_and_in_a_folders_name(saved, tmp_path):
    for name, config in {"007/a": "", "b": "driver: 007\n"}.items():
        saved("", f"{name}.flac"), saved(config, f"{name}.yaml"), saved(TRACK, f"{name}.txt")
    assert [drive.driver for drive in read_drives(tmp_path)] == ["007", "007"]
