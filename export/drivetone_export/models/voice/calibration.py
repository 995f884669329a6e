"""Choosing the matcher's thresholds on simulated drives."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from drivetone.dsp import Array
from drivetone.errors import DrivetoneError
from drivetone.identity.card import Foreignness, Normalisation, Thresholds
from drivetone.identity.matcher import DECIDING_UTTERANCES, Matcher, likeness, voiceprint
from drivetone.identity.normalisation import consistency
from drivetone.identity.plda import Plda
from drivetone_export.models.voice.sessions import DRIVE_CLIPS
from drivetone_export.models.voice.trials import ENROLLED, MOODS, Draw, Drives, Enrolment, Mood, Trials

_STRANGERS_ACCEPTED, _STRANGERS_WITH_SPEAKER_MODEL = 0.05, 0.04  # that model has likeness to spare
_FALSE_CHANGES = 0.01  # in three utterances
_REMEMBERED_UTTERANCES = 8
_DRAW_COUNT, _SPEAKERS_PER_DRAW = 420, 12
# In standard deviations of the likeness between different people's voiceprints, since each model has its own scale.
_EARLY, _HOLD, _CHANGE = 0.75, 0.9, 1.25
_SAME_VOICE_BELOW_NAME = (0.1, 0.25, 0.4, 0.7, 1.0, 1.3)
_FOREIGN_SLOPE = 0.5  # for each standard deviation that a voiceprint lies further out than...
_FOREIGN_FROM = 0.5  # ...this many from the corpus's mean
# Chosen on the shipped network's drives of held-out speakers, among them some who repeat one sentence.
_CONSISTENCY_WEIGHT, _OTHERS_WEIGHT = 0.25, 0.15
_PER_DB = 0.002  # keeps the share of strangers level from a quiet cabin to a loud one
_NO_THRESHOLDS = Thresholds(name=(0, 0, 0), per_doubling=0, elsewhere=0, early=0, hold=0, same_voice=0, change=1)

Groups = dict[tuple[int, Mood], list[Draw]]  # by the corpus's number, and the mood


def _foreignness(outward: Array, draws: Sequence[Draw], spread: float) -> Foreignness:
    positions = [driver.voiceprint[:-1] @ outward for draw in draws for driver in draw.drivers]
    slope = _FOREIGN_SLOPE * spread / np.std(positions)
    allowance = slope * (np.mean(positions) + _FOREIGN_FROM * np.std(positions))
    return Foreignness(axis=np.round(slope * outward, 5).tolist(), allowance=round(allowance, 3))


def _normalisation(draws: Sequence[Draw], plda: Plda | None) -> Normalisation:
    consistencies = [consistency([item.weighted for item in draw.drives[0]]) for draw in draws]
    likenesses = [
        likeness(drivers[0].voiceprint, voiceprint(drives[1][:DECIDING_UTTERANCES]), plda) for drivers, drives in draws
    ]
    return Normalisation(
        usual_consistency=round(float(np.mean(consistencies)), 3),
        usual_likeness=round(float(np.mean(likenesses)), 3),
        consistency_weight=_CONSISTENCY_WEIGHT,
        others_weight=_OTHERS_WEIGHT,
    )


def _stranger_limit(
    scoring: Thresholds, plda: Plda | None, groups: Groups, utterances: int, enrolled: int = ENROLLED
) -> float:
    """The score with their nearest voiceprint that all but the allowed share of strangers stay under.

    It is that of each corpus's hardest mood, averaged: in a small corpus, one pair of like voices decides it.
    """
    limits, accepted = defaultdict(list), _STRANGERS_WITH_SPEAKER_MODEL if scoring.foreign else _STRANGERS_ACCEPTED
    for (corpus, _), draws in groups.items():
        scores = []
        for drivers, drives in draws:
            matcher = Matcher(scoring, drivers[:enrolled], plda=plda)
            scores += [matcher.scores(drive[:utterances]).max() for drive in drives[enrolled:]]
        limits[corpus].append(np.quantile(scores, 1 - accepted))
    return float(np.mean([max(by_mood) for by_mood in limits.values()]))


def _limits_by_count(scoring: Thresholds, plda: Plda | None, groups: Groups) -> list[float]:
    """After 1, 2, 3... utterances. Past a simulated drive's length they go on as noise averages out, with 1 / count."""
    counts, first = np.arange(1, _REMEMBERED_UTTERANCES + 1), DECIDING_UTTERANCES - 1
    limits = [_stranger_limit(scoring, plda, groups, count) for count in counts[:DRIVE_CLIPS]]
    trend = np.polyfit(1 / counts[first:DRIVE_CLIPS], limits[first:], 1)
    return limits + np.polyval(trend, 1 / counts[DRIVE_CLIPS:]).tolist()


def calibrated(
    corpora: Sequence[Trials],
    rng: np.random.Generator,
    *,
    plda: Plda | None = None,
    outward: Array | None = None,
) -> Thresholds:
    """As few strangers accepted whether drivers enrol from files or in the cabin, and on the road or close up.

    `plda` is the voice network's. `outward` comes with a pretrained speaker model, whose scores are corrected along
    that axis instead, and not normalised.
    """

    def groups(enrolment: Enrolment, road: bool) -> Groups:
        return {
            (number, mood): draws
            for number, trials in enumerate(corpora)
            for mood in MOODS
            if (draws := list(trials.draws(enrolment, road, mood, _DRAW_COUNT, rng, _SPEAKERS_PER_DRAW)))
        }

    in_cabin, from_files, clean = groups("cabin", True), groups("file", True), groups("file", False)
    if not (in_cabin and from_files and clean):
        raise DrivetoneError("too little speech was heard in the cabins; give recordings of a few seconds each")
    between_people = [
        [likeness(draw.drivers[0].voiceprint, draw.drivers[1].voiceprint, plda) for draw in draws]
        for draws in in_cabin.values()
    ]
    spread = float(np.mean([np.std(group) for group in between_people]))
    on_the_road = [draw for draws in (*in_cabin.values(), *from_files.values()) for draw in draws]
    scoring = _NO_THRESHOLDS.model_copy(
        update={"normalisation": _normalisation(on_the_road, plda), "per_db": _PER_DB}
        if outward is None
        else {"foreign": _foreignness(outward, on_the_road, spread)}
    )

    limits = _limits_by_count(scoring, plda, in_cabin)
    deciding, doublings = limits[DECIDING_UTTERANCES - 1], np.log2(ENROLLED)
    per_doubling = max(0, deciding - _stranger_limit(scoring, plda, in_cabin, DECIDING_UTTERANCES, 1)) / doublings
    naming = Thresholds(
        name=tuple(round(limit - doublings * per_doubling, 3) for limit in limits),
        per_doubling=round(per_doubling, 3),
        elsewhere=round(max(0, deciding - _stranger_limit(scoring, plda, from_files, DECIDING_UTTERANCES)), 3),
        close=round(max(0, _stranger_limit(scoring, plda, clean, DECIDING_UTTERANCES) - deciding), 3),
        per_db=scoring.per_db,
        early=round(_EARLY * spread, 3),
        hold=round(_HOLD * spread, 3),
        same_voice=0,
        change=round(_CHANGE * spread, 3),
        foreign=scoring.foreign,
        normalisation=scoring.normalisation,
    )
    # As ready to hear another person as it can be without often hearing one in a change of mood.
    for below in _SAME_VOICE_BELOW_NAME:
        thresholds = naming.model_copy(update={"same_voice": round(naming.name[0] - below * spread, 3)})
        found = Drives(on_the_road[::4], thresholds, plda).changes()
        if max(found["same"], found["same_stranger"]) <= _FALSE_CHANGES:
            break
    return thresholds
