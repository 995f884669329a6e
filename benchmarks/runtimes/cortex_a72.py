"""The hot loops on llvm-mca's model of a Cortex-A72, which assumes that all data is in the first cache.

pip download --no-deps --only-binary=:all: --platform manylinux_2_28_aarch64 onnxruntime
python benchmarks/runtimes/cortex_a72.py onnxruntime-*_aarch64.whl

Needs Debian's llvm. The kernels are compiled for the A72 from this machine's unoptimised code.
"""

import os
import re
import subprocess
import sys
import tempfile
import warnings
import zipfile
from collections import Counter

# ruff: noqa: E402
_CACHE = tempfile.TemporaryDirectory()
os.environ.update(NUMBA_OPT="0", NUMBA_LOOP_VECTORIZE="0", NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
os.environ["NUMBA_CACHE_DIR"] = _CACHE.name

import numpy as np
from llvmlite import binding as llvm

from drivetone.dsp import STEP_SAMPLES, gammatone
from drivetone.echo import evidence, kalman
from drivetone.echo.canceller import EchoCanceller
from drivetone.enhancement import beams

_TRIPLE, _PROCESSOR = "aarch64-unknown-linux-gnu", "cortex-a72"
_PRODUCT = re.compile(r"(?:fml[as]|fmul|[us]mlal2?|[us]mull2?)\s+v\d+\.(\d+)[hsd]")
_SCALAR_PRODUCT = re.compile(r"(?:fn?madd|fn?msub|fn?mul)\s+[sd]\d")


def products(loop):
    """How many multiplications one turn does in vectors, and how many singly."""
    lanes = [int(found[1]) for line in loop if (found := _PRODUCT.match(line))]
    return sum(lanes), sum(bool(_SCALAR_PRODUCT.match(line)) for line in loop)


def report(name, loop):
    command = ["llvm-mca", f"-mtriple={_TRIPLE}", f"-mcpu={_PROCESSOR}", "-iterations=100"]
    model = subprocess.run(command, input="\n".join(loop), text=True, capture_output=True, check=True).stdout
    cycles, (in_vectors, singly) = int(re.search(r"Total Cycles:\s+(\d+)", model)[1]) / 100, products(loop)
    print(f"| {name} | {len(loop)} | {in_vectors} | {singly} | {cycles:.0f} | {(in_vectors + singly) / cycles:.1f} |")


def kernel_loop(kernel):
    """The stretch without branches that multiplies most."""
    code = kernel.inspect_llvm(kernel.signatures[0]).replace("@llvm.x86.", "@x86.")  # reference counts, not loops
    module = llvm.parse_assembly(re.sub(r'"target-\w+"="[^"]*"| immarg', "", code))
    machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(_PROCESSOR, opt=3)
    module.triple, module.data_layout = _TRIPLE, str(machine.target_data)
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
    builder.getModulePassManager().run(module, builder)
    blocks = re.split(r"^\.LBB.*$|^\t(?:b|b\.\w+|bl|[ct]bn?z)\t.*$", machine.emit_assembly(module), flags=re.M)
    stretches = [re.findall(r"^\t([a-z][^:\n]*)$", block, re.M) for block in blocks]
    return max(stretches, key=lambda lines: sum(products(lines)))


def matrix_loops(wheel):
    """ONNX Runtime's symbols are stripped, so these are the longest loops of each kind that an A72 can run."""
    with zipfile.ZipFile(wheel) as files, tempfile.TemporaryDirectory() as folder:
        library = files.extract(next(name for name in files.namelist() if "pybind11_state" in name), folder)
        listing = subprocess.check_output(["llvm-objdump", "-d", "--no-show-raw-insn", library], text=True)
    best, stretch = {}, []
    for line in re.findall(r"^\s*[0-9a-f]+:\s+(.*)$", listing, re.M):
        if not re.match(r"(b|b\.\w+|bl|br|blr|ret|[ct]bn?z)\b", line):
            stretch.append(line)
            continue
        kinds = Counter(found[0].split()[0].rstrip("2") for found in map(_PRODUCT.match, stretch) if found)
        if kinds and "<unknown>" not in stretch:
            kind = kinds.most_common(1)[0][0]
            best[kind] = max(best.get(kind, []), stretch, key=products)
        stretch = []
    return {kind: best[kind] for kind in ("umlal", "fmla")}


def main(wheel):
    warnings.filterwarnings("ignore", "Cannot cache")  # unoptimised code cannot be, and need not
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    noise = np.random.default_rng(0).standard_normal((STEP_SAMPLES, 2), np.float32)
    gammatone.BandCovariance().process(noise)
    EchoCanceller(2).process(noise, noise)
    beams.Beams().process(np.zeros((beams.TAP_COUNT, beams.BIN_COUNT), np.complex64))
    print("| Loop | Instructions | Products in vectors | Single products | Cycles | Products a cycle |")
    print("|---" * 6 + "|")
    for kernel in (gammatone._covariances, evidence._score, kalman._update, beams._solve, beams._apply):
        report(f"{kernel.py_func.__module__}.{kernel.__name__}", kernel_loop(kernel))
    for kind, loop in matrix_loops(wheel).items():
        report(f"ONNX Runtime, {kind}", loop)


if __name__ == "__main__":
    main(*sys.argv[1:])
