"""The running service, asked through its socket and its broker."""

import hashlib
import json
import shutil
import socket
import stat
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
import yaml
from service_parts import feed
from virtual_microphone import finals, wait_until

from drivetone import Config, DrivetoneError, Microphones, demo
from drivetone.cli import main
from drivetone.control.client import running_service
from drivetone.daemon.control_socket import MOST_CLIENTS, ControlSocket
from drivetone.daemon.loadout import Loadout
from drivetone.inference.bundle import bundle_folder
from drivetone.sinks.lines import readable_status
from drivetone.store.calibration import load_calibration
from drivetone.store.state import load_paused, refuse_if_paused
from drivetone.unix_socket import connected

DEMO_DELAY_US = Microphones(**yaml.safe_load(demo.CONFIG.read_text())["microphones"]).delay_us


@pytest.fixture
def command(tmp_path, settings, capsys):
    """Runs a command in this process, and gives its exit code and output."""

    def command(*arguments):
        (tmp_path / "command.yaml").write_text(yaml.safe_dump(settings))
        with pytest.raises(SystemExit) as ending:
            main([*arguments, "--config", str(tmp_path / "command.yaml")])
        return ending.value.code, *capsys.readouterr()

    return command


def test_a_new_install_waits_for_consent_and_then_reports_on_itself(
    start, connect, command, pcm, settings, socket_file
):
    daemon = start(start_paused=True, trip_summary=True)
    service = connect()
    assert service.ask("status")["status"]["state"] == "paused"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (socket_file, socket_file.parent)] == [0o660, 0o700]
    for name, fields in {"record": {}, "calibrate": {}, "enroll": {"name": "Zoë"}}.items():
        with pytest.raises(DrivetoneError, match="paused"):
            service.ask(name, **fields)

    assert command("resume")[0] == 0 and load_paused(Config(**settings, start_paused=True)) is False
    feed(daemon, pcm)
    daemon.wait_for(state="raised")
    spoken_s = sum(event["end"] - event["start"] for event in finals(daemon.events))
    manifest = (bundle_folder(settings["bundle"]) / "bundle.json").read_bytes()
    status = json.loads(command("status")[1])
    assert (status["state"], status["alert"], status["version"]) == ("active", "angry", version("drivetone"))
    assert status["bundle_sha256"] == hashlib.sha256(manifest).hexdigest()
    assert status["bundle"] == f"custom-{status['bundle_sha256'][:8]}"  # its manifest says lite
    assert status["driver_delay_us"] == pytest.approx(DEMO_DELAY_US, abs=40)
    assert status["driver_speech_s"] == round(spoken_s) > 0

    assert {"active           yes", "faults           none"} <= set(readable_status(status).splitlines())

    summary = json.loads(command("summary")[1])
    assert (summary["speech_s"], summary["alerts"]) == (pytest.approx(spoken_s, abs=0.06), {"angry": 1})
    assert command("pause")[0] == 0 and daemon.wait_for(state="cleared", reason="paused")
    assert daemon.stop() == 0
    assert [(event["type"], event["reason"]) for event in daemon.events[-2:]] == [
        ("summary", "shutdown"),
        ("health", "shutdown"),
    ]
    assert "angry" not in daemon.log
    assert [path.name for path in socket_file.parent.parent.rglob("*")] == ["pause.json"]


def test_without_a_service_a_pause_is_saved_and_the_rest_say_so(command, settings):
    assert command("pause")[0] == 0 and load_paused(Config(**settings))
    assert command("resume")[0] == 0 and not load_paused(Config(**settings))
    code, output, errors = command("reload")
    assert (code, output) == (1, "") and "no service is running" in errors


def test_start_paused_holds_for_every_command_until_someone_agrees(settings):
    with pytest.raises(DrivetoneError, match=r"start_paused.*drivetone resume"):
        refuse_if_paused(Config(**settings, start_paused=True))


def test_a_bad_reload_keeps_the_old_settings_and_a_good_one_keeps_the_clock(start, connect, settings, pcm, tmp_path):
    settings |= {"microphones": {}, "speech_out": {"socket": str(tmp_path / "speech")}}
    daemon, file, service = start(), tmp_path / "daemon-0.yaml", connect()
    feed(daemon, pcm)
    daemon.wait_for(2, final=True, attribution="unverified")
    assert service.ask("reload") == {"changed": False}
    before = service.ask("status")["status"]
    for change, cause in [
        ({"alerts": {"labels": ["cross"]}}, "cross"),
        ({"bundle": "nowhere"}, "nowhere"),
        ({"bundel": "lite"}, "unknown key"),
        ({"mqtt": {"host": "127.0.0.1"}, "microphones": {"driver_delay_us": 9}}, "mqtt cannot change"),
    ]:
        file.write_text(yaml.safe_dump(settings | change))
        with pytest.raises(DrivetoneError, match=f"old settings stay in use.*{cause}"):
            service.ask("reload")
    assert service.ask("status")["status"] == before and before["faults"] == ["no_geometry"]

    bundle = shutil.copytree(settings["bundle"], tmp_path / "tuned")
    manifest = json.loads((bundle / "bundle.json").read_text()) | {"name": "pilot-2"}
    (bundle / "bundle.json").write_text(json.dumps(manifest))
    file.write_text(
        yaml.safe_dump(settings | {"bundle": str(bundle), "microphones": {"driver_delay_us": DEMO_DELAY_US}})
    )
    assert service.ask("reload") == {"changed": True}
    feed(daemon, pcm)
    daemon.wait_for(state="raised")
    assert service.ask("status")["status"].items() >= {"bundle": "pilot-2", "faults": [], "state": "active"}.items()
    first, _, third, _ = finals(daemon.events)
    assert third["start"] - first["start"] == pytest.approx(len(pcm) / 64_000, abs=0.3)
    assert (times_s := [event["at"] for event in daemon.events]) == sorted(times_s)

    file.write_text(yaml.safe_dump(settings))
    service.ask("reload")
    daemon.wait_for(state="cleared", reason="settings_changed")


def test_calibrate_enroll_and_forget_leave_the_service_running(start, launch, connect, settings, pcm, demo_audio):
    daemon, service = start(microphones={}), connect()
    shouting = np.round(demo_audio[17 * 16000 : 27 * 16000] * 32767).astype("<i2").tobytes()
    for arguments, audio in [(["calibrate", "--seconds", "9"], shouting), (["drivers", "enroll", "Zoë"], pcm * 4)]:
        process = launch(*arguments)
        assert b"starting now" in process.stderr.readline()
        with pytest.raises(DrivetoneError, match="under way"):
            service.ask("reload")
        feed(daemon, audio)
        assert process.wait(120) == 0, process.stderr.read()
    assert load_calibration(Config(**settings)).driver_delay_us == pytest.approx(DEMO_DELAY_US, abs=25)
    assert service.ask("drivers")["names"] == ["Zoë"]
    daemon.wait_for(reason="drivers_loaded", metrics={"drivers": 1})
    feed(daemon, pcm * 2)
    daemon.wait_for(type="identity", name="Zoë", attribution="driver")

    assert launch("drivers", "forget", "zoë").wait(120) == 0
    wait_until(lambda: "driver" not in service.ask("status")["status"])
    with pytest.raises(DrivetoneError, match="nobody is enrolled"):
        service.ask("forget", name="Zoë")
    assert "Zoë" not in daemon.log


def test_requests_that_go_wrong_cost_nothing(start, connect, pcm, socket_file, tmp_path):
    daemon, service = start(), connect()
    bad = [b"pause", b"[]", b"\xff", b"[" * 4000, b"{}", b'{"command": "sing"}', b'{"command": "summary"}']
    bad += [b'{"command": "forget"}', b'{"command": "forget", "name": ""}', b'{"command": "enroll", "name": "unknown"}']
    bad += [b'{"command": "calibrate", "seconds": NaN}', b'{"command": "reload", "\\u001b[2J": 1}']
    with connected(socket_file, 60) as connection:
        connection.sendall(b"\r\n\r\n".join([*bad, b'{"command": "status"}']))
        connection.shutdown(socket.SHUT_WR)
        answers = [json.loads(line) for line in connection.makefile()]
    assert [answer["ok"] for answer in answers] == [False] * len(bad) + [True]
    with pytest.raises(DrivetoneError, match="4096"):
        connect().ask("enroll", name="x" * 5000)

    leaver = connect()
    assert next(leaver.lines("enroll", 60, name="Zoë")) == {"listening_s": 15}
    leaver.close()
    wait_until(lambda: [event for event in daemon.find(reason="command_failed") if "cancelled" in event["detail"]])
    enrolling = connect().lines("enroll", 60, name="Zoë")
    next(enrolling)
    feed(daemon, pcm)
    service.ask("pause")
    with pytest.raises(DrivetoneError, match="paused"):
        next(enrolling)
    assert not (tmp_path / "state/drivers").exists()

    service.ask("resume")
    never_reads = connect().lines("record", 60)
    next(never_reads)
    heard = len(finals(daemon.events))
    feed(daemon, pcm * 3)
    daemon.wait_for(heard + 6, final=True)
    assert daemon.stop() == 0 and "\x1b" not in daemon.log


def test_the_broker_may_ask_only_what_the_configuration_allows(start, broker, pcm, settings):
    hmi = broker.start().subscribe()
    daemon = start(mqtt=broker.settings | {"commands": ["calibrate", "summary"]}, trip_summary=True)
    feed(daemon, pcm)
    daemon.wait_for(reason="broker_connected")
    for payload in ("pause", '{"command": "forget", "all": true}', "record", "summary"):
        hmi.command(payload)
    hmi.command('{"command": "calibrate", "driver_delay_us": 77}')
    daemon.wait_for(reason="calibrated")
    assert len(daemon.find(reason="command_forbidden")) == 2 and len(daemon.find(reason="unknown_command")) == 1
    hmi.wait_for_status(driver_delay_us=77, state="active", recording=False)
    assert [summary["reason"] for summary in hmi.on("summary")] == ["request"]
    assert load_calibration(Config(**settings)).driver_delay_us == 77


def test_the_brokers_summary_is_of_the_trip_that_it_was_asked_in(start, broker, pcm):
    hmi = broker.start().subscribe()
    daemon = start(mqtt=broker.settings | {"commands": ["enroll", "summary", "new_driver"]}, trip_summary=True)
    feed(daemon, pcm)
    daemon.wait_for(state="raised")
    daemon.wait_for(reason="broker_connected")
    for payload in ('{"command": "enroll", "name": "Zoë"}', "summary", "new_driver"):
        hmi.command(payload)
    assert daemon.wait_for(type="summary", reason="request")["utterances"] == 2


def test_the_broker_starts_no_enrolment_later_than_it_was_asked_for(start, broker, pcm):
    hmi = broker.start().subscribe()
    daemon = start(mqtt=broker.settings | {"commands": ["enroll", "forget"]})
    daemon.wait_for(reason="broker_connected")
    hmi.command('{"command": "forget", "all": true}')
    for name in ("Zoë", "Ann"):
        hmi.command(json.dumps({"command": "enroll", "name": name}))
    assert "under way" in daemon.wait_for(reason="command_failed")["detail"]
    wait_until(lambda: feed(daemon, pcm) or daemon.find(reason="enrolled"))
    assert daemon.wait_for(reason="drivers_loaded")["metrics"] == {"drivers": 1}


def test_a_socket_takes_any_path_and_never_anothers(tmp_path):
    path = tmp_path / ("long" * 40) / "control.sock"
    ControlSocket(path)._server.close()  # as a killed daemon leaves it
    assert path.is_socket() and running_service(path) is None
    ControlSocket(path).serve(lambda fields, _: fields)
    clients = [running_service(path) for _ in range(MOST_CLIENTS)]
    assert all(client.ask("status") == {"command": "status"} for client in clients)
    with pytest.raises(DrivetoneError, match="close one"):
        running_service(path).ask("status")
    with pytest.raises(OSError, match="in use"):
        ControlSocket(path)


def test_a_service_without_its_socket_says_so_and_still_alerts(start, pcm, tmp_path):
    (tmp_path / "file").touch()
    daemon = start({"RUNTIME_DIRECTORY": str(tmp_path / "file")})
    feed(daemon, pcm)
    assert daemon.wait_for(state="raised") and daemon.find(reason="control_unavailable", status="degraded")


def test_a_copy_of_a_shipped_bundle_keeps_its_name(tmp_path):
    assert (
        Loadout.load(Config(bundle=str(shutil.copytree(bundle_folder("lite"), tmp_path / "x")))).bundle_name == "lite"
    )


def test_a_reload_lets_go_of_the_first_bundle(start, connect, settings, tmp_path):
    def threads():
        return len(list(Path(f"/proc/{daemon.process.pid}/task").iterdir()))

    settings |= {"bundle": "default", "verdict_threads": 3}
    daemon, service = start(), connect()
    service.ask("status")
    before = threads()
    (tmp_path / "daemon-0.yaml").write_text(yaml.safe_dump(settings | {"bundle": "lite"}))
    service.ask("reload")
    wait_until(lambda: threads() == before - 2, 10, threads)  # lite has no verdict network
