"""How this driver usually sounds, learnt from their latest utterances. It is in memory unless they are enrolled."""

import zlib
from collections import deque
from typing import NamedTuple

import numpy as np

from drivetone.dsp import Array
from drivetone.emotion.usual_voice import UsualVoice
from drivetone.inference.manifest import Manifest

_MEMORY_UTTERANCES, _MOST_EMOTIONAL_UTTERANCES = 40, 12
_SETTLED_UTTERANCES = 3
_EARLY_UTTERANCES = 4  # an alert takes three angry utterances among about four
_LATEST_WEIGHTS = np.array([0.6, 0.4, 0.3])  # a mood that has just begun must not become usual before it is noticed
_MOST_SAVED_UTTERANCES = 3  # what earlier drives count for: a voice differs from day to day
_OTHERS_UTTERANCES = 0.7  # what other people's calm speech counts for, in provisional events
_SPREAD_PRIOR, _SPREAD_PRIOR_UTTERANCES, _SPREAD_CLIP = 1.25, 2, 2.75  # in multiples of other people's spread
_EARLY_DOUBT = 5  # before there is a reference, the spread is taken to be this much wider, in variance
_STRANGER_SPREADS = 2.3  # how far calm speech strays from other people's, in multiples of the spread within a voice
_FOREIGN_SHARE = 0.45  # of a departure that is believed when the voice is nothing like the driver's
_FOREIGN_COSINES = np.array([-0.2, 0.05])  # about `same_voice`. Anger itself makes a voice less like its owner's
_THIN_ANGER = 0.35  # of anger's shift, by which thin microphones move every voice
_PAUSE_S = 60  # long enough to change drivers
_MOST_DOUBT, _CHANGE_DOUBT = 0.22, 0.6  # sums of how far voices fall short of being the driver's


class Reading(NamedTuple):
    """What the networks make of one final utterance. Logits are 0 at other people's calm speech."""

    logits: Array
    provisional_logits: Array  # from the networks that give provisional events
    voice: Array  # a unit vector, or zeros if the bundle has none
    noise_db: float
    at_s: float
    thinness: float = 0  # from 0 to 1: how surely the microphones cut the bass and lift the treble


class Departure(NamedTuple):
    logits: Array  # less this driver's usual ones
    spreads: Array  # how far each strays in their ordinary speech, with the doubt about that
    noise_rise_db: float
    from_others: "Departure | None" = None  # if a driver's first words sound angry: from anyone's calm speech


class SavedReference(NamedTuple):
    """All that is kept between drives."""

    difference: tuple[float, ...]  # from other people's calm logits: the final ones, then any provisional ones
    utterances: int


class Reference:
    """Starts again by itself when several utterances in a row are another voice's."""

    def __init__(self, manifest: Manifest) -> None:
        self._variation, self._size = manifest.variation, len(manifest.labels)
        self._usual_voice = UsualVoice(manifest.variation, manifest.labels.index(manifest.calm_label))
        self._calm_logits, self._is_anger = np.array(manifest.final.calm_logits), np.equal(manifest.labels, "angry")
        within = np.sqrt(np.diag(manifest.variation.within))
        self._others_spreads, self._stranger_spreads = _SPREAD_PRIOR * within, _STRANGER_SPREADS * within
        self._thin_shift = _THIN_ANGER * (self._is_anger @ np.array(manifest.variation.shifts))
        # A saved reference fits only the bundle that made it.
        self.key = f"{zlib.crc32(np.array(manifest.final.calm_logits, '<f8').tobytes()):08x}"
        self.reset()

    def reset(self, keep_latest: int = 0) -> None:
        """Forget the driver, except for the utterances that were already the next one's."""
        kept = list(self._memory)[-keep_latest:] if keep_latest else []
        self._memory: deque[Reading] = deque(kept, _MEMORY_UTTERANCES)
        self._doubt, self._doubted, self._has_paused = 0.0, 0, False
        self.start_from(SavedReference((0,) * self._size, 0))

    def start_from(self, saved: SavedReference) -> None:
        if (difference := self._difference(saved)) is not None:
            self._prior, self._prior_utterances = difference, min(saved.utterances, _MOST_SAVED_UTTERANCES)
            self._offsets = difference.copy()
            self._refit()

    def compare(self, reading: Reading) -> Departure:
        likeness = 1.0  # the less like the driver it is, the less their baseline says of it
        if self._voice is not None:
            cosines = self._variation.same_voice + _FOREIGN_COSINES
            likeness = float(np.interp(reading.voice @ self._voice, cosines, (0, 1)))
        from_others = reading.logits - reading.thinness * self._thin_shift
        from_own = reading.logits - self._offsets[0] if self._memory or self._prior_utterances else from_others
        logits = (likeness * from_own + (1 - likeness) * from_others) * np.interp(likeness, (0, 1), (_FOREIGN_SHARE, 1))
        spreads = self._spreads * np.sqrt(1 + _EARLY_DOUBT / (len(self._memory) + self._prior_utterances + 0.5))
        departure = Departure(logits, spreads, reading.noise_db - self._noise_db if self._memory else 0)
        is_young = len(self._memory) < _EARLY_UTTERANCES and not self._prior_utterances
        if not (is_young and self._sounds_angry(from_others)):
            return departure
        # So young a baseline takes in much of an outburst from the first word.
        return departure._replace(from_others=Departure(from_others, self._stranger_spreads, departure.noise_rise_db))

    @property
    def knows_voice(self) -> bool:
        return self._voice is not None

    def could_be_driver(self, voice: Array) -> bool:
        """Only once it `knows_voice`."""
        return float(voice @ self._voice) >= self._variation.same_voice_after_pause

    def compare_provisional(self, logits: Array) -> Array:
        return logits - self._offsets[1]

    def learn(self, reading: Reading) -> None:
        self._has_paused |= self._follows_a_pause(reading)
        self._doubt = max(0, self._doubt + min(self._shortfall(reading), _MOST_DOUBT))
        self._doubted = self._doubted + 1 if self._doubt else 0
        self._has_paused &= bool(self._doubt)
        self._memory.append(reading)
        if self._doubt >= _CHANGE_DOUBT:
            self.reset(keep_latest=self._doubted)
        else:
            self._refit()
            emotional = np.flatnonzero(self._calmness < 0.5)
            if _MOST_EMOTIONAL_UTTERANCES < len(emotional) <= len(self._memory) - _SETTLED_UTTERANCES:
                del self._memory[emotional[0]]  # so that a long bad mood never crowds calm speech out

    def saved_with_latest(self, saved: SavedReference | None) -> SavedReference | None:
        """`saved` with the latest utterance added, if that was calm. No other utterance has any part in it."""
        if not self._memory or self._doubt or self._calmness[-1] < 0.5:
            return saved
        difference = self._difference(saved) if saved else None
        count = min(saved.utterances + 1, _MEMORY_UTTERANCES) if saved and difference is not None else 1
        latest = np.array([self._memory[-1].logits, self._memory[-1].provisional_logits])
        mean = latest if difference is None else difference + (latest - difference) / count
        return SavedReference(tuple(mean.ravel().round(4).tolist()), count)

    def _difference(self, saved: SavedReference) -> Array | None:
        """(2, labels), or None for one that is damaged."""
        if len(saved.difference) not in (self._size, 2 * self._size) or saved.utterances < 0:
            return None
        return np.pad(np.array(saved.difference, float), (0, 2 * self._size - len(saved.difference))).reshape(2, -1)

    def _follows_a_pause(self, reading: Reading) -> bool:
        return bool(self._memory) and reading.at_s - self._memory[-1].at_s >= _PAUSE_S

    def _shortfall(self, reading: Reading) -> float:
        """Positive if the voice is less like the driver's than the driver's own nearly always is."""
        if self._voice is None:
            return -1
        paused = self._has_paused or self._follows_a_pause(reading)
        needed = self._variation.same_voice_after_pause if paused else self._variation.same_voice
        if self._sounds_angry(self.compare(reading).logits):  # a new reference would take that anger for usual
            needed = self._variation.same_voice + _FOREIGN_COSINES[0]
        return needed - float(reading.voice @ self._voice)

    def _refit(self) -> None:
        self._spreads, self._voice = self._others_spreads, None
        if not self._memory:
            return
        logits, provisional, voices, noise_db, _, thinness = map(np.array, zip(*self._memory, strict=True))
        weights = np.ones(len(logits))
        weights[-len(_LATEST_WEIGHTS) :] = _LATEST_WEIGHTS[-len(logits) :]
        weights /= weights.max()
        prior = self._prior + (0 if self._prior_utterances else thinness.mean() * self._thin_shift)
        offset, calmness = self._usual_voice.fit(logits, weights, self._offsets[0], prior[0], self._prior_utterances)
        calm, prior_weight = weights * calmness, _OTHERS_UTTERANCES + self._prior_utterances
        self._offsets = np.array([offset, (calm @ provisional + prior_weight * prior[1]) / (calm.sum() + prior_weight)])
        noise_db = noise_db[np.isfinite(noise_db)]  # or after a mute, the cabin would seem to have grown loud
        self._calmness, self._noise_db = calmness, float(noise_db.mean()) if len(noise_db) else np.inf
        settled, departures = slice(-len(_LATEST_WEIGHTS)), logits - offset
        self._spreads = self._spreads_of(departures[settled][~self._in_bursts(departures)[settled]])
        trusted = voices[: max(0, len(voices) - self._doubted)]
        if len(trusted) >= _SETTLED_UTTERANCES and (length := np.linalg.norm(voice := trusted.sum(axis=0))):
            self._voice = voice / length

    def _sounds_angry(self, departures: Array) -> Array:
        """Whether anger has the highest score."""
        return self._is_anger[(departures + self._calm_logits).argmax(axis=-1)]

    def _in_bursts(self, departures: Array) -> Array:
        """One angry sound alone may be how this voice strays. A burst must not hide the next by widening the spread."""
        angry = np.r_[False, self._sounds_angry(departures), False]
        return angry[1:-1] & (angry[:-2] | angry[2:])

    def _spreads_of(self, departures: Array) -> Array:
        """Clipped, so that one stray utterance does not widen them much."""
        prior = variances = self._others_spreads**2
        for _ in range(2):
            squares = np.minimum(departures**2, _SPREAD_CLIP**2 * variances).sum(axis=0)
            variances = (squares + _SPREAD_PRIOR_UTTERANCES * prior) / (len(departures) + _SPREAD_PRIOR_UTTERANCES)
        return np.sqrt(variances)
