"""From the embeddings of a drive's utterances to who is driving."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from drivetone.dsp import Array
from drivetone.identity.card import Foreignness, Thresholds
from drivetone.identity.driver import Driver
from drivetone.identity.normalisation import shared_likeness
from drivetone.identity.plda import Plda

DECIDING_UTTERANCES = 3
_FULL_WEIGHT_S = 3.0  # a long utterance is still one mood and one moment's noise
USUAL_SNR_DB, _SNR_RANGE_DB = 10.0, (0, 25)  # on the road, and as far as scores were seen to follow it


class Embedded(NamedTuple):
    embedding: Array
    speech_s: float
    snr_db: float = USUAL_SNR_DB

    @property
    def weighted(self) -> Array:
        return self.embedding * math.sqrt(min(self.speech_s, _FULL_WEIGHT_S))


class Match(NamedTuple):
    name: str | None  # None for a stranger
    score: float  # with that driver's voiceprint, or with the nearest one
    changed: bool  # another person has just taken the wheel
    surely_theirs: bool = False  # the name is not merely held, and this utterance alone points to it too


def _pooled(embeddings: Iterable[Array]) -> Array:
    """Their sum, made an embedding again."""
    total: Array = np.array(list(embeddings), np.float32).sum(axis=0)
    total[:-1] /= np.linalg.norm(total[:-1]) + 1e-12
    total[-1] = 1 if total[-1] >= 0 else -1
    return total


def likeness(voiceprints: Array, embedding: Array, plda: Plda | None = None) -> Array:
    """Between the voices: the PLDA's score, or else their cosine."""
    return (plda or np.matmul)(voiceprints[..., :-1], embedding[:-1])


def _foreign_penalties(voiceprints: Array, foreign: Foreignness | None) -> Array:
    if foreign is None:
        return np.zeros(len(voiceprints))
    return np.maximum(0, voiceprints[:, :-1] @ np.array(foreign.axis) - foreign.allowance)


def voiceprint(utterances: Iterable[Embedded]) -> Array:
    """One embedding for a voice."""
    return _pooled(utterance.weighted for utterance in utterances)


class Matcher:
    """Names the driver from their last few utterances together.

    Utterances that sound like someone else are set aside while their shortfalls add up (Page's CUSUM). If the total
    dies away they were a mood or a passenger, and are dropped; if it reaches the limit they are a new driver's first.
    """

    def __init__(
        self, thresholds: Thresholds, drivers: Sequence[Driver], leniency: float = 0, plda: Plda | None = None
    ) -> None:
        self._thresholds, self._plda = thresholds, plda
        self._names = [driver.name for driver in drivers]
        self._voiceprints = np.stack([driver.voiceprint for driver in drivers])
        self._foreign_penalties = _foreign_penalties(self._voiceprints, thresholds.foreign)
        # The more are enrolled, the likelier a stranger is to resemble one of them.
        crowding = thresholds.per_doubling * math.log2(len(drivers))
        self._needed = np.add(thresholds.name, crowding - leniency)
        self.reset()

    def reset(self) -> None:
        self._heard: deque[Embedded] = deque(maxlen=len(self._needed))
        self._driver: int | None = None
        self.drop_doubt()

    def drop_doubt(self) -> None:
        """Forget the utterances that were set aside as someone else's."""
        self._aside: deque[Embedded] = deque(maxlen=len(self._needed))
        self._doubt = 0.0

    def process(self, embedding: Array, speech_s: float, snr_db: float = USUAL_SNR_DB) -> Match | None:
        """Take the next utterance. None until there is enough evidence, which is by the third."""
        utterance = Embedded(embedding, speech_s, snr_db)
        before, handed_over = self._driver, self._absorb(utterance)
        scores = self.scores(self._heard)
        self._driver = driver = self._choice(scores, before)
        if driver is None and len(self._heard) < DECIDING_UTTERANCES:
            return None
        changed = handed_over if before is None else driver != before
        if driver is None:
            return Match(None, float(scores.max()), changed)
        surely_theirs = not self._doubt and self._earns_name(driver, self._heard, [utterance])
        return Match(self._names[driver], float(scores[driver]), changed, surely_theirs)

    def scores(self, utterances: Sequence[Embedded]) -> Array:
        """Of these utterances together, with each voiceprint. The thresholds apply to these."""
        weighted_embeddings = [utterance.weighted for utterance in utterances]
        voice = _pooled(weighted_embeddings)
        likenesses, in_car = likeness(self._voiceprints, voice, self._plda), self._voiceprints[:, -1]
        elsewhere, both_close = in_car != voice[-1], np.maximum(in_car, voice[-1]) < 0
        microphones = self._thresholds.elsewhere * elsewhere - self._thresholds.close * both_close
        noise_db = USUAL_SNR_DB - float(np.clip([utterance.snr_db for utterance in utterances], *_SNR_RANGE_DB).mean())
        conditions = microphones + self._thresholds.per_db * noise_db
        return likenesses + conditions - self._penalties(likenesses, weighted_embeddings)

    def _penalties(self, likenesses: Array, weighted_embeddings: Sequence[Array]) -> Array:
        """The part of the likeness to each voiceprint that is not owed to who speaks."""
        if not (settings := self._thresholds.normalisation):
            return self._foreign_penalties
        return self._foreign_penalties + shared_likeness(settings, likenesses, weighted_embeddings)

    def _earns_name(self, driver: int, *stretches: Sequence[Embedded]) -> bool:
        """Whether each stretch of utterances is nearest this driver, and near enough."""
        return all(
            (scores := self.scores(stretch)).argmax() == driver and scores[driver] >= self._needed[len(stretch) - 1]
            for stretch in stretches
        )

    def _absorb(self, utterance: Embedded) -> bool:
        """Add the utterance to the driver's or set it aside. True if those set aside have become the driver's."""
        self._aside.append(utterance)
        if self._driver is not None or len(self._heard) >= DECIDING_UTTERANCES:
            # No one utterance counts for much, so that fewer than DECIDING_UTTERANCES never reach the limit.
            most = self._thresholds.change / (DECIDING_UTTERANCES - 0.5)
            self._doubt = max(0.0, self._doubt + min(self._shortfall(utterance), most))
        handed_over = self._doubt >= self._thresholds.change
        if handed_over:
            self._heard, self._aside, self._doubt = self._aside, self._heard, 0.0
        elif not self._doubt:
            self._heard.append(self._aside[-1])
        if not self._doubt:
            self._aside.clear()
        return handed_over

    def _shortfall(self, utterance: Embedded) -> float:
        """How much more the utterance sounds like somebody else than like the driver."""
        embedding, heard = utterance.embedding, [earlier.weighted for earlier in self._heard]
        voice, rivals = _pooled(heard), self.scores([utterance])
        # Their own voiceprint is no rival, even while it is too far off for them to be named.
        own = self.scores(self._heard).argmax() if self._driver is None else self._driver
        rivals[own] = -1
        penalty = self._penalties(likeness(self._voiceprints, embedding, self._plda), heard)[own]
        if self._driver is not None:
            voice = _pooled([voice, self._voiceprints[self._driver]])
        rival = rivals.max() if rivals.max() >= self._needed[0] else -1
        return float(max(self._thresholds.same_voice, rival) - likeness(voice, embedding, self._plda) + penalty)

    def _choice(self, scores: Array, held: int | None) -> int | None:
        count, best = len(self._heard), int(scores.argmax())
        needed = self._needed[count - 1]
        if held is not None and (
            count < DECIDING_UTTERANCES or scores[held] >= max(needed, scores[best]) - self._thresholds.hold
        ):
            return held
        return best if scores[best] >= needed + self._thresholds.early * (count < DECIDING_UTTERANCES) else None
