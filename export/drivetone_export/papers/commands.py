"""What each action of `drivetone-export paper` does."""

import json
import logging
import os
from argparse import Namespace
from pathlib import Path

import numpy as np
import soxr

from drivetone.cli.replay import check_speech_path
from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone.errors import DrivetoneError
from drivetone.setup.sample import read_sample
from drivetone.sinks.speech_file import speech_file
from drivetone_export.corpora.clip import read_audio
from drivetone_export.corpora.manifest import read_manifest
from drivetone_export.papers import comparison
from drivetone_export.papers.classifier import unweighted_recall
from drivetone_export.papers.emotion_labels import with_emotions
from drivetone_export.papers.model import is_model, load_model, part_of, save_model
from drivetone_export.papers.study import Study

log = logging.getLogger(__name__)


def _full(arguments: Namespace, *thinned: str) -> bool:
    if arguments.full and arguments.paper not in thinned:
        raise DrivetoneError(f"--full is for {' and '.join(thinned)}; leave it out for {arguments.paper}")
    return arguments.full


def run(arguments: Namespace) -> None:
    experiment = comparison if arguments.paper == "comparison" else part_of(arguments.paper, "experiment")
    experiment.run(Study(arguments.data, arguments.out, arguments.quick, _full(arguments, "pncc-eca", "speaker-id")))


def _check_model_path(path: Path) -> None:
    """Before training, which may take hours."""
    if path.exists() and not (path.is_file() and (not path.stat().st_size or is_model(path))):
        raise DrivetoneError(f"--out is {path}, which exists and is no paper's model; name a file for the model")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise DrivetoneError(f"cannot write in {path.parent}; check --out")


def train(arguments: Namespace) -> None:
    _check_model_path(arguments.out)
    size = {"full": True} if _full(arguments, "pncc-eca") else {}
    clips, held_out = read_manifest(arguments.manifest), []
    if arguments.paper != "speaker-id":  # which can name only the speakers that it was trained on
        held_out = [clip for clip in clips if clip.emotion and clip.split == "test"]
        if not (taught := [clip for clip in clips if clip.split == "train"]):
            raise DrivetoneError(f"{arguments.manifest} has no train rows; mark some in its split column")
        clips = with_emotions(taught, len(taught))
    arrays = part_of(arguments.paper, "system").train(clips, arguments.quick, **size)
    save_model(arguments.out, arguments.paper, arrays)
    log.info("wrote %s, trained on %d recordings", arguments.out, len(clips))
    if held_out:
        system = load_model(arguments.out, arguments.paper)
        guesses = np.array([system(read_audio(clip.path)[:, None]).label for clip in held_out])
        recall = unweighted_recall(np.array([clip.emotion for clip in held_out]), guesses)
        log.info("unweighted recall on %d recordings of unseen speakers: %.1f%%", len(held_out), 100 * recall)


def _utterance(path: Path) -> Array:
    sample = read_sample(path)
    audio = sample.audio[:, :2]
    if len(audio) < sample.sample_rate_hz / 10 or not np.isfinite(audio).all() or not audio.any():
        raise DrivetoneError(f"{path} is silent, damaged or under 0.1 s; give a recording of speech")
    return soxr.resample(audio, sample.sample_rate_hz, SAMPLE_RATE_HZ)


def apply(arguments: Namespace) -> int:
    """A bad file is reported and the rest are still judged."""
    files, speech_out = arguments.files, arguments.speech_out
    if speech_out and (len(files) > 1 or speech_out.resolve() == files[0].resolve()):
        raise DrivetoneError("--speech-out is for one recording, and must not overwrite it")
    if speech_out:
        check_speech_path(speech_out)
    system, failed = load_model(arguments.model, arguments.paper), False
    for path in files:
        try:
            finding = system(_utterance(path))
        except DrivetoneError as error:
            log.error("%s", error if str(path) in str(error) else f"{path}: {error}")
            failed = True
            continue
        print(json.dumps({"file": str(path), "label": finding.label} | finding.details), flush=True)
        if speech_out:
            if finding.speech is None:
                raise DrivetoneError(f"{arguments.paper} resynthesises no speech; leave out --speech-out")
            with speech_file(speech_out) as file:
                file.write(finding.speech / max(1, np.abs(finding.speech).max()))
    return int(failed)
