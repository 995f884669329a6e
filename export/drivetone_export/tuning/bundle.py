"""The bundle that tuning starts from, and the one that it writes."""

import json
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from drivetone.drives.folder import Drive
from drivetone.drives.summary import plain
from drivetone.errors import DrivetoneError
from drivetone.inference.bundle import SHIPPED_NAMES, Bundle, bundle_folder
from drivetone.inference.manifest import MANIFEST_NAME
from drivetone.inference.network_folder import sha256
from drivetone_export.models.emotion.shipped import shipped_head
from drivetone_export.packaging.bundle import check_replaceable, exported_tflite, write_bundle
from drivetone_export.tuning.fit import tuned_role
from drivetone_export.tuning.graphs import save_with_head
from drivetone_export.tuning.hearing import emotion_roles
from drivetone_export.tuning.judging import Model
from drivetone_export.tuning.validation import Validation, is_worse

_RECORD_NAME = "run.json"


def model_of(bundle: Bundle) -> Model:
    heads = {role: shipped_head(bundle.folder, role, bundle.manifest.labels) for role in emotion_roles(bundle)}
    if not all(heads.values()):
        raise DrivetoneError(
            f"{bundle.folder} is a version 1 bundle, which still runs but cannot be tuned; "
            "start from default or lite, or export it again with this drivetone"
        )
    return Model({role: head for role, head in heads.items() if head}, bundle.manifest)


def check_out_folder(out: Path, start: Bundle) -> None:
    if out.resolve() in [folder.resolve() for folder in (start.folder, *map(bundle_folder, SHIPPED_NAMES))]:
        raise DrivetoneError(f"--out is {out}, a shipped bundle or the one being tuned; name a new folder")
    check_replaceable(out)


def tuned_name(out: Path) -> str:
    name = out.resolve().name
    return f"tuned-{name}" if name in SHIPPED_NAMES else name


def was_tuned(bundle: Bundle) -> bool:
    has_record = _RECORD_NAME in bundle.manifest.sha256
    return has_record and "tuned_from" in json.loads(bundle.files.checked_file(_RECORD_NAME).read_bytes())


def run_record(start: Bundle, drives: Sequence[Drive], validation: Validation) -> dict[str, Any]:
    """The bundle goes to every car, so this names no driver and no drive."""
    return {
        "format_version": 1,
        "versions": {name: version(name) for name in ("drivetone", "onnxruntime", "numpy", "scipy")},
        "tuned_from": {"name": start.manifest.name, "sha256": sha256(start.folder / MANIFEST_NAME)},
        "recordings_sha256": sorted(sha256(drive.audio) for drive in drives),
        "drivers": len({drive.driver for drive in validation.before}),
        "held_out": dict(zip(("before", "after"), map(plain, validation.scores), strict=True)),
        "is_worse": is_worse(validation.changes),
    }


def write_tuned(out: Path, start: Bundle, model: Model, record: dict[str, Any]) -> None:
    role, files = tuned_role(model.manifest), start.files
    networks = {
        name: [files.checked_file(f"{name}.{runtime}") for runtime in ("onnx", "tflite")] for name in start.networks
    }
    with tempfile.TemporaryDirectory() as scratch:
        save_with_head(networks[role][0], model.heads[role], path := Path(scratch, f"{role}.onnx"))
        networks[role] = [path, exported_tflite(role, path, path.with_suffix(".tflite"))]
        manifest = model.manifest.model_copy(update={"name": tuned_name(out)})
        write_bundle(out.resolve(), networks, manifest, {_RECORD_NAME: json.dumps(record, indent=1) + "\n"})
