"""What each `drivetone-export` subcommand does."""

import json
import logging
from argparse import Namespace
from collections import Counter

from tqdm import tqdm

from drivetone.config import Config, load_config
from drivetone.dsp import SAMPLE_RATE_HZ
from drivetone.errors import DrivetoneError
from drivetone.inference.bundle import bundle_folder, load_bundle
from drivetone.inference.bundle import read_manifest as read_bundle_manifest
from drivetone_export.corpora.clip import SPLITS, read_audio
from drivetone_export.corpora.downloads import build_manifests
from drivetone_export.corpora.library import Library, read_corpus
from drivetone_export.corpora.manifest import read_manifest
from drivetone_export.corpora.published import read_published
from drivetone_export.evaluation.figures import summary
from drivetone_export.evaluation.report import html_report
from drivetone_export.evaluation.trials import run_trials
from drivetone_export.models.emotion.build import exported_network
from drivetone_export.models.emotion.kept_calibration import kept_manifest, refuse_small_dev
from drivetone_export.models.emotion.students import first_encoder
from drivetone_export.models.enhancement import build as speech_build
from drivetone_export.models.voice import build as voice_build
from drivetone_export.models.voice.folder import build_folder
from drivetone_export.packaging.bundle import bundle_roles, export_bundles
from drivetone_export.recipe import load_recipe
from drivetone_export.training.run import Run, completed
from drivetone_export.tuning.command import tune_folder
from drivetone_export.tuning.refusal import refuse_drives

log = logging.getLogger(__name__)


def _emotion_run(arguments: Namespace) -> Run:
    recipe = load_recipe(arguments.recipe)
    if recipe.start_from:
        refuse_drives(recipe, arguments.data)
        roles = read_bundle_manifest(bundle_folder(recipe.start_from)).final.weights
        if recipe.verdict and not recipe.verdict.initial and "verdict" not in roles:
            raise DrivetoneError(f"{recipe.start_from} has no verdict network; take 'verdict' out of the recipe")
    unopened = Run(recipe, arguments.data, arguments.run)
    if recipe.verdict:  # a fault in its first weights would otherwise show only once much else is trained
        first_encoder(unopened, "verdict")
    if not arguments.allow_small_dev:
        refuse_small_dev(unopened)
    # Calibration would never give a label that dev lacks.
    run = Run.open(recipe, arguments.data, arguments.run, labelled=("train", "dev"))
    if kept_manifest(recipe):
        log.info("the calibration of %s is kept, so its heads move little", recipe.start_from)
    return run


def prepare(arguments: Namespace) -> None:
    recipe = load_recipe(arguments.recipe)
    if arguments.downloads:
        build_manifests(arguments.downloads, arguments.data)
    for corpus in recipe.corpora:
        clips = read_corpus(corpus, arguments.data)
        seconds = {c.path: len(read_audio(c.path)) / SAMPLE_RATE_HZ for c in tqdm(clips, corpus.name, disable=None)}
        for split in SPLITS:
            if own := [clip for clip in clips if clip.split == split]:
                minutes, speakers = sum(seconds[clip.path] for clip in own) / 60, {clip.speaker for clip in own}
                counts = sorted(Counter(clip.emotion or clip.kind or "unlabelled" for clip in own).items())
                kinds = ", ".join(f"{name} {count}" for name, count in counts)
                print(f"{corpus.name} {split}: {len(own)} clips, {minutes:.1f} min, {len(speakers)} speakers; {kinds}")


def train(arguments: Namespace) -> None:
    run = _emotion_run(arguments)
    for name, roles in bundle_roles(run).items():
        for role in roles:
            exported_network(run, role, lite=name == "lite")


def train_speech(arguments: Namespace) -> None:
    speech_build.build(Run.open(load_recipe(arguments.recipe), arguments.data, arguments.run), arguments.out)


def train_voice(arguments: Namespace) -> None:
    write = voice_build.rescore if arguments.keep_network else voice_build.build
    write(Run.open(load_recipe(arguments.recipe), arguments.data, arguments.run), arguments.out)


def export(arguments: Namespace) -> None:
    export_bundles(_emotion_run(arguments), arguments.out)


def tune(arguments: Namespace) -> int:
    settings = load_config(arguments.config) if arguments.config else None
    start = load_bundle(arguments.bundle or (settings or Config()).bundle)
    return tune_folder(arguments.folder, start, arguments.out, arguments.report, settings)


def evaluate(arguments: Namespace) -> None:
    bundle, recipe = load_bundle(arguments.bundle), load_recipe(arguments.recipe)
    if arguments.report.exists() and not arguments.report.is_file():
        raise DrivetoneError(f"--report is {arguments.report}; name a plain file")
    recipe = recipe.model_copy(update={"labels": bundle.manifest.labels, "calm_label": bundle.manifest.calm_label})
    with completed(arguments.report) as path:
        library = Library(recipe, arguments.data, arguments.split)
        trials = run_trials(library, bundle, Config(), arguments.per_speaker, arguments.only, arguments.rounds)
        path.write_text(html_report(trials, bundle.manifest, arguments.split), encoding="utf-8")
    print(json.dumps(summary(trials, recipe.calm_label), indent=1))


def voice(arguments: Namespace) -> None:
    corpus = arguments.corpus
    clips = read_published(corpus, "crema-d") if corpus.is_dir() else read_manifest(corpus)
    build_folder(clips, arguments.speaker_model, arguments.out)
