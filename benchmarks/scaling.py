"""How time and memory grow with the input, from --help to ten hours. The audio is the demo's drive, repeated.

python benchmarks/scaling.py [--bundle lite]

Needs ffmpeg and the extra [export]. Ten hours take 2.3 GB in the temporary folder.
Every row is a whole process, start-up included.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DRIVETONE = Path(sys.executable).with_name("drivetone")
SHORT_FILE_S = 4
FORMATS = {"wav": "pcm_s16le", "flac": "flac", "ogg": "libvorbis", "opus": "libopus", "mp3": "libmp3lame", "m4a": "aac"}
SCORED_DRIVES = {"small": 2, "large": 30}  # each is a driver of its own, for tuning
TUNED_IS_WORSE = 3  # an exit status of `tune` when it has done all of its work
LABELS = {("driver", "calm"): "neutral", ("driver", "shouting"): "angry"}


def write_drives(folder, bundle, hours, file_count):
    import soundfile

    from drivetone import demo

    folder, (audio, rate_hz) = Path(folder), soundfile.read(demo.AUDIO, dtype="int16")
    (folder / "car.yaml").write_text(f"{demo.CONFIG.read_text()}bundle: {bundle}\nstate_dir: {folder}\n")
    lengths_s = {"second": 1, "long": 3600 * float(hours)}
    for name, seconds in (lengths_s | {f"short-{n}": SHORT_FILE_S for n in range(int(file_count))}).items():
        length = round(seconds * rate_hz)
        with soundfile.SoundFile(folder / f"{name}.w64", "w", rate_hz, 2, "PCM_16") as file:  # WAV ends at 4 GB
            for written in range(0, length, len(audio)):
                file.write(audio[: length - written])


def write_formats(folder, minutes):
    """The same audio in each format, by FFmpeg; and folders of labelled drives; and raw audio for `record`."""
    import yaml

    from drivetone import demo

    folder, turns = Path(folder), yaml.safe_load(demo.AUDIO.with_name("script.yaml").read_text())["turns"]
    for size, seconds in (("small", SHORT_FILE_S), ("large", 60 * float(minutes))):
        for suffix, codec in FORMATS.items():
            source = ["-stream_loop", "-1", "-i", demo.AUDIO, "-t", str(seconds)]
            subprocess.run(["ffmpeg", "-v", "error", *source, "-c:a", codec, folder / f"{size}.{suffix}"], check=True)
        subprocess.run(["ffmpeg", "-v", "error", *source, "-f", "s16le", folder / f"{size}.raw"], check=True)
    (folder / "piped.yaml").write_text((folder / "car.yaml").read_text() + "input: {source: stdin}\n")
    for size, count in SCORED_DRIVES.items():
        for stem in (folder / size / f"driver-{n}" / "drive" for n in range(count)):
            stem.parent.mkdir(parents=True)
            stem.with_suffix(demo.AUDIO.suffix).symlink_to(demo.AUDIO)
            stem.with_suffix(".yaml").write_text(demo.CONFIG.read_text())
            lines = (f"{t['start']}\t{t['end']}\t{LABELS.get((t['who'], t.get('manner')), 'other')}\n" for t in turns)
            stem.with_suffix(".txt").write_text("".join(lines))


def feed_blocks(config, block_s, seconds):
    import numpy as np
    import soundfile

    from drivetone import Pipeline, demo, load_config

    audio, rate_hz = soundfile.read(demo.AUDIO, dtype="float32")
    length = round(float(block_s) * rate_hz)
    blocks, pipeline = (
        np.split(np.resize(audio, (40 * rate_hz, 2)), 40 * rate_hz // length),
        Pipeline(load_config(config)),
    )
    for index in range(round(float(seconds) / float(block_s))):
        pipeline.process(blocks[index % len(blocks)])
    pipeline.flush()


def get_ready(config):
    from drivetone import Pipeline, load_config
    from drivetone.warm_up import warm_up

    warm_up(Pipeline(load_config(config)).bundle)


def in_a_process(function, *arguments):
    """This process stays small, because a child's peak memory starts from its parent's."""
    code = f"import runpy, sys; runpy.run_path(sys.argv[1])['{function.__name__}'](*sys.argv[2:])"
    return [sys.executable, "-c", code, __file__, *map(str, arguments)]


def measure(command, **environment):
    """Wall seconds, CPU seconds and peak megabytes."""
    began = time.perf_counter()
    environment = {"OPENBLAS_NUM_THREADS": "1"} | os.environ | environment
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, TUNED_IS_WORSE if "tune" in command else 0):
        sys.exit(f"{command[:3]} failed")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def report(name, command, audio_s=0, **environment):
    """A short job is run three times, and the run with the median wall time is shown."""
    runs = [measure(command, **environment)]
    if runs[0][0] < 3:
        runs += [measure(command, **environment) for _ in range(2)]
    wall_s, cpu_s, memory_mb = sorted(runs)[len(runs) // 2]
    rate = f"{1000 * cpu_s / audio_s:.2f}" if audio_s else ""
    print(f"| {name} | {wall_s:.2f} | {cpu_s:.2f} | {rate} | {memory_mb:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bundle", default="default", help="default, lite or a folder's whole path")
    parser.add_argument("--hours", type=float, default=10, help="of the long recording (default 10)")
    parser.add_argument("--files", type=int, default=1000, help=f"of {SHORT_FILE_S} s each (default 1000)")
    parser.add_argument("--api-seconds", type=float, default=1200, help="fed to the Python API (default 1200)")
    parser.add_argument("--format-minutes", type=float, default=10, help="of each format (default 10)")
    parser.add_argument("--cold", action="store_true", help="also time a start that must compile the kernels")
    arguments = parser.parse_args()
    hours, file_count, api_s = arguments.hours, arguments.files, arguments.api_seconds
    with tempfile.TemporaryDirectory() as name:
        folder, config = Path(name), Path(name) / "car.yaml"
        measure(in_a_process(write_drives, folder, arguments.bundle, hours, file_count))
        measure(in_a_process(get_ready, config))  # fills the cache of compiled kernels
        replay = [DRIVETONE, "replay", "--config", config]

        print("| Job | Wall, s | CPU, s | CPU, ms per s of audio | Peak memory, MB |\n" + "|---" * 5 + "|")
        report("`drivetone --help`", [DRIVETONE, "--help"])
        report("start to ready, and exit", in_a_process(get_ready, config))
        if arguments.cold:
            report("the same, compiling", in_a_process(get_ready, config), NUMBA_CACHE_DIR=str(folder / "cache"))
        report("replay of 1 s", [*replay, folder / "second.w64"])
        report(f"replay of {hours:g} h", [*replay, folder / "long.w64"], 3600 * hours)
        report(f"replay of {file_count} files", [*replay, *folder.glob("short-*")], SHORT_FILE_S * file_count)
        measure(in_a_process(write_formats, folder, arguments.format_minutes))
        for suffix in FORMATS:
            report(f"replay of {SHORT_FILE_S} s of {suffix}", [*replay, folder / f"small.{suffix}"])
            name = f"replay of {arguments.format_minutes:g} min of {suffix}"
            report(name, [*replay, folder / f"large.{suffix}"], 60 * arguments.format_minutes)
        for size, count in SCORED_DRIVES.items():
            report(f"score of {count} drives", [DRIVETONE, "score", "--bundle", arguments.bundle, folder / size])
            tune = [f"{DRIVETONE}-export", "tune", folder / size, "--bundle", arguments.bundle]
            report(
                f"tuning on {count} drives", [*tune, "--out", folder / f"tuned-{size}", "--report", folder / "r.html"]
            )
        for size, seconds in (("small", SHORT_FILE_S), ("large", 60 * arguments.format_minutes)):
            record = [DRIVETONE, "record", "--config", folder / "piped.yaml", folder / "recorded"]
            report(
                f"record of {seconds:g} s", ["sh", "-c", 'exec "$@" < "$0"', folder / f"{size}.raw", *record], seconds
            )
        for block_s in (0.01, 10):
            command = in_a_process(feed_blocks, config, block_s, api_s)
            report(f"Python API, {api_s:g} s in blocks of {block_s:g} s", command, api_s)


if __name__ == "__main__":
    main()
