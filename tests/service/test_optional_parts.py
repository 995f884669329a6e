"""No optional part takes the alerts down, or makes the audio loop wait for a disk."""

import json
import shutil
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
from service_parts import Rig, feed

from drivetone import Config, DrivetoneError
from drivetone.current_state import CurrentState
from drivetone.daemon.messages import Command, Wake
from drivetone.daemon.status import status
from drivetone.enhancement import model
from drivetone.enhancement.cleaner import SpeechCleaner
from drivetone.identity.embedder import Embedder
from drivetone.setup.enrolment import enrolled
from drivetone.setup.sample import Sample
from drivetone.store.voiceprints import Voiceprints


@pytest.fixture(scope="module")
def driver(speech, demo_config):
    config = demo_config.model_copy(update={"bundle": "lite"})
    return enrolled("Zoë", [Sample("", np.tile(speech, (2, 1)), 16_000)], config)[0]


@pytest.fixture
def config(settings, short_folder):
    return Config(**settings, speech_out={"fifo": short_folder / "speech"})


def state_of(rig):
    state = CurrentState()
    for event in rig.published:
        state.apply(event)
    state.faults.pop("cpu", None)  # nothing here is warmed up
    return status(state, "run")


@pytest.mark.parametrize(
    ("owner", "method", "reason"),
    [(SpeechCleaner, "process", "cleaner_failed"), (Embedder, "__call__", "identity_failed")],
)
def test_a_network_that_fails_in_mid_drive_is_reported_once(config, driver, speech, monkeypatch, owner, method, reason):
    Voiceprints(config).enrol(driver)
    rig = Rig(config)
    monkeypatch.setattr(owner, method, lambda *_: 1 / 0)
    rig.run(rig.play(speech))
    assert rig.find(state="raised") and len(rig.find(reason=reason)) == 1
    assert state_of(rig)["faults"] == [reason]


def test_a_damaged_speech_network_is_refused_and_costs_only_the_speech(config, speech, tmp_path, monkeypatch):
    monkeypatch.setattr(model, "SPEECH_FOLDER", shutil.copytree(model.SPEECH_FOLDER, tmp_path / "speech"))
    with (tmp_path / "speech/speech.onnx").open("r+b") as file:
        file.seek(500_000)
        file.write(bytes(4096))  # among the weights, where it would still load
    with pytest.raises(DrivetoneError, match="checksum"):
        SpeechCleaner(0)
    rig = Rig(config)
    rig.run(rig.play(speech))
    assert rig.find(state="raised") and "checksum" in rig.find(reason="cleaner_failed")[0]["detail"]


def test_parts_that_cannot_start_leave_the_alerts(start, pcm, tmp_path):
    daemon = start(transcripts={"folder": str(tmp_path)}, speech_out={"fifo": str(tmp_path / "no folder/speech")})
    feed(daemon, pcm)
    daemon.wait_for(state="raised")
    assert daemon.stop() == 0
    assert [event["reason"] for event in daemon.find(status="degraded")] == ["speech_out_failed", "transcripts_failed"]


def test_a_voiceprint_with_a_number_missing_leaves_the_alerts(config, driver, speech):
    Voiceprints(config).enrol(replace(driver, voiceprint=driver.voiceprint[1:]))
    rig = Rig(config)
    rig.run(rig.play(speech))
    assert rig.find(state="raised") and state_of(rig)["faults"] == ["voiceprint_unusable"]


def test_the_status_keeps_the_name_when_a_voiceprint_fault_clears(config, driver, speech):
    store = Voiceprints(config)
    store.enrol(driver)
    (store.folder / "other.json").write_text(json.dumps({"format_version": 1}))
    rig = Rig(config)

    def script():
        yield from rig.play(speech)
        assert state_of(rig).items() >= {"driver": "Zoë", "faults": ["voiceprint_unusable"]}.items()
        (store.folder / "other.json").unlink()
        yield Wake.TICK
        yield from rig.until(reason="voiceprints_usable")

    rig.run(script())
    assert (state_of(rig)["driver"], state_of(rig)["faults"]) == ("Zoë", [])


@pytest.mark.parametrize("change", ["reload", "enrolment"])
def test_a_saved_baseline_loses_no_utterance_to_a_change(settings, driver, speech, change):
    config = Config(**settings | {"bundle": "lite"})
    store = Voiceprints(config)
    store.enrol(driver)
    rig = Rig(config)

    def script():
        for _ in range(2):  # the first tick saves, and the second is too soon to
            yield from rig.play(speech)
            yield Wake.TICK
        if change == "reload":
            rig.loop.adopt(rig.loadout, None)
        else:
            store.enrol(replace(driver, name="Ann", voiceprint=np.r_[-driver.voiceprint[:-1], driver.voiceprint[-1]]))
            while not rig.find(metrics={"drivers": 2}):
                yield Wake.TICK
                yield rig.posted.get(timeout=60)
        yield from rig.play(speech)

    rig.run(script())
    assert [saved.utterances for saved in store.load()[0][-1].references.values()] == [6]


def test_a_forgotten_driver_leaves_no_fault_about_their_baseline(settings, driver, speech, monkeypatch):
    config = Config(**settings | {"bundle": "lite"})
    Voiceprints(config).enrol(driver)
    monkeypatch.setattr(Voiceprints, "keep_reference", lambda *_: 1 / 0)
    rig = Rig(config)

    def script():
        yield from rig.play(speech)
        yield Wake.TICK
        yield from rig.until(reason="baseline_unsaved")
        Voiceprints(config).forget(None)
        yield Wake.TICK
        yield from rig.until(metrics={"drivers": 0})

    rig.run(script())
    assert state_of(rig)["faults"] == []


def test_the_loop_opens_no_file_for_an_enrolment_or_a_pause(config, driver, speech):
    rig, opened, watched = Rig(config), [], []

    def audit(name, arguments):
        if watched and name in ("open", "import", "os.listdir") and threading.get_ident() in watched:
            opened.append(arguments[0])

    def script():
        yield from rig.play(speech)  # this process has not been warmed up
        Voiceprints(config).enrol(driver)
        watched.append(threading.get_ident())
        yield Wake.TICK
        yield from rig.until(reason="drivers_loaded")
        yield from rig.play(speech)
        yield Wake.TICK
        yield Command("pause")

    sys.addaudithook(audit)
    try:
        rig.run(script())
    finally:
        watched.clear()  # a hook cannot be removed
    assert rig.find(name="Zoë") and (config.state_dir / "pause.json").exists()
    assert [path for path in opened if str(path) != str(config.speech_out.fifo)] == []
