"""Transcripts from a real Whisper model."""

import re
import threading
from queue import SimpleQueue

import pytest
import yaml
from service_parts import feed

from drivetone import DrivetoneError, EmotionEvent, demo
from drivetone.config import Transcripts
from drivetone.daemon.transcript_worker import TranscriptWorker
from drivetone.events import TranscriptEvent
from drivetone.sinks.lines import readable_line
from drivetone.transcripts.transcriber import Transcriber


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    from ctranslate2.converters import TransformersConverter

    converter = TransformersConverter("openai/whisper-tiny", copy_files=["tokenizer.json"])
    return converter.convert(str(tmp_path_factory.mktemp("whisper") / "tiny"), quantization="int8")


def words(text):
    return set(re.findall(r"[a-z]+", text.lower()))


def test_replay_gives_the_drivers_words_and_nobody_elses(whisper, settings, tmp_path, run_drivetone):
    (tmp_path / "car.yaml").write_text(yaml.safe_dump(settings | {"transcripts": {"folder": whisper}}))
    events = run_drivetone("replay", "--config", tmp_path / "car.yaml", demo.AUDIO).events
    transcripts = [event for event in events if event["type"] == "transcript"]
    turns = [turn for turn in demo.read_script() if turn.who == "driver"]
    assert [t["start"] for t in transcripts] == [event["start"] for event in events if event.get("final")]
    found = [len(words(t["text"]) & words(turn.text)) for t, turn in zip(transcripts, turns, strict=True)]
    assert sum(found) >= 0.75 * sum(len(words(turn.text)) for turn in turns)
    assert not any({"stop", "him"} & words(t["text"]) for t in transcripts)


def test_the_daemon_publishes_every_transcript_before_it_ends(whisper, start, pcm, broker):
    subscriber = broker.start().subscribe()
    daemon = start(transcripts={"folder": whisper}, mqtt=broker.settings)
    daemon.wait_for(reason="broker_connected")
    feed(daemon, pcm)
    daemon.process.stdin.close()
    assert daemon.wait() == 0
    texts = [event["text"] for event in daemon.find(type="transcript")]
    assert len(texts) == 2 and "minutes" in words(texts[0]) and "road" in words(texts[1])
    subscriber.wait_for_status(state="offline")
    assert [event["at"] for event in daemon.events] == sorted(event["at"] for event in daemon.events)
    assert "minutes" not in daemon.log


def test_a_wrong_model_or_language_is_one_clear_line(whisper, tmp_path):
    for settings, message in [
        (Transcripts(folder=tmp_path), "has no model.bin"),
        (Transcripts(hub_model="not a name"), "cannot fetch not a name"),
        (Transcripts(folder=whisper, language="english"), "this model knows"),
    ]:
        with pytest.raises(DrivetoneError, match=message):
            Transcriber(settings)


def submit(worker, starts):
    for start in starts:
        worker.submit(EmotionEvent(start, 0, 0, True, "sad", 1, {"sad": 1}, "driver", 9), None)


def test_a_slow_recogniser_drops_the_oldest_and_a_pause_drops_all():
    go = threading.Event()
    worker = TranscriptWorker(
        lambda e, _: go.wait() and TranscriptEvent(e.start, 0, 0, "words", "driver"), SimpleQueue()
    )
    submit(worker, range(20))
    assert [event.reason for event in worker.collect()] == ["transcripts_dropped"]
    go.set()
    *transcripts, recovery = worker.collect(wait=True)
    assert ([t.start for t in transcripts], recovery.reason) == (list(range(4, 20)), "transcripts_current")
    submit(worker, range(3))
    worker.discard()
    assert worker.collect(wait=True) == []


def test_a_pause_ends_the_backlog_and_its_fault():
    go = threading.Event()
    worker = TranscriptWorker(lambda *_: go.wait(), SimpleQueue())
    submit(worker, range(20))
    worker.discard()
    go.set()
    assert [event.reason for event in worker.collect()] == ["transcripts_dropped", "transcripts_current"]


def test_an_error_in_the_recogniser_costs_only_that_utterances_words():
    worker = TranscriptWorker(lambda e, _: TranscriptEvent(1 / e.start, 0, 0, "words", "driver"), SimpleQueue())
    submit(worker, [0, 0, 1])
    failure, transcript, recovery = worker.collect(wait=True)
    assert (failure.reason, transcript.text, recovery.reason) == ("transcripts_failed", "words", "transcripts_current")
    assert "ZeroDivisionError" in failure.detail


def test_words_cannot_steer_a_terminal():
    assert readable_line(TranscriptEvent(0, 1, 1, "a\x1b[2J\nb", "driver").to_dict()).endswith('"a [2J b"')
