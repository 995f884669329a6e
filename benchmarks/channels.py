"""How soon a reversed, deaf, loose or late channel is found, and how often a good pair is blamed.

usage: python benchmarks/channels.py DATA [SPLIT]   (the folder of public audio; speech is from SPLIT, or from `test`)
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pairs import Pair, Talkers, close_pair, level, measured_pairs, recorded, wide_pair
from scipy import signal

from drivetone import Microphones
from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone.health.channels import LATE, ChannelWatch, Condition
from drivetone_export.corpora.clip import read_audio

CABIN_COUNT = 30
LENGTH, TALK_FROM = 8 * SAMPLE_RATE_HZ, 3 * SAMPLE_RATE_HZ
_TIME_S = np.arange(LENGTH) / SAMPLE_RATE_HZ
_TALKING = ("Parked, talking", "Road, talking at 10 dB", "Road, talking at 0 dB")


def _wind(rng: np.random.Generator) -> Array:
    """Gusts that differ at each capsule, up to 15 dB stronger at one."""
    low = signal.lfilter(*signal.butter(2, rng.uniform(60, 500), fs=SAMPLE_RATE_HZ), rng.standard_normal((2, LENGTH)))
    gusts = [np.interp(_TIME_S, np.linspace(0, _TIME_S[-1], 25), rng.normal(0, 0.7, 25)) for _ in range(2)]
    return level(low * np.exp(gusts) * 10 ** (rng.uniform(-15, 0, (2, 1)) / 20), -10)


def scenes(rng: np.random.Generator, pair: Pair, talkers: Talkers, music: Array) -> Iterator[tuple[str, Array]]:
    talk = np.pad(pair.heard(talkers.talk(rng, LENGTH - TALK_FROM), driver=1), ((0, 0), (TALK_FROM, 0)))
    road = pair.noise(rng, LENGTH, -10)
    yield from zip(_TALKING, (talk, road + talk, 10**0.5 * road + talk), strict=True)
    yield "Parked, silent", 0 * road
    yield "Wind on the capsules, talking", road + talk + _wind(rng)
    yield "Wind alone", _wind(rng)
    mode = np.sin(2 * np.pi * rng.uniform(40, 160) * _TIME_S) * [[1], [-1]]
    yield "Road, engine tone in antiphase", road + 10 * road.std() * mode
    if "near_door" in pair.responses:
        doors = pair.heard(music[rng.integers(len(music) - LENGTH) :][:LENGTH], near_door=1, far_door=-1)
        yield "Road, doors in antiphase", road + doors
        yield "Parked, doors in antiphase", doors
        song = music[len(music) // 2 :][:LENGTH]
        yield "Parked, doors time-aligned", pair.heard(np.roll(song, 32), near_door=1) + pair.heard(song, far_door=1)


def faults(rng: np.random.Generator) -> Iterator[tuple[str, Array]]:
    slope = np.maximum(np.fft.rfftfreq(LENGTH, 1 / SAMPLE_RATE_HZ), 30) ** -rng.uniform(-0.5, 1.5)
    yield "Static", np.fft.irfft(np.fft.rfft(rng.standard_normal(LENGTH)) * slope)
    turns, fall = 2 * np.pi * rng.choice([50, 60]) * _TIME_S, rng.uniform(0.5, 3)
    hum = sum(np.sin(order * turns + rng.uniform(0, 7)) / order**fall for order in range(1, 20))
    yield "Hum", hum + rng.normal(0, 0.003, LENGTH)
    yield "Crackle", rng.normal(0, 0.03, LENGTH) + rng.standard_normal(LENGTH) * np.repeat(rng.random(800) < 0.05, 160)


def loose_wire(rng: np.random.Generator, audio: Array) -> Array:
    """The second channel comes and goes, and leaves its amplifier's hiss."""
    is_open = (_TIME_S / rng.uniform(0.3, 2.5)) % 1 < rng.uniform(0.3, 0.8)
    hiss = rng.normal(0, np.diff(audio[:, 1]).std() * 10 ** rng.uniform(-3, -1), LENGTH)
    return np.c_[audio[:, 0], np.where(is_open, hiss, audio[:, 1])].astype(np.float32)


def verdicts(
    audio: Array, spacing_m: float | None = None, delay_us: float | None = None
) -> list[tuple[float, Condition]]:
    """When each condition other than GOOD began. A reversal counts from its correction, not its event."""
    microphones = Microphones(spacing_m=spacing_m and max(spacing_m, 0.04), driver_delay_us=delay_us)
    watch, found, at = ChannelWatch(microphones), [], 0
    for condition, heard, _ in watch.process(audio):
        if condition.usable_channel is None and heard[:, 1] @ audio[at : at + len(heard), 1] < 0:
            found.append((at / SAMPLE_RATE_HZ, Condition.REVERSED))
        elif condition not in (Condition.GOOD, Condition.REVERSED):
            found.append((at / SAMPLE_RATE_HZ, condition))
        at += len(heard)
    return found


def report(title: str, pairs: list[Pair], rng: np.random.Generator, talkers: Talkers, music: Array) -> None:
    """Half of the pairs have only the driver's delay configured, as after `calibrate`. Talk begins after 3 s."""
    alarms, blind_alarms, reversed_s, deaf_s, wrong = (defaultdict(list) for _ in range(5))
    for index, pair in enumerate(pairs):
        geometry = pair.spacing_m if index % 2 else None, pair.driver_delay_us
        for name, sound in scenes(rng, pair, talkers, music):
            audio = recorded(rng, sound)
            alarms[name] += [condition.reason for _, condition in verdicts(audio, *geometry)[:1]]
            blind_alarms[name] += verdicts(audio)[:1]
            found = verdicts(audio * np.float32([1, -1]), *geometry)
            reversed_s[name] += [at_s for at_s, condition in found if condition is Condition.REVERSED][:1]
            for fault, noise in faults(rng) if name in _TALKING else ():
                broken, bad = audio.copy(), rng.integers(2)
                broken[:, bad] = np.clip(noise / noise.std() * 10 ** (rng.uniform(-80, -15) / 20), -1, 1)
                found = verdicts(broken, *geometry)
                named_s = [at_s for at_s, condition in found if condition.faulty_channel == bad]
                deaf_s[name, fault] += [at_s - TALK_FROM / SAMPLE_RATE_HZ for at_s in named_s[:1]]
                wrong[name, fault] += [condition for _, condition in found if condition.faulty_channel == 1 - bad][:1]
            if name in _TALKING:
                found, key = verdicts(loose_wire(np.random.default_rng(index), audio), *geometry), (name, "Loose wire")
                deaf_s[key] += [at_s - TALK_FROM / SAMPLE_RATE_HZ for at_s, _ in found[:1]]
                wrong[key] += [condition for _, condition in found if condition.faulty_channel == 0][:1]
            for late_ms in (2, 10, 50) if name in _TALKING else ():
                late = np.c_[audio[:, 0], np.roll(audio[:, 1], late_ms * SAMPLE_RATE_HZ // 1000)]
                found, key = [one for one in verdicts(late, *geometry) if one[1] in LATE], (name, f"{late_ms} ms late")
                deaf_s[key] += [at_s - TALK_FROM / SAMPLE_RATE_HZ for at_s, _ in found[:1]]
                wrong[key] += [condition for _, condition in found if condition.faulty_channel != 1][:1]

    def timing(times_s: list[float]) -> str:
        return f"{len(times_s)} | " + (f"{np.median(times_s):.2f} | {max(times_s):.2f}" if times_s else "|")

    print(f"\n{len(pairs)} {title}\n")
    print("| Sound | False alarms | With no geometry | Reversals corrected | Median, s | Latest, s |")
    print("|---" * 6 + "|")
    for name, reasons in alarms.items():
        false = " ".join([str(len(reasons)), *sorted(set(reasons))])
        print(f"| {name} | {false} | {len(blind_alarms[name])} | {timing(reversed_s[name])} |")
    print(
        "\n| Sound | Fault | Wrong channel | Found | Median after the first word, s | Latest, s |\n" + "|---" * 6 + "|"
    )
    for (name, fault), times_s in deaf_s.items():
        print(f"| {name} | {fault} | {len(wrong[name, fault])} | {timing(times_s)} |")


def main(data: Path, split: str = "test") -> None:
    rng, talkers = np.random.default_rng(5), Talkers(data, split)
    music = read_audio(data / "noise/music" / ("vibe_ace.opus" if split == "test" else "lets_go_fishin.opus"))
    report("pairs of 4 to 21 cm", [close_pair(rng) for _ in range(CABIN_COUNT)], rng, talkers, music)
    report("pairs of 30 to 90 cm", [wide_pair(rng) for _ in range(CABIN_COUNT)], rng, talkers, music)
    if split == "test":
        report("measured rooms", measured_pairs(data), rng, talkers, music)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
