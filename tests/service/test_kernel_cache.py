"""Warm-up, and Numba's cache when it is damaged or cannot be written."""

import os
import shutil
import subprocess
import sys

import pytest
from numba.core.caching import CompileResultCacheImpl

from drivetone.warm_up import warm_up

AFTER_WARM_UP = """
import sys
import numpy as np, soundfile, soxr
from numba.core.dispatcher import Dispatcher
from drivetone import Config, Pipeline, SpeechTrack, demo, load_config
from drivetone.bench.load import drive_audio
from drivetone.inference.bundle import load_bundle
from drivetone.warm_up import warm_up

def signatures():
    modules = [module for name, module in sys.modules.items() if name.startswith("drivetone")]
    return {item: len(item.signatures) for m in modules for item in vars(m).values() if isinstance(item, Dispatcher)}

bundle, called = load_bundle(sys.argv[1]), set()
for role, network in bundle.networks.items():
    bundle.networks[role] = lambda *inputs, role=role, network=network: called.add(role) or network(*inputs)
config = load_config(demo.CONFIG)
if sys.argv[2:]:
    config = Config(microphones=config.microphones, playback={"channels": [2]}, speech_out={"fifo": "unused"})
warm_up(bundle, config)
assert called == set(bundle.networks)
before, heard = signatures(), 0
audio = drive_audio(config)[:130_000]
for rate, samples, size in [
    (16000, audio, 512), (16000, np.asfortranarray(audio, float), 999),
    (16000, audio[:, [0, 0, 2] if config.playback else 0], 70_000),
    (48000, soxr.resample(audio, 16000, 48000), 768),
    (16000, (audio * [30000, 0, 30000][: audio.shape[1]]).astype("i2"), 3072),
]:
    pipeline = Pipeline(config, rate, bundle, speech=SpeechTrack(config, live=True) if config.speech_out else None)
    for offset in range(0, len(samples), size):
        heard += sum(event.type == "emotion" for event in pipeline.process(samples[offset : offset + size]))
    pipeline.flush()
assert heard and signatures() == before
"""

SMALL_KERNEL = """
import os, sys
import numba
from drivetone.dsp import jit_cache
from drivetone.dsp.jit import kernel

if sys.argv[1:] and os.getuid() == 0:  # root can write anywhere
    numba.njit(lambda x: 2 * x)(1)  # import all that Numba will need
    os.setuid(65534)

@kernel
def double(x):
    return 2 * x

print(double(21), "loaded" if double.stats.cache_hits else "compiled", *sorted(jit_cache.faults))
"""


@pytest.mark.parametrize("arguments", [["default"], ["lite"], ["lite", "with the optional stages"]])
def test_nothing_compiles_after_warm_up(arguments):
    subprocess.run([sys.executable, "-c", AFTER_WARM_UP, *arguments], check=True)


def test_a_read_only_cache_is_still_read_and_a_missing_one_only_costs_time(short_folder):
    def run(*arguments):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "XDG_CACHE_HOME": "/dev/null/cache"}
        return subprocess.check_output([sys.executable, script, *arguments], env=environment, text=True).split()

    script, cache = short_folder / "small.py", short_folder / "cache"
    script.write_text(SMALL_KERNEL)
    assert run() == ["42", "compiled"]
    subprocess.run(["chmod", "-R", "a+rX,a-w", short_folder], check=True)
    assert run("unprivileged") == ["42", "loaded"]
    cache = short_folder / "absent"
    assert run("unprivileged") == ["42", "compiled", "cache_unwritable"]
    subprocess.run(["chmod", "-R", "u+w", short_folder], check=True)


@pytest.fixture
def small(tmp_path):
    """Runs SMALL_KERNEL, with its factor from another file, and gives the words that it prints."""
    script = tmp_path / "small.py"
    script.write_text("from other import FACTOR\n" + SMALL_KERNEL.replace("return 2 * x", "return FACTOR * x"))

    def run(other="FACTOR = 2"):
        (tmp_path / "other.py").write_text(other)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-B", script], env=environment, text=True).split()

    return run


def test_a_zeroed_block_in_the_machine_code_is_never_run(small, tmp_path):
    small()
    [path] = tmp_path.glob("cache/*/*.nbc")
    content = bytearray(path.read_bytes())
    start = content.index(b"\x7fELF") + 64
    content[start : start + 512] = bytes(512)
    path.write_bytes(content)
    assert small() == ["42", "compiled", "cache_rebuilt"]
    assert small() == ["42", "loaded"]


def test_an_edit_in_another_file_is_noticed_and_so_is_a_stale_kernel(small, tmp_path):
    small()
    assert small("FACTOR = 3") == ["63", "compiled"]
    old, new = sorted(tmp_path.glob("cache/*/*.nbc"))
    shutil.copy(old, new)
    assert small("FACTOR = 3") == ["63", "compiled", "cache_rebuilt"]


def test_a_loaded_kernel_imports_none_of_numbas_helpers_and_can_be_called_by_a_new_one(tmp_path):
    (tmp_path / "inner.py").write_text(
        "import numpy as np\nfrom drivetone.dsp.jit import kernel\n"
        "@kernel\ndef ones(count):\n    return np.ones(count).reshape(1, count)\n"
    )
    outer = (
        "import sys, numba; from inner import ones; print(ones(2).sum(), 'numba.np.arrayobj' in sys.modules);"
        "print(numba.njit(lambda count: ones(count)[0, 2])(3), len(ones.stats.cache_hits))"
    )
    runs = [subprocess.check_output([sys.executable, "-c", outer], cwd=tmp_path, text=True).split() for _ in range(2)]
    assert runs == [["2.0", "True", "1.0", "0"], ["2.0", "False", "1.0", "1"]]


def test_a_changed_private_api_only_costs_time(small):
    changed = "import numba.core.caching; del numba.core.caching.IndexDataCacheFile; FACTOR = 2"
    assert small(changed) == ["42", "compiled", "cache_unwritable"]


@pytest.fixture
def cache(default_bundle, tmp_path):
    """A copy of this process's cache, laid out as NUMBA_CACHE_DIR, so that the tests compile one kernel only."""
    warm_up(default_bundle)
    for name, module in list(sys.modules.items()):
        for item in vars(module).values() if name.startswith("drivetone.") else ():
            if hasattr(item, "py_func") and item.stats.cache_path:
                subpath = CompileResultCacheImpl._locator_classes[0].get_suitable_cache_subpath(
                    item.py_func.__code__.co_filename
                )
                if not (tmp_path / "cache" / subpath).exists():
                    shutil.copytree(item.stats.cache_path, tmp_path / "cache" / subpath)
    return tmp_path / "cache"


def cache_reasons(start, cache):
    daemon = start({"NUMBA_CACHE_DIR": str(cache)}, {"stdin": subprocess.DEVNULL})
    assert daemon.wait() == 0
    return [event["reason"] for event in daemon.find(component="cache")]


@pytest.mark.parametrize(("suffix", "size"), [("nbi", 0), ("nbc", 1000)])
def test_a_truncated_cache_is_mended(start, cache, suffix, size):
    for path in cache.glob(f"*/pncc._windowed*.{suffix}"):
        os.truncate(path, size)
    assert cache_reasons(start, cache) == ["cache_rebuilt"]
    assert cache_reasons(start, cache) == []


def test_an_unwritable_cache_is_reported(start, cache):
    for path in list(cache.glob("*/pncc._windowed*.nbi")):
        path.unlink()
        path.mkdir()  # not even root can write a file here
    assert cache_reasons(start, cache) == ["cache_unwritable"]
