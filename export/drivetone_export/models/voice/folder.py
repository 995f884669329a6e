"""A voice model for `identity.model`: the shipped network, perhaps a pretrained one beside it, and their thresholds."""

import logging
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from drivetone.dsp import Array
from drivetone.errors import DrivetoneError
from drivetone.features.fbank import fbank
from drivetone.identity.card import CARD_NAME, SPEAKER_NAME, VOICE_FOLDER, Card, read_card
from drivetone.identity.plda import read_plda
from drivetone.inference.bundle import load_bundle
from drivetone.inference.network_folder import NetworkFolder, sha256
from drivetone.separation.utterance import Utterance
from drivetone_export.corpora.clip import Clip
from drivetone_export.models.voice.calibration import calibrated
from drivetone_export.models.voice.sessions import CALM, ENROLMENT_CLIPS, sessions
from drivetone_export.models.voice.speaker_model import Whitening, opened
from drivetone_export.models.voice.trials import LEAST_SPEAKERS, Trials
from drivetone_export.training.run import completed

log = logging.getLogger(__name__)

_CARS = 16


def write_card(card: Card, folder: Path) -> None:
    with completed(folder / CARD_NAME) as path:
        path.write_text(card.model_dump_json(indent=1, exclude_none=True) + "\n", encoding="utf-8")


def _actors_clips(clips: Sequence[Clip]) -> list[Clip]:
    clips = [clip for clip in clips if clip.split != "test" and clip.speaker]
    counts = Counter((clip.speaker, clip.emotion in CALM) for clip in clips)
    actors = {name for name, _ in counts if min(counts[name, True], counts[name, False]) >= ENROLMENT_CLIPS}
    if len(actors) < LEAST_SPEAKERS:
        raise DrivetoneError(
            f"{len(actors)} speakers outside the test split have {ENROLMENT_CLIPS} neutral recordings and as many "
            f"emotional ones; give at least {LEAST_SPEAKERS}, and better dozens"
        )
    log.info("hearing %d speakers close up and in %d simulated cabins", len(actors), _CARS)
    # A corpus of a few sentences would leave no other words for the drives, so its takes alone are kept apart.
    sentence_counts = Counter(speaker for speaker, _ in {(clip.speaker, clip.text) for clip in clips})
    return [
        clip if sentence_counts[clip.speaker] > ENROLMENT_CLIPS else replace(clip, text="")
        for clip in clips
        if clip.speaker in actors
    ]


def build_folder(clips: Sequence[Clip], speaker_model: Path | None, out: Path) -> None:
    """Voiceprints hang on the model that made them, so one that exists is never overwritten."""
    if (out / CARD_NAME).exists():
        raise DrivetoneError(f"{out} already holds a voice model; choose a new --out")
    shipped, plda = read_card(), None if speaker_model else read_plda()  # it knows the shipped network's vectors alone
    shipped = shipped.model_copy(update={"plda_sha256": plda and shipped.plda_sha256})
    files = NetworkFolder(VOICE_FOLDER, shipped.checksums)
    own, pretrained = files.open("voice"), speaker_model and opened(speaker_model)
    clips, rng = _actors_clips(clips), np.random.default_rng(0)
    for name in (*files.checksums, SPEAKER_NAME):  # the shipped files may be left from a run that was cut short
        if (out / name).exists() and sha256(out / name) != files.checksums.get(name):
            raise DrivetoneError(f"{out} already holds another {name}; choose a new --out")
    for name in files.checksums:
        with completed(out / name) as path:
            shutil.copyfile(files.checked_file(name), path)
    pretrained_voices = []

    def features_of(utterance: Utterance) -> Array:
        if pretrained:
            pretrained_voices.append(pretrained(fbank(utterance.beam())[None])[0][0])
        return own(utterance.mel()[None])[0][0]

    speech = sessions(clips, load_bundle("lite"), features_of, _CARS, rng)
    voices, speaker_sha256, outward = np.array([item.features for item in speech]), None, None
    if speaker_model:
        rows = np.array(pretrained_voices)
        whitening = Whitening.fitted(rows, speech)
        outward = np.concatenate([np.zeros(voices.shape[1]), whitening.outward])
        voices = np.hstack([voices, whitening(rows)])
    thresholds = calibrated([Trials(speech, voices)], rng, plda=plda, outward=outward)
    if speaker_model:
        with completed(out / SPEAKER_NAME) as path:
            whitening.append_to(speaker_model, path)
        speaker_sha256 = sha256(out / SPEAKER_NAME)
    write_card(shipped.model_copy(update={"speaker_sha256": speaker_sha256, "thresholds": thresholds}), out)
    log.info("wrote %s; point identity.model at it, and enrol the drivers", out)
