"""The paper's experiment on RAVDESS, and its mask beside the daemon's."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from drivetone.dsp import Array
from drivetone_export.papers.model import Arrays
from drivetone_export.papers.speaker_id.identification import INPUTS, Identification
from drivetone_export.papers.speaker_id.identifier import spectrogram, train_identifier
from drivetone_export.papers.speaker_id.mask_comparison import compare_masks
from drivetone_export.papers.speaker_id.mixtures import synthetic_noises
from drivetone_export.papers.speaker_id.protocols import (
    Protocol,
    actors_clips,
    other_speakers,
    protocols,
    recorded_noises,
    segregator_mixtures,
    voices_of,
)
from drivetone_export.papers.speaker_id.report import Outcome, report
from drivetone_export.papers.speaker_id.segregator import Segregator, train_segregator
from drivetone_export.papers.speaker_id.sizes import sizes_for
from drivetone_export.papers.study import Study


def _trained_segregator(study: Study) -> Arrays:
    return train_segregator(segregator_mixtures(study), sizes_for(study.quick), study.rng("speaker-id", "segregator"))


def _pretrained_vgg(study: Study, segregator: Segregator) -> Arrays:
    """On other people's clean speech. Half of it is segregated, so that the weights favour neither input."""
    sizes, rng = sizes_for(study.quick), study.rng("speaker-id", "pretraining")
    clips = other_speakers(study, "train", sizes.pretraining_clips)
    clips *= 2 if study.quick else 1  # a quick run has one clip of a speaker, and one is held out
    spectrograms = [spectrogram(segregator(voice) if rng.integers(2) else voice) for voice in voices_of(clips)]
    speakers = [clip.speaker for clip in clips]
    return train_identifier(spectrograms, speakers, replace(sizes, vgg_epochs=sizes.pretraining_epochs), rng)


def _masks_on_test(study: Study, protocol: Protocol, segregator: Segregator) -> Arrays:
    return compare_masks(segregator, voices_of(protocol.test), recorded_noises(study), study.rng("speaker-id", "masks"))


def _masks_on_dev(study: Study, segregator: Segregator) -> Arrays:
    """In fresh synthetic noise, as all the recorded car noise is kept for testing."""
    voices, rng = voices_of(other_speakers(study, "dev", 300)), study.rng("speaker-id", "masks", "dev")
    return compare_masks(segregator, voices, synthetic_noises(voices, sizes_for(study.quick).noises, rng), rng)


def run(study: Study) -> None:
    arrays = study.kept("speaker-id-segregator", partial(_trained_segregator, study))
    segregator, clips = Segregator(arrays), actors_clips(study)
    chosen = protocols(study, clips)
    counts = {
        "RAVDESS": study.kept("speaker-id-masks", partial(_masks_on_test, study, chosen[-1], segregator)),
        "dev": study.kept("speaker-id-dev-masks", partial(_masks_on_dev, study, segregator)),
    }
    front_ends: list[Callable[[Array], Array]] = [segregator, np.asarray]
    pretrained = study.kept("speaker-id-pretrained", partial(_pretrained_vgg, study, segregator))
    systems = {
        name: Identification(study, clips, name, each, pretrained)
        for name, each in zip(INPUTS, front_ends, strict=True)
    }
    outcomes = [Outcome(protocol, {name: each(protocol) for name, each in systems.items()}) for protocol in chosen]
    report(study, outcomes, counts, arrays["mask.curve"])
