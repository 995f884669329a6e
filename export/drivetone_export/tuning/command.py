"""`drivetone-export tune`: from a folder of corrected drives to a bundle and its report."""

import logging
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from drivetone.config import Config
from drivetone.drives import scorer
from drivetone.drives.folder import Drive, UncorrectedError, find_drives
from drivetone.errors import DrivetoneError
from drivetone.inference.bundle import Bundle
from drivetone.inference.manifest import Manifest
from drivetone.printable_text import printable
from drivetone_export.training.run import completed
from drivetone_export.tuning.bundle import check_out_folder, model_of, run_record, tuned_name, was_tuned, write_tuned
from drivetone_export.tuning.fit import can_teach, examples, tuned
from drivetone_export.tuning.hearing import pool_drives
from drivetone_export.tuning.report import html_report
from drivetone_export.tuning.validation import Validation, is_worse, verdict

log = logging.getLogger(__name__)

WORSE_STATUS = 3


def tune_folder(folder: Path, start: Bundle, out: Path, report: Path, settings: Config | None = None) -> int:
    """The exit status. `settings` replace all of a drive's own but its microphones and playback."""
    model, manifest = model_of(start), start.manifest
    check_out_folder(out, start)
    if (report.exists() and not report.is_file()) or report.resolve().is_relative_to(out.resolve()):
        raise DrivetoneError(f"--report is {report}; name a plain file outside the bundle's folder")
    drives = _corrected_drives(folder, manifest, settings)
    _check_enough([(drive.driver or drive.name, label.text) for drive in drives for label in drive.labels], manifest)

    pooled = pool_drives(drives, start)
    taught = [(example.driver, example.label) for example in examples(pooled)]
    _check_enough(taught, manifest, "check with `drivetone score` that the driver is heard, and the drives' geometry")
    validation = Validation(model, pooled)
    conclusion = verdict(validation.changes, manifest.name)
    warnings = [*_cautions(drives, {label for _, label in taught}, start), *scorer.cautions(validation.after)]

    with completed(report) as path:
        title = f"{tuned_name(out)}, tuned from {manifest.name}"
        path.write_text(html_report(title, conclusion, warnings, validation), encoding="utf-8")
    write_tuned(out, start, tuned(model, pooled), run_record(start, drives, validation))
    for warning in warnings:
        log.warning("%s", printable(warning))
    log.info("wrote %s and %s", out, report)
    print(textwrap.fill(printable(conclusion), 80))
    return WORSE_STATUS if is_worse(validation.changes) else 0


def _corrected_drives(folder: Path, manifest: Manifest, settings: Config | None) -> list[Drive]:
    drives = []
    for files in find_drives(folder):
        try:
            drives.append(files.read(settings, manifest.labels))
        except UncorrectedError as error:
            log.warning("left out: %s", printable(str(error)))
    if not drives:
        raise DrivetoneError(f"no drive in {folder} has a corrected label track; correct some, as docs/pilot.md says")
    return drives


def _check_enough(
    labelled: Sequence[tuple[str, str]], manifest: Manifest, advice: str = "label more, with a subfolder per driver"
) -> None:
    """Of (driver, label). With fewer than two drivers who can teach, nobody can be held out."""
    labels: dict[str, set[str]] = {}
    for driver, label in labelled:
        labels.setdefault(driver, set()).update({label} & set(manifest.labels))
    if (count := sum(can_teach(own, manifest) for own in labels.values())) < 2:
        raise DrivetoneError(
            f"tuning needs 2 drivers who each have '{manifest.calm_label}' speech and another emotion, "
            f"and these drives give {count}; {advice}"
        )


def _cautions(drives: Sequence[Drive], taught: set[str], start: Bundle) -> Iterator[str]:
    if was_tuned(start):
        yield "the starting bundle was tuned too, so drivers that it knows are not truly held out; use a shipped one"
    if unnamed := sum(drive.driver is None for drive in drives):
        yield (
            f"{unnamed} of the drives name no driver, so the gain is overstated if any share one; "
            "give each driver a subfolder"
        )
    if absent := [label for label in start.manifest.labels if label not in taught]:
        yield f"the drives have no {' or '.join(absent)}, so that is not measured, and may be found less often"
