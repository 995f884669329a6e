"""The one way in which networks are opened: from a folder, on either runtime, and only if their checksums match."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from drivetone.errors import DrivetoneError
from drivetone.inference.runtime import Network

SHIPPED = Path(__file__).parent.parent / "models"
CPU = ("CPUExecutionProvider",)
MEND = "reinstall drivetone, or copy the whole folder again"


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 18):
            digest.update(chunk)
    return digest.hexdigest()


@dataclass(frozen=True)
class NetworkFolder:
    """Holds ROLE.onnx and ROLE.tflite for each network, and their golden inputs and outputs."""

    path: Path
    checksums: Mapping[str, str]  # by file name

    def checked_file(self, name: str) -> Path:
        path = self.path / name
        if name not in self.checksums:
            raise DrivetoneError(f"{self.path} has no {name}; export it again, or choose another runtime")
        try:
            if sha256(path) != self.checksums[name]:
                raise DrivetoneError(f"{path} does not match its checksum; {MEND}")
        except OSError as error:
            raise DrivetoneError(f"cannot read {path}: {error.strerror}; {MEND}") from error
        return path

    def open(self, role: str, runtime: str = "onnx", onnx_providers: Sequence[str] = CPU, threads: int = 1) -> Network:
        return open_network(role, self.checked_file(f"{role}.{runtime}"), onnx_providers, threads)


def open_network(role: str, path: Path, onnx_providers: Sequence[str] = CPU, threads: int = 1) -> Network:
    """On the runtime that the file's suffix names. The other is never imported."""
    if path.suffix == ".tflite":
        from drivetone.inference.litert import LiteRtNetwork, LiteRtRecurrence, suits_xnnpack

        if role == "mask":
            return LiteRtRecurrence(path)
        return LiteRtNetwork(path, xnnpack=role != "verdict" or suits_xnnpack(path), threads=threads)
    from drivetone.inference.onnx import OnnxNetwork

    return OnnxNetwork(path, onnx_providers, threads)
