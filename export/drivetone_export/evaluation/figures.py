"""Which figure is taken on which families of drives. docs/evaluation.md defines them."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from drivetone.drives.alerting import SENSITIVITIES, at_sensitivity
from drivetone.drives.heard import HeardDrive
from drivetone.drives.intervals import Estimate
from drivetone.drives.scorer import FIGURES, Drives, Figure, Score, Scores
from drivetone.events import UNCERTAIN
from drivetone_export.evaluation import measures
from drivetone_export.evaluation.families import CONDITIONS
from drivetone_export.evaluation.measures import recall_by_speaker as recall_by_speaker
from drivetone_export.evaluation.trials import Trial

Section = dict[str, tuple[Collection[str], Figure]]  # each figure, after the families that it is taken on

ALL_CONDITIONS = tuple(condition.name for condition in CONDITIONS)
_NEGATIVE = ("angry", "disgust", "fear")
_IN_CONDITION = {"quiet": "at 25 dB", "road": "at 10 dB", "highway": "at 0 dB", "overlap": "under a passenger's talk"}
_UNTIDY = {
    "moving": "with a moving driver",
    "askew": "with the direction 15° off",
    "inverted": "with reversed polarity",
    "lossy": "through lossy stereo",
    "hands_free": "through hands-free microphones",
    "wide": "with a wide pair",
}
_INTRUDERS = {"passenger": "An angry passenger", "behind": "The seat behind", "radio": "The radio"}


def _as(name: str, title: str) -> Figure:
    return FIGURES[name]._replace(title=title)


def _fewer(title: str, measure: Callable[[Drives], Estimate | None]) -> Figure:
    return Figure(title, measure, more_is_better=False)


ALERTS: Section = {
    "journey_anger_alerted": (["journey"], _as("alerts_caught", "Journeys whose anger alerted, %")),
    "outbursts_alerted": (["outburst"], _as("alerts_caught", "Outbursts from the first word that alerted, %")),
    "journeys_with_false_alert": (["journey"], _fewer("Journeys with a false alert, %", measures.with_false_alert)),
    "speeding_with_false_alert": (
        ["speeding"],
        _fewer("Drives that speed up with a false alert, %", measures.with_false_alert),
    ),
    "talk_alerts_per_hour": (["talk"], _as("false_alerts_per_hour", "Alerts an hour on real talk")),
    "false_alerts_per_hour": (
        ["everyday", "passenger", "empty"],
        _as("false_alerts_per_hour", "Alerts an hour with a calm or silent driver"),
    ),
}


def _unfamiliar_speech(calm: str) -> Section:
    arousal = partial(measures.in_order, attrgetter("arousal"), ("angry", "happy"), (calm, "sad"))
    valence = partial(measures.in_order, attrgetter("valence"), ("happy",), ("angry", "sad"))
    negative = partial(measures.events_called, _NEGATIVE)
    called_calm = partial(measures.turns_called, lambda label: label == calm)
    emotional = partial(measures.turns_called, lambda label: label not in (calm, UNCERTAIN))
    return {
        "recall_journey": (["journey"], _as("recall", "Recall of a journey's four emotions, %")),
        "arousal_order": (["journey"], Figure("Pairs in the right order of arousal, %", arousal)),
        "valence_order": (["journey"], Figure("Pairs in the right order of valence, %", valence)),
        "talk_heard": (["talk"], _as("driver_heard", "Real talk heard, %")),
        "talk_called_negative": (["talk"], _fewer("Real talk called angry, disgust or fear, %", negative)),
        "ordinary_called_calm": (["everyday"], Figure("Everyday speech called calm, %", called_calm)),
        "ordinary_called_emotional": (["everyday"], _fewer("Everyday speech called emotional, %", emotional)),
        "alerts_on_ordinary_speech": (["everyday"], _fewer("Alerts on everyday speech", measures.false_alert_count)),
    }


_UTTERANCES: Section = {
    **{f"recall_{name}": ([name], _as("recall", f"Recall {how}, %")) for name, how in _IN_CONDITION.items()},
    "labelled": (["road"], FIGURES["labelled"]),
    "labels_right": (["road"], FIGURES["labels_right"]),
    "calibration_error": (ALL_CONDITIONS, _fewer("Calibration error, points", measures.miscalibration)),
    "split_in_two": (["road"], _fewer("Split in two, %", measures.split_in_two)),
    "delay_p95_ms": (["road"], _fewer("Delay, 95th percentile, ms", measures.delay_p95_ms)),
}
_DRIVER: Section = {
    f"driver_heard_{name}": ([name], _as("driver_heard", f"Driver heard {how}, %"))
    for name, how in (_IN_CONDITION | _UNTIDY).items()
}
_OTHERS: Section = {
    "others_taken_for_driver": (ALL_CONDITIONS, FIGURES["others_taken_for_driver"]),
    **{
        f"others_taken_{name}": ([name], _as("others_taken_for_driver", f"Others taken {how}, %"))
        for name, how in _UNTIDY.items()
    },
    **{
        f"{name}_taken_for_driver": ([name], _as("others_taken_for_driver", f"{who} taken for the driver, %"))
        for name, who in _INTRUDERS.items()
    },
    "empty_events_per_hour": (["empty"], _as("stray_events_per_hour", "Events an hour in an empty cabin")),
}


def sections(calm_label: str) -> dict[str, Section]:
    return {
        "Alerts": ALERTS,
        "Journeys, talk and everyday speech": _unfamiliar_speech(calm_label),
        "Single utterances": _UTTERANCES,
        "Hearing the driver": _DRIVER,
        "Ignoring everyone else": _OTHERS,
    }


def drives_of(trials: Sequence[Trial], families: Collection[str]) -> list[HeardDrive]:
    return [trial.drive for trial in trials if trial.family in families]


def section_scores(trials: Sequence[Trial], section: Section) -> Scores:
    return {
        name: Score(figure, figure.measure(drives_of(trials, families))) for name, (families, figure) in section.items()
    }


def scores(trials: Sequence[Trial], calm_label: str) -> Scores:
    return section_scores(trials, {name: row for own in sections(calm_label).values() for name, row in own.items()})


def scores_by_sensitivity(trials: Sequence[Trial]) -> dict[float, Scores]:
    return {
        sensitivity: section_scores([t._replace(drive=at_sensitivity(t.drive, sensitivity)) for t in trials], ALERTS)
        for sensitivity in SENSITIVITIES
    }


def _values(own: Scores) -> dict[str, float | None]:
    return {name: score.estimate and score.estimate.rounded().value for name, score in own.items()}


def summary(trials: Sequence[Trial], calm_label: str) -> dict[str, Any]:
    """What `evaluate` prints. A figure that these drives cannot give is None."""
    own = scores(trials, calm_label)
    intervals = {name: estimate.rounded().interval for name, (_, estimate) in own.items() if estimate}
    return _values(own) | {
        "intervals": {name: interval for name, interval in intervals.items() if interval},
        "by_sensitivity": {f"{key:g}": _values(swept) for key, swept in scores_by_sensitivity(trials).items()},
    }
