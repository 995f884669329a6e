"""The bench's reckoning, on a scripted clock. No test here depends on how fast this machine is."""

import json
import shutil

import numpy as np
import pytest

from drivetone import EmotionEvent, HealthEvent
from drivetone.bench.board import peak_memory_mb, read_board
from drivetone.bench.stages import stage_shares
from drivetone.bench.timing import Spread, time_blocks
from drivetone.config import Latency

RATE_HZ, BLOCK = 1000, np.zeros(32)


def emotion(end_s, final=True):
    return EmotionEvent(0, end_s, end_s, final, "neutral", 1, {"neutral": 1}, "driver", 10)


def timing_of(script):
    """Each 32 ms block's cost in ms, with its events."""
    steps, now = iter(script), [0.0]

    def process(_):
        cost_ms, *events = next(steps)
        now[0] += cost_ms / 1000
        return events

    return time_blocks(process, [BLOCK] * len(script), RATE_HZ, lambda: now[0])


def test_only_a_block_that_ends_an_utterance_is_held_to_the_event_budget():
    timing = timing_of(
        [(1,)] * 29 + [(3, emotion(0.5, final=False)), (2, HealthEvent(0, "ok", "ok")), (90, emotion(0.7))]
    )
    assert (timing.block_ms.count, timing.block_ms.p50, timing.block_ms.max) == (31, 1, 3)
    assert timing.final_block_ms == Spread(1, 90, 90, 90)
    assert timing.event_delay_ms.max == 1024 - 700 + 90
    assert timing.real_time_factor == pytest.approx(124 / 1024, abs=1e-5)
    assert timing.misses(Latency()) == []
    assert timing.misses(Latency(event_ms=400)) == ["p99 event delay is 414.0 ms; latency.event_ms is 400"]


def test_an_event_waits_for_a_slow_block_before_it():
    assert timing_of([(100,), (1, emotion(0))]).event_delay_ms.max == 32 + 100 + 1


@pytest.mark.parametrize(
    ("slow_count", "missed"), [(1, []), (20, ["p99 block time is 25.0 ms; latency.block_ms is 20"])]
)
def test_a_rare_stall_is_shown_and_frequent_ones_miss_the_budget(slow_count, missed):
    timing = timing_of([(1,)] * 1000 + [(25,)] * slow_count)
    assert (timing.block_ms.max, timing.event_delay_ms) == (25, None)
    assert timing.misses(Latency()) == missed


def test_falling_behind_misses_whatever_the_budgets():
    [miss] = timing_of([(40,)] * 10).misses(Latency(block_ms=50))
    assert "real-time factor is 1.25" in miss


def test_every_stage_is_reached(demo_config, default_bundle, opening):
    shares = stage_shares(demo_config, default_bundle, np.array_split(opening, 200))
    assert {"gammatone bank", "PNCC", "mask network", "verdict network"} < set(shares)
    assert min(shares.values()) > 0


PI_FLAGS, COOLER = "devices/platform/soc/soc:firmware/get_throttled", "class/thermal/cooling_device0"
ZONE = "class/thermal/thermal_zone"


@pytest.mark.parametrize(
    ("files", "temperature_c", "throttled"),
    [
        ({}, None, None),
        ({f"{ZONE}0/temp": "48312", f"{ZONE}1/temp": "61000", f"{ZONE}2/temp/unreadable": ""}, 61, None),
        ({PI_FLAGS: "50005"}, None, True),
        ({PI_FLAGS: "e0000"}, None, False),
        ({f"{COOLER}/type": "cpufreq-cpu0", f"{COOLER}/cur_state": "2"}, None, True),
        ({f"{COOLER}/type": "pwm-fan", f"{COOLER}/cur_state": "2"}, None, None),
    ],
)
def test_the_board_says_only_what_it_reports(tmp_path, files, temperature_c, throttled):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    board = read_board(tmp_path)
    assert (board.temperature_c, board.throttled) == (temperature_c, throttled)


def test_peak_memory_counts_what_was_freed():
    np.ones(10_000_000)
    assert peak_memory_mb() > 80


def test_json_report_within_generous_budgets(run_drivetone, lite_bundle, tmp_path):
    budgets = "latency: {block_ms: 60000, event_ms: 60000}"
    (tmp_path / "car.yaml").write_text(f"bundle: lite\ninput: {{sample_rate_hz: 44100}}\n{budgets}")
    done = run_drivetone("bench", "--json", "--seconds", 8, "--config", tmp_path / "car.yaml")
    report = json.loads(done.stdout)
    assert (done.returncode, report["missed"]) == (0, [])
    assert set(report["runtimes"]) == {name[5:] for name in lite_bundle.manifest.sha256 if name.startswith("mask.")}
    for trial in report["runtimes"].values():
        assert (trial["timing"]["block_ms"]["count"], trial["timing"]["event_delay_ms"]["count"]) == (246, 2)
        assert trial["timing"]["event_delay_ms"]["p50"] > 1000 * lite_bundle.manifest.front_end.endpoints.hangover_s
        assert min(trial["start_up_s"], trial["peak_memory_mb"]) > 0


def test_a_missed_budget_fails_the_command(run_drivetone, tmp_path):
    (tmp_path / "car.yaml").write_text("bundle: lite\nlatency: {block_ms: 0.0001}")
    done = run_drivetone("bench", "--seconds", 1, "--config", tmp_path / "car.yaml")
    assert done.returncode == 1
    assert "block (budget 0.0001)" in done.stdout
    assert "budget missed: p99 block time" in done.stderr
    assert "the event delay is untested" in done.stderr


def test_another_runtime_that_cannot_load_is_left_out(run_drivetone, lite_bundle, tmp_path):
    shutil.copytree(lite_bundle.folder, tmp_path / "slim", ignore=shutil.ignore_patterns("*.tflite"))
    (tmp_path / "car.yaml").write_text("bundle: slim\nlatency: {block_ms: 60000}")
    done = run_drivetone("bench", "--json", "--seconds", 1, "--config", tmp_path / "car.yaml")
    assert (done.returncode, list(json.loads(done.stdout)["runtimes"])) == (0, ["onnx"])
    assert "tflite is left out" in done.stderr


@pytest.mark.parametrize("seconds", ["0", "nan", "1e9"])
def test_an_absurd_length_is_refused(run_drivetone, seconds):
    done = run_drivetone("bench", "--seconds", seconds)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "give 1 to 36000" in done.stderr
