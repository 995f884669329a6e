"""Writing a run's bundles: `lite` always, and `default` when the recipe has a verdict network."""

import json
import logging
import shutil
import tempfile
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np
import yaml

from drivetone.dsp import HOPS_PER_STEP, Array
from drivetone.errors import DrivetoneError
from drivetone.features.binaural import CUE_COUNT
from drivetone.features.mel import MEL_COUNT
from drivetone.features.pncc import PNCC_COUNT
from drivetone.inference.bundle import bundle_folder
from drivetone.inference.manifest import GOLDEN_NAME, MANIFEST_NAME, Manifest, Role
from drivetone.inference.network_folder import sha256
from drivetone.inference.onnx import OnnxNetwork
from drivetone.separation.mask import STATE_SIZE
from drivetone_export.models.emotion.build import exported_network, network_outputs
from drivetone_export.models.emotion.calibration import DevScores, departures, fit_scale, fit_variation, with_thresholds
from drivetone_export.models.emotion.examples import lessons_of
from drivetone_export.models.emotion.hearing import dev_utterances
from drivetone_export.models.emotion.kept_calibration import kept_manifest, kept_scales, kept_variation
from drivetone_export.models.mask.build import front_end_of
from drivetone_export.packaging.record import run_record
from drivetone_export.packaging.tflite.convert import export_tflite
from drivetone_export.recipe import Thresholds
from drivetone_export.training.run import Run, completed

log = logging.getLogger(__name__)


def exported_tflite(role: str, source: Path, result: Path, int8_mask: bool = False) -> Path:
    """`source` as TFLite, converted again only if it is newer than `result`."""
    if not result.exists() or result.stat().st_mtime < source.stat().st_mtime:
        with completed(result) as path:
            export_tflite(role, source, path, golden_inputs()[role], int8_mask)
    return result


def shipped_files(run: Run, role: Role | Literal["mask"], lite: bool = False) -> list[Path]:
    """A network's ONNX file, then its TFLite file. The form that does not ship is left in the run's folder too."""
    if role == "mask":
        source = front_end_of(run)[0]
        exported_tflite(role, source, run.folder / "mask-int8.tflite", int8_mask=True)
    else:
        source = exported_network(run, role, lite)
        full = source.with_stem(f"{source.stem}-float")
        exported_tflite(role, full, full.with_suffix(".tflite"))
    return [source, exported_tflite(role, source, run.folder / f"{source.stem}.tflite")]


def dev_scores(run: Run, roles: tuple[Role, ...], lite: bool = False) -> DevScores:
    """What the shipped, quantised networks say of dev's speech."""
    library, heard = run.library("dev"), dev_utterances(run, roles)
    heard = list(compress(heard, lessons_of(heard, library, soft=False).is_spoken))
    if not any(item.final for item in heard):
        raise DrivetoneError("the front end heard no speech in the dev recordings; check them, or add more")
    is_final, outputs = np.array([item.final for item in heard]), {}
    for role in roles:
        needed = is_final | (role == "stream")  # only it gives provisional events
        frames = [item.frames[role] for item in compress(heard, needed)]
        found = network_outputs(exported_network(run, role, lite), frames)
        outputs[role] = np.zeros((len(heard), found.shape[1]), np.float32)
        outputs[role][needed] = found
    calm_index = run.recipe.labels.index(run.recipe.calm_label)
    return DevScores(outputs, lessons_of(heard, library, soft=False), is_final, calm_index)


def golden_inputs() -> dict[str, list[Array]]:
    """Made-up inputs of a plausible scale, so that a bundle holds nothing of anyone's voice."""
    rng = np.random.default_rng(0)
    inputs = {
        "mask": [rng.normal(0.2, 0.4, (4, 1, HOPS_PER_STEP * CUE_COUNT)), np.zeros((1, 1, STATE_SIZE))],
        "stream": [rng.normal(np.eye(PNCC_COUNT)[0], 0.03 / np.arange(1, PNCC_COUNT + 1), (1, 32, PNCC_COUNT))],
        "verdict": [rng.normal(0.2, 0.2, (1, 32, MEL_COUNT))],
    }
    return {role: [x.astype(np.float32) for x in arrays] for role, arrays in inputs.items()}


def check_replaceable(folder: Path) -> None:
    if folder.exists() and not (folder / MANIFEST_NAME).is_file():
        raise DrivetoneError(f"{folder} exists and is not a bundle; choose another --out")
    bundle_names = {path.name for path in bundle_folder("default").iterdir()}
    if others := sorted(path.name for path in folder.glob("*") if path.name not in bundle_names):
        raise DrivetoneError(f"replacing the bundle in {folder} would delete {others[0]!r}; move that out of it")


def write_bundle(folder: Path, networks: dict[str, list[Path]], manifest: Manifest, notes: dict[str, str]) -> None:
    """Build the bundle beside `folder` and then swap it in.

    `networks` has each role's files, the ONNX one first. `notes` are text files, by name.
    """
    check_replaceable(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "bundle")
        golden: dict[str, Array] = {}
        draft.mkdir()
        for role, paths in networks.items():
            for path in paths:
                shutil.copyfile(path, draft / f"{role}{path.suffix}")
            inputs = golden_inputs()[role]
            golden |= {f"{role}_input_{i}": x for i, x in enumerate(inputs)}
            golden[f"{role}_output"] = OnnxNetwork(paths[0])(*inputs)[0]
        np.savez(draft / GOLDEN_NAME, **golden)  # type: ignore[arg-type]
        for name, text in notes.items():
            (draft / name).write_text(text, encoding="utf-8")
        sums = {path.name: sha256(path) for path in sorted(draft.iterdir())}
        manifest = manifest.model_copy(update={"sha256": sums})
        (draft / MANIFEST_NAME).write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
        if folder.exists():
            folder.rename(Path(scratch, "replaced"))
        draft.rename(folder)


def calibrated_manifest(run: Run, name: str, dev: DevScores) -> tuple[Manifest, dict[str, float]]:
    """Without its checksums. Also its figures on dev."""
    recipe, is_early = run.recipe, dev.is_final if dev.is_final.all() else ~dev.is_final
    final, provisional = fit_scale(dev, tuple(dev.outputs), dev.is_final), fit_scale(dev, ("stream",), is_early)
    if start := kept_manifest(recipe):
        final, provisional = kept_scales(start, recipe.labels, final)
    caution = 1 if "verdict" in dev.outputs else recipe.thresholds.lite_caution
    variation = fit_variation(dev, final).model_copy(update={"caution": caution})
    manifest = Manifest(
        name=name,
        labels=recipe.labels,
        calm_label=recipe.calm_label,
        front_end=front_end_of(run)[1],
        provisional=provisional,
        final=final,
        variation=kept_variation(start, recipe.labels, variation) if start else variation,
        sha256={},
    )
    logits, wanted = departures(dev, manifest), recipe.thresholds
    if not start or wanted != Thresholds(lite_caution=wanted.lite_caution):
        final = with_thresholds(final, dev, logits, dev.is_final, wanted)
        provisional = with_thresholds(
            provisional, dev, logits, is_early, wanted.model_copy(update={"ordinary_called_calm": 0})
        )
    is_right = (logits + final.calm_logits).argmax(axis=1) == dev.truth
    rated = dev.is_final & dev.lessons.is_rated
    recalls = {
        recipe.labels[label]: is_right[rated & (dev.truth == label)].mean() for label in np.unique(dev.truth[rated])
    }
    figures = {f"recall_{label}": round(100 * float(value), 1) for label, value in recalls.items()}
    return manifest.model_copy(update={"final": final, "provisional": provisional}), figures


def bundle_roles(run: Run) -> dict[str, tuple[Role, ...]]:
    """The emotion networks of each bundle that the run makes."""
    return {"lite": ("stream",), **({"default": ("stream", "verdict")} if run.recipe.verdict else {})}


def export_bundles(run: Run, out: Path) -> None:
    recipe_text = yaml.safe_dump(run.recipe.model_dump(mode="json", exclude_none=True), sort_keys=False)
    for name, used in bundle_roles(run).items():
        lite = name == "lite"
        manifest, figures = calibrated_manifest(run, name, dev_scores(run, used, lite))
        networks = {"mask": shipped_files(run, "mask")} | {role: shipped_files(run, role, lite) for role in used}
        notes = {"recipe.yaml": recipe_text, "run.json": json.dumps(run_record(run, figures), indent=1) + "\n"}
        write_bundle(out / name, networks, manifest, notes)
        log.info("wrote %s: dev recall %.1f%%", out / name, np.mean(list(figures.values()) or [0]))
