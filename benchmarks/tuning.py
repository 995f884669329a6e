"""What `drivetone-export tune` gains on a corpus that the shipped models never saw, and what it costs elsewhere.

    python benchmarks/tuning.py DATA WORK [--bundle default] [--corpora nemo ravdess]

Speech is acted and cabins are simulated. WORK keeps the drives, and gets a tuned bundle and a report for each corpus.
Neither corpus allows commercial use, so those bundles must not be shipped.
"""

import argparse
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path

import soundfile

from drivetone.drives import scorer
from drivetone.drives.folder import read_drives
from drivetone.drives.heard import HeardDrive
from drivetone.drives.labels import OTHER
from drivetone.dsp import SAMPLE_RATE_HZ
from drivetone.events import UNCERTAIN
from drivetone.inference.bundle import Bundle, load_bundle
from drivetone_export.corpora.library import Library
from drivetone_export.evaluation.trials import SimulatedDrive, simulated_drives
from drivetone_export.recipe import load_recipe
from drivetone_export.training.run import completed
from drivetone_export.tuning.command import tune_folder
from drivetone_export.tuning.hearing import pool_drives

LABELLED_S_PER_SPEAKER = 150  # four speakers give ten minutes
RAVDESS_TEACHERS = ("01", "02", "03", "04")
FIGURES = ("recall", "labelled", "labels_right", *scorer.ALERT_FIGURES)


def drives(data: Path, corpora: Collection[str], split: str, family: str, clips: int) -> Iterator[SimulatedDrive]:
    recipe = load_recipe("benchmark")
    recipe = recipe.model_copy(update={"corpora": [corpus for corpus in recipe.corpora if corpus.name in corpora]})
    return simulated_drives(Library(recipe, data, split), [family], clips)


def labelled_s(drive: SimulatedDrive) -> float:
    return sum(label.end - label.start for label in drive.labels if label.text != OTHER)


def save(drive: SimulatedDrive, folder: Path) -> None:
    """As `drivetone record` would, with the track corrected."""
    folder = folder / f"{drive.clip.corpus}-{drive.clip.speaker}"
    folder.mkdir(parents=True, exist_ok=True)
    stem = folder / f"{len(list(folder.glob('*.flac'))):02}"
    soundfile.write(stem.with_suffix(".flac"), drive.recording.audio, SAMPLE_RATE_HZ, "PCM_24")
    stem.with_suffix(".yaml").write_text(f"microphones: {{driver_delay_us: {drive.recording.driver_delay_us}}}\n")
    stem.with_suffix(".txt").write_text("".join(f"{x.start}\t{x.end}\t{x.text}\n" for x in drive.labels))


def save_corpus(data: Path, name: str, folder: Path) -> None:
    """Into `teach` and `unseen`. A teacher gives whole drives, for as long as they fit in the allowance."""
    used_s: dict[str, float] = {}
    for split, clips in {"nemo": {"dev": 80, "test": 100}, "ravdess": {"test": 52}}[name].items():
        for drive in drives(data, [name], split, "road", clips):
            speaker = drive.clip.speaker
            if split == "test" and speaker not in RAVDESS_TEACHERS:
                save(drive, folder / "unseen")
                continue
            used_s[speaker] = used_s.get(speaker, 0) + labelled_s(drive)
            if used_s[speaker] <= LABELLED_S_PER_SPEAKER:
                save(drive, folder / "teach")


def save_others(data: Path, folder: Path) -> None:
    """Unseen speakers of the training corpora, to show what is forgotten."""
    for drive in drives(data, ["crema-d"], "test", "road", 24):
        save(drive, folder / "crema-d")
    for drive in drives(data, ["crema-d", "speechocean", "librispeech"], "test", "everyday", 10):
        save(drive, folder / "everyday")


def make_once(folder: Path, save_into: Callable[[Path], None]) -> None:
    if not folder.exists():
        with completed(folder) as draft:
            shutil.rmtree(draft, ignore_errors=True)  # left by a run that was stopped
            save_into(draft)


def heard(folder: Path, bundle: Bundle) -> list[HeardDrive]:
    return [drive.heard for drive in pool_drives(list(read_drives(folder)), bundle)]


def show(title: str, own: list[HeardDrive]) -> None:
    figures = {name: str(score.estimate) for name, score in scorer.scores(own, FIGURES).items() if score.estimate}
    recalls = {label: round(100 * row[label] / row.total()) for label, row in scorer.confusion(own).items()}
    print(f"{title}: {figures} {recalls}", flush=True)


def show_others(title: str, folder: Path, bundle: Bundle) -> None:
    show(f"crema-d, {title}", heard(folder / "crema-d", bundle))
    labels = Counter(event.label for drive in heard(folder / "everyday", bundle) for event in drive.finals)
    count, calm = labels.total(), labels[bundle.manifest.calm_label]
    emotional = count - calm - labels[UNCERTAIN]
    print(f"everyday, {title}: of {count}, {calm / count:.1%} calm and {emotional / count:.1%} emotional", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--bundle", default="default")
    parser.add_argument("--corpora", nargs="+", choices=("nemo", "ravdess"), default=("nemo", "ravdess"))
    arguments = parser.parse_args()
    start, others = load_bundle(arguments.bundle), arguments.work / "others"
    make_once(others, partial(save_others, arguments.data))
    show_others("before", others, start)
    for name in arguments.corpora:
        folder, out = arguments.work / name, arguments.work / f"tuned-on-{name}"
        make_once(folder, partial(save_corpus, arguments.data, name))
        taught = [x for drive in read_drives(folder / "teach") for x in drive.labels if x.text != OTHER]
        print(f"{name}: tuning on {len(taught)} labels, {sum(x.end - x.start for x in taught) / 60:.1f} min")
        tune_folder(folder / "teach", start, out, out.with_suffix(".html"))
        tuned = load_bundle(str(out))
        show(f"{name}, before", heard(folder / "unseen", start))
        show(f"{name}, after", heard(folder / "unseen", tuned))
        show_others(f"after {name}", others, tuned)


if __name__ == "__main__":
    main()
