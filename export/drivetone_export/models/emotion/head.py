"""An emotion network's last layer, fitted on its pooled features.

The labels' part is a ridge regression on each utterance less the same voice's calm speech. Its strong penalty is what
carries over to other languages and manners. Being linear, it cannot learn that unfamiliar words are calm.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, sparse, special

from drivetone.dsp import Array
from drivetone.inference.manifest import MANNER_GAIN, VOICE_SIZE
from drivetone_export.models.emotion.examples import Lessons

_LEAST_REFERENCE_UTTERANCES = 2
# Against 1 for emotional speech: ordinary speech beside its own voice, and with no reference at all.
_ORDINARY_WEIGHT, _UNREFERENCED_WEIGHT = 0.6, 0.2
_MANNER_PENALTY, _VOICE_PENALTY = 0.1, 0.3
_GAIN_PENALTY = 1e-4  # only so that a perfect separation has a finite gain
_MOST_VOICE_UTTERANCES = 20
_MANNER_PROBING, _VOICE_PROBING, _OTHER_PROBING = 0.3, 0.3, 0.5  # variances, against 1 for the labels
_NEVER = -30.0
_TARGET_LOGIT, _VOICE_SCALE = 6, 0.1  # so that one tolerance suits every output


class Head(NamedTuple):
    weights: Array  # (features, labels + 2 + VOICE_SIZE)
    bias: Array


def calm_references(lessons: Lessons) -> sparse.csr_array:
    """(utterances, utterances): weights that give each one the mean of its session's other calm utterances."""
    session = np.unique(lessons.sessions, return_inverse=True)[1]
    member = sparse.csr_array((lessons.is_spoken * 1.0, (np.arange(len(session)), session)))
    others = (member @ (member * lessons.is_calm[:, None]).T).tolil()
    others.setdiag(0)
    counts = others.sum(axis=1)
    return sparse.csr_array(others.tocsr() * ((counts >= _LEAST_REFERENCE_UTTERANCES) / np.maximum(counts, 1))[:, None])


def fit_head(features: Array, lessons: Lessons, penalty: float, prior: Head | None = None, blocks: int = 1) -> Head:
    """`features` is (utterances, features), in so many equal `blocks` of one kind.

    With a `prior`, the penalty draws the fit towards it and not to zero.
    """
    count, references = lessons.targets.shape[1], calm_references(lessons).astype(np.float32)
    has_reference = references.sum(axis=1) > 0
    centre = features[lessons.is_calm if lessons.is_calm.any() else lessons.is_spoken].mean(axis=0)
    centred = features - centre
    relative = centred - references @ centred
    scale = np.sqrt(np.mean(relative[lessons.is_spoken] ** 2, axis=0)) + 1e-3
    start = prior or Head(np.zeros((len(scale), count + 2 + VOICE_SIZE), np.float32), np.zeros(count + 2 + VOICE_SIZE))
    weights, bias = start.weights * scale[:, None], start.bias + centre @ start.weights
    centred /= scale
    relative /= scale

    is_ordinary = lessons.is_spoken & ~lessons.is_rated
    groups = [
        (relative, lessons.is_rated & has_reference if has_reference.any() else lessons.is_rated, 1),
        (relative, is_ordinary & has_reference, _ORDINARY_WEIGHT),
        (centred, is_ordinary, _UNREFERENCED_WEIGHT),
    ]
    rows = np.concatenate([own[chosen] for own, chosen, _ in groups])
    targets = _TARGET_LOGIT * np.concatenate([lessons.targets[chosen] for _, chosen, _ in groups])
    shares = np.concatenate([share * _normalised(lessons.weights[chosen]) for _, chosen, share in groups])
    emphasis = _emphasis(rows, targets, shares, blocks)
    change = ridge(rows * emphasis, targets - rows @ weights[:, :count], shares, penalty)
    weights[:, :count] += emphasis[:, None] * change
    for column, is_so in enumerate(lessons.manners.T > 0, start=count):
        if is_so.any():
            logits = MANNER_GAIN * (centred @ weights[:, column] + bias[column])
            change, bias_change = (_moved_manner if prior else _new_manner)(centred, is_so, logits)
            weights[:, column] += change / MANNER_GAIN
            bias[column] += bias_change / MANNER_GAIN
        elif not prior:
            bias[column] = _NEVER
    if not prior:
        voices = centred[lessons.is_spoken]
        weights[:, -VOICE_SIZE:] = _VOICE_SCALE * _voice_axes(voices, lessons.speakers[lessons.is_spoken])
        bias[-VOICE_SIZE:] = -voices.mean(axis=0) @ weights[:, -VOICE_SIZE:]
    weights = weights / scale[:, None]
    return Head(weights.astype(np.float32), (bias - centre @ weights).astype(np.float32))


def probes(head: Head, features: Array, count: int, rng: np.random.Generator) -> Array:
    """(count, features): random directions, mostly those that the head reads, and some in which utterances differ."""
    labels = head.weights.shape[1] - 2 - VOICE_SIZE
    shares = np.repeat([1 / labels, _MANNER_PROBING / 2, _VOICE_PROBING / VOICE_SIZE], [labels, 2, VOICE_SIZE])
    read = head.weights * np.sqrt(shares / ((features @ head.weights).var(axis=0) + 1e-9))
    first, second = features[rng.integers(len(features), size=(2, count))]
    differences = (first - second) / (features.var(axis=0) + 1e-6)
    others = differences * np.sqrt(_OTHER_PROBING / ((features @ differences.T).var(axis=0) + 1e-9))[:, None]
    return rng.standard_normal((count, len(shares))) @ read.T + others


def _new_manner(rows: Array, is_so: Array, logits: Array) -> tuple[Array, float]:
    """A penalty strong enough for unfamiliar laughs leaves the probabilities timid, so their gain is fitted again."""
    axis = _logistic(rows, is_so, logits, _MANNER_PENALTY, keeps_bias=False)[0]
    (gain,), bias = _logistic(rows @ axis[:, None].astype(np.float32), is_so, logits, _GAIN_PENALTY, keeps_bias=False)
    return gain * axis, bias


def _moved_manner(rows: Array, is_so: Array, logits: Array) -> tuple[Array, float]:
    return _logistic(rows, is_so, logits, 3 * _MANNER_PENALTY, keeps_bias=True)


def _normalised(weights: Array) -> Array:
    return weights / max(weights.sum(), 1e-9)


def _emphasis(rows: Array, targets: Array, shares: Array, blocks: int) -> Array:
    """Each feature's, by how much its block follows the labels. Blocks that say little would mostly add noise."""
    shares = _normalised(shares)
    covariances = rows.T @ (shares[:, None] * (targets - shares @ targets)).astype(np.float32)
    strengths = np.square(covariances).reshape(blocks, -1).mean(axis=1) + 1e-9
    return np.repeat(strengths / np.sqrt(np.mean(strengths**2)), len(covariances) // blocks)


def ridge(rows: Array, targets: Array, shares: Array, penalty: float) -> Array:
    """The weights of a fit that has a free bias. Each row's squared error counts by its share."""
    root, mean = np.sqrt(shares, dtype=np.float32)[:, None], _normalised(shares).astype(np.float32)
    rows = (rows - mean @ rows) * root
    return _solved(rows, rows.T @ ((targets - mean @ targets) * root), penalty)


def _solved(rows: Array, right: Array, penalty: float) -> Array:
    """(rowsᵀ·rows + penalty)⁻¹·right, through whichever square is the smaller (Woodbury's identity)."""
    is_tall = len(rows) > rows.shape[1]
    square = rows.T @ rows if is_tall else rows @ rows.T
    square[np.diag_indices_from(square)] += penalty
    factor, right = linalg.cho_factor(square, overwrite_a=True), right.astype(np.float32)
    if is_tall:
        return linalg.cho_solve(factor, right)
    return (right - rows.T @ linalg.cho_solve(factor, rows @ right)) / penalty


def _logistic(rows: Array, is_so: Array, start: Array, penalty: float, keeps_bias: bool) -> tuple[Array, float]:
    """What to add to the weights and bias that gave the logits `start`."""

    def cost(values: Array) -> tuple[float, Array]:
        weights, bias = values[:-1], values[-1] * (not keeps_bias)
        logits = start + rows @ weights.astype(np.float32) + bias
        errors = (special.expit(logits) - is_so) / len(rows)
        loss = np.mean(np.logaddexp(0, logits) - is_so * logits) + penalty * weights @ weights / 2
        return float(loss), np.r_[errors.astype(np.float32) @ rows + penalty * weights, errors.sum() * (not keeps_bias)]

    found = optimize.minimize(cost, np.zeros(rows.shape[1] + 1), jac=True, method="L-BFGS-B", options={"maxiter": 150})
    return found.x[:-1], float(found.x[-1])


def _voice_axes(rows: Array, speakers: Array) -> Array:
    """Fisher's discriminants between speakers, whatever their mood and cabin."""
    speaker, counts = np.unique(speakers, return_inverse=True, return_counts=True)[1:]
    means = sparse.csr_array((1 / counts[speaker], (speaker, np.arange(len(rows)))), dtype=np.float32) @ rows
    between = (means - rows.mean(axis=0)) * np.sqrt(np.minimum(counts, _MOST_VOICE_UTTERANCES))[:, None]
    spread = _solved((rows - means[speaker]) / np.float32(np.sqrt(len(rows))), between.T, _VOICE_PENALTY)
    strengths, axes = np.linalg.eigh(between @ spread)
    kept = np.argsort(-strengths)[: min(VOICE_SIZE, len(counts) - 1)]
    return np.pad(spread @ axes[:, kept] / np.sqrt(strengths[kept]), ((0, 0), (0, VOICE_SIZE - len(kept))))
