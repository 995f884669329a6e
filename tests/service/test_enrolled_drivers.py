"""`drivetone drivers`, with a real daemon. The demo's two voices are synthetic."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import yaml
from service_parts import feed
from virtual_microphone import wait_until

from drivetone import Config, EmotionEvent, IdentityEvent, Pipeline, Roster, demo
from drivetone.emotion.reference import SavedReference
from drivetone.identity.card import NETWORK_NAME, VOICE_FOLDER
from drivetone.identity.driver import Driver
from drivetone.setup.enrolment import enrolled
from drivetone.setup.sample import Sample
from drivetone.store.voiceprints import Voiceprints


@pytest.fixture(scope="module")
def voices(demo_audio):
    """Each one's calm speech, in mono."""

    def voice(who):
        turns = [turn for turn in demo.read_script() if (turn.who, turn.manner) == (who, "calm")]
        return np.concatenate(
            [demo_audio[int(16_000 * (t.start - 0.5)) : int(16_000 * (t.end + 0.4)), 0] for t in turns]
        )

    return {"driver": voice("driver"), "passenger": np.tile(voice("passenger"), 2)}


@pytest.fixture(scope="module")
def people(voices):
    return {who: enrolled(who, [Sample("", audio[:, None], 16_000)], Config())[0] for who, audio in voices.items()}


@pytest.fixture
def command(settings, tmp_path, run_drivetone):
    settings["bundle"] = "lite"
    (tmp_path / "car.yaml").write_text(yaml.safe_dump(settings))
    return lambda *arguments: run_drivetone(*arguments, "--config", tmp_path / "car.yaml")


def names(events):
    return [event.name for event in events if isinstance(event, IdentityEvent)]


def test_from_enrolment_to_forgetting(command, voices, demo_audio, tmp_path, start, broker):
    soundfile.write(tmp_path / "short.wav", voices["driver"][:48_000], 16_000)
    refused = command("drivers", "enroll", "Zoë", tmp_path / "short.wav")
    assert refused.returncode == 1 and "give about 10 s" in refused.stderr
    soundfile.write(tmp_path / "calm.flac", voices["driver"], 16_000)
    assert command("drivers", "enroll", "Zoë", tmp_path / "calm.flac").returncode == 0
    assert command("drivers", "list").stdout == "Zoë\n"
    (path,) = (tmp_path / "state/drivers").iterdir()
    assert [e["name"] for e in command("replay", demo.AUDIO).events if e["type"] == "identity"] == ["Zoë"]
    assert json.loads(path.read_bytes())["habits"] == {}

    subscriber, daemon = broker.start().subscribe(), start(mqtt=broker.settings)
    pcm = np.round(demo_audio[: 13 * 16_000] * 32767).astype("<i2").tobytes()
    feed(daemon, pcm)
    assert daemon.wait_for(type="identity")["attribution"] == "driver"
    subscriber.wait_for_status(driver="Zoë")
    wait_until(lambda: json.loads(path.read_bytes())["habits"])

    assert command("drivers", "forget", "zoë").returncode == 0
    assert daemon.wait_for(2, reason="drivers_loaded")["metrics"] == {"drivers": 0}
    feed(daemon, pcm)
    daemon.process.stdin.close()
    assert daemon.wait() == 0
    assert len(daemon.find(type="identity")) == 1 and "Zoë" not in daemon.log
    assert "driver" not in subscriber.wait_for_status(state="offline")
    assert list(path.parent.iterdir()) == []


def test_a_damaged_voice_model_costs_the_names_and_not_the_alerts(people, settings, start, pcm, tmp_path):
    Voiceprints(Config(**settings)).enrol(people["driver"])
    model = shutil.copytree(VOICE_FOLDER, tmp_path / "model")
    (model / NETWORK_NAME).write_bytes(b"cut short")
    daemon = start(identity={"model": str(model)})
    feed(daemon, pcm)
    assert "checksum" in daemon.wait_for(reason="voiceprint_unusable")["detail"]
    daemon.wait_for(state="raised")
    assert daemon.stop() == 0 and not daemon.find(type="identity")


def test_a_stranger_is_unknown_and_a_change_of_driver_is_noticed(people, voices, lite_bundle):
    config, kept = Config(emotion={"trust_unverified": True}), []

    def pipeline(drivers):
        roster = Roster(config, drivers)
        return Pipeline(config, bundle=lite_bundle, roster=roster, on_baseline=lambda driver, *_: kept.append(driver))

    assert names(pipeline([people["passenger"]]).process(voices["driver"])) == ["unknown"]
    assert kept == []
    both = np.concatenate([voices["passenger"], voices["driver"]])
    assert names(pipeline(list(people.values())).process(both)) == ["passenger", "driver"]
    assert (kept[0], kept[-1]) == (people["passenger"], people["driver"])


def test_a_voice_from_a_doubtful_seat_names_no_driver(people, demo_audio, demo_config, lite_bundle):
    heard = []
    events = Pipeline(demo_config, bundle=lite_bundle, on_utterance=heard.append).process(demo_audio[: 8 * 16_000])
    event = next(e for e in events if isinstance(e, EmotionEvent) and e.final)
    roster = Roster(demo_config, [people["driver"]])
    assert not any(roster.process(heard[0], replace(event, reason="seat_in_doubt"), True) for _ in range(3))
    assert [roster.process(heard[0], event, True) for _ in range(3)][-1].driver is people["driver"]


def test_a_kept_baseline_is_used_once_the_driver_is_known(people, demo_audio, demo_config, lite_bundle):
    keys = []

    def last_sad_score(saved):
        roster = Roster(demo_config, [replace(people["driver"], references=saved)])
        pipeline = Pipeline(demo_config, bundle=lite_bundle, roster=roster, on_baseline=lambda *a: keys.append(a[1]))
        return [e for e in pipeline.process(demo_audio) if isinstance(e, EmotionEvent)][-1].scores["sad"]

    plain, sounds_sad = last_sad_score({}), SavedReference((0, 0, 0, 0, -2, 2), 40)
    assert last_sad_score({keys[0]: sounds_sad}) < 0.8 * plain
    assert last_sad_score({"another bundle": sounds_sad}) == plain
    assert last_sad_score({keys[0]: SavedReference((0, 0, 0, -2, 2), 40)}) == plain  # a number is missing


def test_a_voiceprint_of_another_model_is_never_compared(people, voices, lite_bundle):
    roster = Roster(Config(), [Driver("old", "another model", people["driver"].voiceprint)])
    assert names(Pipeline(bundle=lite_bundle, roster=roster).process(voices["driver"])) == []


@pytest.mark.parametrize("damage", [lambda v: v[1:], lambda v: v[:1], lambda v: 0 * v, lambda v: 1e9 * v])
def test_a_damaged_voiceprint_costs_only_that_drivers_name(people, voices, lite_bundle, damage):
    damaged = replace(people["passenger"], voiceprint=damage(people["passenger"].voiceprint))
    roster = Roster(Config(), [damaged, people["driver"]])
    assert len(roster.faults) == 1
    assert names(Pipeline(bundle=lite_bundle, roster=roster).process(voices["driver"])) == ["driver"]
