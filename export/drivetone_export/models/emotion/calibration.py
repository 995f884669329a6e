"""Making scores mean what they say, and choosing when to say `uncertain`. Fitted on dev alone."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.optimize import minimize

from drivetone.dsp import Array
from drivetone.emotion.reference import Reading, Reference
from drivetone.emotion.scores import blend, softmax
from drivetone.inference.manifest import Calibration, Manifest, Role, Variation
from drivetone_export.models.emotion.examples import Lessons
from drivetone_export.models.emotion.head import calm_references
from drivetone_export.recipe import Thresholds

# Dev's few actors overdo anger, and offsets that suited them alone would miss it in a restrained voice.
_OFFSET_PENALTY = 0.06
_CONFIDENCES = np.round(np.arange(0.3, 0.96, 0.01), 2)
_CALM_BONUSES = np.arange(0, 2.01, 0.1)
_PRIOR_ROWS, _PRIOR_VARIANCE = 5, 0.5  # keeps a covariance sound when dev is tiny
_SAME_VOICE_QUANTILES = (0.04, 0.15)  # of a driver's own utterances: at any time, and after a pause


@dataclass(frozen=True)
class DevScores:
    """Dev's spoken utterances, session by session, in the order in which they were heard."""

    outputs: dict[Role, Array]  # (utterances, labels + 2 + VOICE_SIZE)
    lessons: Lessons
    is_final: Array
    calm_index: int

    @property
    def truth(self) -> Array:
        return self.lessons.targets.argmax(axis=1)

    def relative(self, values: Array) -> Array:
        """Less the mean of the session's other calm final utterances, or else of everyone's."""
        references = calm_references(self.lessons._replace(is_calm=self.lessons.is_calm & self.is_final))
        centred = values - self.usual(values)
        return centred - references @ centred

    def usual(self, values: Array) -> Array:
        is_calm = self.lessons.is_calm & self.is_final
        return values[is_calm if is_calm.any() else self.is_final].mean(axis=0)


def calibration_error(confidence: Array, right: Array, bins: int = 10) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, over bins of equal width."""
    index = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(index, confidence - right, bins)).sum() / len(confidence))


def _balance(groups: Array) -> Array:
    weights = 1 / np.bincount(groups)[groups]
    return weights / weights.sum()


def fit_scale(dev: DevScores, roles: tuple[Role, ...], chosen: Array) -> Calibration:
    """The networks' weights and the calm logits under which the `chosen` utterances' labels are likeliest."""
    count = dev.lessons.targets.shape[1]
    chosen = chosen & dev.lessons.is_rated if (chosen & dev.lessons.is_rated).any() else chosen
    relative = np.stack([dev.relative(dev.outputs[role][:, :count])[chosen] for role in roles], axis=2)
    truth = dev.truth[chosen]
    balance = _balance(truth)

    def cost(values: Array) -> float:
        scores = softmax(relative @ values[: len(roles)] + values[len(roles) :])
        surprise = -np.log(scores[np.arange(len(scores)), truth] + 1e-12)
        return float(
            balance @ surprise + _OFFSET_PENALTY * np.sum(np.delete(values[len(roles) :], dev.calm_index) ** 2)
        )

    bounds = [(0.05, 20)] * len(roles) + [(-4, 4)] * count
    found = minimize(cost, np.r_[np.ones(len(roles)), np.zeros(count)], bounds=bounds).x.round(4)
    weights = dict(zip(roles, found.tolist(), strict=False))
    usual = dev.usual(sum(weight * dev.outputs[role][:, :count].astype(float) for role, weight in weights.items()))  # type: ignore[arg-type]
    return Calibration(
        weights=weights,
        usual=usual.round(4).tolist(),
        calm_logits=found[len(roles) :].tolist(),
        calm_confidence=0,
        emotion_confidence=0,
    )


def _covariance(rows: Array) -> list[list[float]]:
    prior = _PRIOR_VARIANCE * (np.eye(rows.shape[1]) - 1 / rows.shape[1])
    return ((rows.T @ rows + _PRIOR_ROWS * prior) / (len(rows) + _PRIOR_ROWS)).round(5).tolist()


def fit_variation(dev: DevScores, final: Calibration) -> Variation:
    heard, lessons = blend(final, dev.outputs), dev.lessons
    relative, is_calm = dev.relative(heard.logits), lessons.is_calm & dev.is_final
    shifts = np.zeros((heard.logits.shape[1],) * 2)
    for label in set(dev.truth[dev.is_final]) - {dev.calm_index}:
        shifts[label] = relative[dev.is_final & (dev.truth == label)].mean(axis=0)
    sessions = [lessons.sessions == session for session in np.unique(lessons.sessions[is_calm])]
    means = np.array([heard.logits[own & is_calm].mean(axis=0) for own in sessions]).reshape(-1, len(shifts))
    voices = calm_references(lessons._replace(is_calm=is_calm)) @ heard.voice
    lengths = np.linalg.norm(voices, axis=1)
    known = dev.is_final & (lengths > 0)
    cosines = np.sum(voices * heard.voice, axis=1)[known] / lengths[known]
    same_voice = np.quantile(cosines, _SAME_VOICE_QUANTILES).round(3).tolist() if known.any() else (-1, -1)
    return Variation(
        shifts=shifts.round(4).tolist(),
        within=_covariance(relative[is_calm]),
        between=_covariance(means),
        same_voice=same_voice[0],
        same_voice_after_pause=same_voice[1],
    )


def departures(dev: DevScores, manifest: Manifest) -> Array:
    """Each utterance's logits less the reference that the daemon would have had by then."""
    final, early = (blend(kind, dev.outputs) for kind in (manifest.final, manifest.provisional))
    reference, found = Reference(manifest), []
    for _, rows in groupby(range(len(dev.is_final)), dev.lessons.sessions.__getitem__):
        reference.reset()
        for row in rows:
            if dev.is_final[row]:
                reading = Reading(final.logits[row], early.logits[row], final.voice[row], 0, 0)
                found.append(reference.compare(reading).logits)
                reference.learn(reading)
            else:
                found.append(reference.compare_provisional(early.logits[row]))
    return np.array(found)


def with_thresholds(
    scaled: Calibration, dev: DevScores, logits: Array, chosen: Array, wanted: Thresholds
) -> Calibration:
    """Favour the calm label as little as ordinary speech allows, and then label as much as precision allows.

    Ordinary speech counts twice: against its own voice, and as a stranger's first words.
    """
    is_ordinary = chosen & ~dev.lessons.is_rated
    rated = chosen & dev.lessons.is_rated if (chosen & dev.lessons.is_rated).any() else chosen
    ordinary = np.r_[logits[is_ordinary], blend(scaled, dev.outputs).logits[is_ordinary]]
    found = []
    for bonus in _CALM_BONUSES:
        calm_logits = np.array(scaled.calm_logits) + bonus * (np.arange(logits.shape[1]) == dev.calm_index)
        scores = softmax(logits[rated] + calm_logits), softmax(ordinary + calm_logits)
        calm, emotion, is_enough = _confidences(*scores, dev.truth[rated], dev.calm_index, wanted)
        # Where precision rules that out, calm must at least be the top score that often.
        leads = np.sum(scores[1].argmax(axis=1) == dev.calm_index) >= wanted.ordinary_called_calm * len(ordinary)
        update = {"calm_confidence": calm, "emotion_confidence": emotion}
        found.append(((is_enough, leads), update | {"calm_logits": tuple(calm_logits.round(4).tolist())}))
    return scaled.model_copy(update=max(found, key=lambda item: item[0])[1])


def _confidences(
    rated: Array, ordinary: Array, truth: Array, calm_index: int, wanted: Thresholds
) -> tuple[float, float, bool]:
    """The pair that labels most, and whether it calls enough ordinary speech calm.

    Naming an emotion never takes less confidence than calling speech calm.
    """

    def counts(scores: Array, counted: Array) -> tuple[Array, Array]:
        """Of calm labels down the first axis and emotions along the second, at each confidence."""
        sure, is_calm = (scores.max(axis=1) >= _CONFIDENCES[:, None]) & counted, scores.argmax(axis=1) == calm_index
        return (sure & is_calm).sum(axis=1)[:, None], (sure & ~is_calm).sum(axis=1)[None]

    labelled = np.add(*counts(rated, np.ones(len(rated), bool)))
    right = np.add(*counts(rated, rated.argmax(axis=1) == truth))
    called_calm, alarmed = counts(ordinary, np.ones(len(ordinary), bool))
    is_safe = (right >= wanted.labels_right * labelled) & (alarmed <= wanted.ordinary_called_emotional * len(ordinary))
    is_safe &= _CONFIDENCES[:, None] <= _CONFIDENCES
    is_enough = is_safe & (called_calm >= wanted.ordinary_called_calm * len(ordinary))
    merit = np.where(is_enough if is_enough.any() else is_safe, labelled, -1)
    calm, emotion = np.unravel_index(merit.argmax(), merit.shape) if is_safe.any() else (-1, -1)
    return float(_CONFIDENCES[calm]), float(_CONFIDENCES[emotion]), bool(is_enough.any())
