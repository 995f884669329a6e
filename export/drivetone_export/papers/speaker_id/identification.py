"""Every classifier's guesses in every condition, with or without segregation."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

import numpy as np

from drivetone.dsp import Array
from drivetone_export.corpora.clip import Clip
from drivetone_export.papers.model import Arrays
from drivetone_export.papers.sampling import in_noise
from drivetone_export.papers.speaker_id.baselines import BASELINES, baseline_guesses, cepstra
from drivetone_export.papers.speaker_id.identifier import Identifier, spectrogram, train_identifier
from drivetone_export.papers.speaker_id.mixtures import noise_number, training_copies
from drivetone_export.papers.speaker_id.protocols import CONDITIONS, Fold, Protocol, recorded_noises, voices_of
from drivetone_export.papers.speaker_id.sizes import sizes_for
from drivetone_export.papers.speaker_id.units import levelled
from drivetone_export.papers.study import Study

NETWORK = "SpeechVGG"
CLASSIFIERS = (NETWORK, *BASELINES)
INPUTS = ("segregated", "unsegregated")


class Identification:
    """The classifiers behind one front end, which hears each recording once for all the protocols."""

    def __init__(self, study: Study, clips: Sequence[Clip], name: str, front_end: Callable[[Array], Array]) -> None:
        self._study, self._clips, self._front_end = study, clips, front_end
        self._name, self._sizes = f"speaker-id-{name}", sizes_for(study.quick)
        self._copies = cache(self._all_copies)

    def __call__(self, protocol: Protocol) -> Arrays:
        """Each classifier's guesses (conditions, test clips), and SpeechVGG's mean learning `curve`."""
        networks = self._kept(self._network, "network", protocol, protocol.folds[: protocol.network_folds])
        baselines = self._kept(self._baselines, "baselines", protocol, protocol.folds)
        guesses = {
            name: np.hstack([part[name].reshape(len(CONDITIONS), -1) for part in parts])
            for name, parts in ({NETWORK: networks} | dict.fromkeys(BASELINES, baselines)).items()
        }
        return guesses | {"curve": np.mean([part["curve"] for part in networks], axis=0)}

    def _kept(
        self, guess: Callable[[Fold, bool], Arrays], what: str, protocol: Protocol, folds: Sequence[Fold]
    ) -> list[Arrays]:
        name = f"{self._name}-{protocol.name}-{what}"
        return [self._study.kept(f"{name}-{f.name}", partial(guess, f, protocol.trained_in_noise)) for f in folds]

    def _heard(self, what: str, mixtures: Iterable[Array]) -> list[Array]:
        def packed() -> Arrays:
            parts = [levelled(self._front_end(audio)).astype(np.float16) for audio in mixtures]
            return {"audio": np.concatenate(parts), "ends": np.cumsum([len(part) for part in parts])}

        kept = self._study.kept(f"{self._name}-{what}-audio", packed)
        return np.split(kept["audio"], kept["ends"][:-1])

    def _all_copies(self) -> dict[Clip, list[Array]]:
        """Each clip clean, and then in synthesised noise."""
        rng = self._study.rng("speaker-id", "copies")
        heard = self._heard("training", training_copies(voices_of(self._clips), self._sizes, rng))
        return {clip: heard[index :: len(self._clips)] for index, clip in enumerate(self._clips)}

    def _test_mixtures(self, fold: Fold) -> Iterator[Array]:
        rng, noises = self._study.rng("speaker-id", fold.name), recorded_noises(self._study)
        for snr_db in CONDITIONS.values():
            for index, voice in enumerate(voices_of(fold.test)):
                yield voice if snr_db is None else in_noise(voice, noise_number(index, noises, rng), snr_db, rng)

    def _audio(self, fold: Fold, in_noise_too: bool) -> tuple[list[Array], list[Array]]:
        """To train on, one copy after another, and to test, one condition after another."""
        count = 1 + in_noise_too * self._sizes.noisy_copies
        train = [self._copies()[clip][copy] for copy in range(count) for clip in fold.train]
        return train, self._heard(fold.name, self._test_mixtures(fold))

    def _network(self, fold: Fold, in_noise_too: bool) -> Arrays:
        (train, test), speakers = self._audio(fold, in_noise_too), [clip.speaker for clip in fold.train]
        rng = self._study.rng("speaker-id", fold.name, "vgg")
        network = train_identifier([spectrogram(audio) for audio in train], speakers, self._sizes, rng)
        identifier = Identifier(network)
        guesses = np.array([identifier.speakers[identifier(audio).argmax()] for audio in test])
        return {NETWORK: guesses, "curve": network["vgg.curve"]}

    def _baselines(self, fold: Fold, in_noise_too: bool) -> Arrays:
        train, test = ([cepstra(audio) for audio in side] for side in self._audio(fold, in_noise_too))
        speakers = np.resize([clip.speaker for clip in fold.train], len(train))
        return baseline_guesses(train, speakers, test, self._sizes.gmm_components)
