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

CLASSIFIERS = ("SpeechVGG", *BASELINES)
INPUTS = ("segregated", "unsegregated")


class Identification:
    """The classifiers behind one front end, which hears each recording once for all the protocols."""

    def __init__(
        self, study: Study, clips: Sequence[Clip], name: str, front_end: Callable[[Array], Array], pretrained: Arrays
    ) -> None:
        self._study, self._clips, self._front_end, self._pretrained = study, clips, front_end, pretrained
        self._name, self._sizes = f"speaker-id-{name}", sizes_for(study.quick)
        self._copies = cache(self._all_copies)

    def __call__(self, protocol: Protocol) -> Arrays:
        """Each classifier's guesses (conditions, test clips), and SpeechVGG's mean learning `curve`."""
        parts = [
            self._study.kept(
                f"{self._name}-{protocol.name}-{fold.name}", partial(self._guesses, fold, protocol.trained_in_noise)
            )
            for fold in protocol.folds
        ]
        guesses = {name: np.hstack([part[name] for part in parts]) for name in CLASSIFIERS}
        return guesses | {"curve": np.mean([part["curve"] for part in parts], axis=0)}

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

    def _guesses(self, fold: Fold, in_noise_too: bool) -> Arrays:
        count, speakers = 1 + in_noise_too * self._sizes.noisy_copies, [clip.speaker for clip in fold.train]
        train = [self._copies()[clip][copy] for copy in range(count) for clip in fold.train]
        test, rng = self._heard(fold.name, self._test_mixtures(fold)), self._study.rng("speaker-id", fold.name, "vgg")
        pretrained = None if in_noise_too else self._pretrained  # its frozen blocks could not learn noise
        network = train_identifier([*map(spectrogram, train)], speakers, self._sizes, rng, pretrained)
        identifier = Identifier(network)
        guesses = {"SpeechVGG": np.array([identifier.speakers[identifier(audio).argmax()] for audio in test])}
        taught, tested = ([cepstra(audio) for audio in side] for side in (train, test))
        guesses |= baseline_guesses(taught, np.tile(speakers, count), tested, self._sizes.gmm_components)
        return {name: x.reshape(len(CONDITIONS), -1) for name, x in guesses.items()} | {"curve": network["vgg.curve"]}
