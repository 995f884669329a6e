"""A model bundle: a folder of networks with their settings, checked before use."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from drivetone.errors import DrivetoneError
from drivetone.inference.manifest import FORMAT_VERSION, MANIFEST_NAME, Manifest
from drivetone.inference.runtime import Network
from drivetone.schema import validate

SHIPPED = Path(__file__).parent.parent / "models"
SHIPPED_NAMES = ("default", "lite")
_CPU = ("CPUExecutionProvider",)
_MEND = "reinstall drivetone, or copy the whole bundle again"


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    networks: dict[str, Network]  # "mask", "stream" and perhaps "verdict"


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 18):
            digest.update(chunk)
    return digest.hexdigest()


def bundle_folder(name: str) -> Path:
    return SHIPPED / name if name in SHIPPED_NAMES else Path(name)


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_NAME
    try:
        values = json.loads(path.read_bytes())
    except OSError as error:
        raise DrivetoneError(
            f"cannot read {path}: {error.strerror}; set bundle to default, lite or a folder from drivetone-export"
        ) from error
    except ValueError as error:
        raise DrivetoneError(f"{path} is damaged; {_MEND}") from error
    version = values.get("format_version") if isinstance(values, dict) else None
    if version != FORMAT_VERSION:
        raise DrivetoneError(
            f"{path} has format version {version} and this drivetone reads {FORMAT_VERSION}; upgrade drivetone"
        )
    return validate(Manifest, values, path)


def checked_file(folder: Path, manifest: Manifest, name: str) -> Path:
    path = folder / name
    if name not in manifest.sha256:
        raise DrivetoneError(f"bundle {folder} has no {name}; export it again, or choose another runtime")
    try:
        if sha256(path) != manifest.sha256[name]:
            raise DrivetoneError(f"{path} does not match its checksum; {_MEND}")
    except OSError as error:
        raise DrivetoneError(f"cannot read {path}: {error.strerror}; {_MEND}") from error
    return path


def open_network(role: str, path: Path, onnx_providers: Sequence[str] = _CPU) -> Network:
    """On the runtime that the file's suffix names. The other is never imported."""
    if path.suffix == ".tflite":
        from drivetone.inference.litert import LiteRtNetwork, LiteRtRecurrence

        # In the verdict network XNNPACK finds a range per frame, and ONNX Runtime one for all: labels would differ.
        return LiteRtRecurrence(path) if role == "mask" else LiteRtNetwork(path, xnnpack=role != "verdict")
    from drivetone.inference.onnx import OnnxNetwork

    return OnnxNetwork(path, onnx_providers)


def load_bundle(name: str, runtime: str = "onnx", onnx_providers: Sequence[str] = _CPU) -> Bundle:
    """`name` is `default`, `lite` or a folder."""
    folder = bundle_folder(name)
    manifest = read_manifest(folder)
    roles = sorted({"mask", *manifest.provisional.weights, *manifest.final.weights})
    paths = {role: checked_file(folder, manifest, f"{role}.{runtime}") for role in roles}
    return Bundle(folder, manifest, {role: open_network(role, path, onnx_providers) for role, path in paths.items()})
