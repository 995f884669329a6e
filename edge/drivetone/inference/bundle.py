"""A model bundle: a folder of networks with their settings, checked before use."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from drivetone.errors import DrivetoneError
from drivetone.inference.manifest import FORMAT_VERSION, MANIFEST_NAME, Manifest
from drivetone.inference.network_folder import CPU, MEND, SHIPPED, NetworkFolder
from drivetone.inference.runtime import Network
from drivetone.inference.version_1 import Upgraded, upgraded_manifest
from drivetone.schema import validate

SHIPPED_NAMES = ("default", "lite")


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    networks: dict[str, Network]  # "mask", "stream" and perhaps "verdict"

    @property
    def files(self) -> NetworkFolder:
        return NetworkFolder(self.folder, self.manifest.sha256)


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
        raise DrivetoneError(f"{path} is damaged; {MEND}") from error
    version = values.get("format_version") if isinstance(values, dict) else None
    if version == 1:
        try:
            values = upgraded_manifest(values)
        except (LookupError, TypeError, ValueError) as error:
            raise DrivetoneError(f"{path} is damaged; {MEND}") from error
    elif version != FORMAT_VERSION:
        raise DrivetoneError(
            f"{path} has format version {version} and this drivetone reads up to {FORMAT_VERSION}; upgrade drivetone"
        )
    return validate(Manifest, values, path)


def checked_file(folder: Path, manifest: Manifest, name: str) -> Path:
    return NetworkFolder(folder, manifest.sha256).checked_file(name)


def load_bundle(
    name: str, runtime: str = "onnx", onnx_providers: Sequence[str] = CPU, verdict_threads: int = 1
) -> Bundle:
    """`name` is `default`, `lite` or a folder."""
    folder = bundle_folder(name)
    manifest = read_manifest(folder)
    roles = sorted({"mask", *manifest.provisional.weights, *manifest.final.weights})
    files = NetworkFolder(folder, manifest.sha256)
    # The others' products are too small to gain from more threads.
    networks = {
        role: files.open(role, runtime, onnx_providers, verdict_threads if role == "verdict" else 1) for role in roles
    }
    if manifest.format_version == 1:
        networks = {role: Upgraded(role, network) for role, network in networks.items()}
    return Bundle(folder, manifest, networks)
