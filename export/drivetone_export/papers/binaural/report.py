"""The experiment's tables and plot."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from drivetone.dsp import Array
from drivetone_export.papers.binaural.emotion import NEUTRAL
from drivetone_export.papers.binaural.trials import BINAURAL, SYNTHETIC, WHOLE_FRAMES
from drivetone_export.papers.model import Arrays
from drivetone_export.papers.study import Study

_CLEAN_ROWS = (  # the title, the outcome's column and the paper's figure
    ("Word errors, plain", "errors plain", ""),
    ("Word errors, resynthesis with no mask", "errors unmasked", ""),
    ("Word errors, PNCC, α 0", "errors PNCC 0", ""),
    ("Word errors, PNCC, α 0.5", "errors PNCC 0.5", 9.1),
    ("Word errors, MFCC, α 0", "errors MFCC 0", ""),
    ("Word errors, MFCC, α 0.5", "errors MFCC 0.5", ""),
    ("Emotion, PNCC", "right PNCC", 97),
    ("Emotion, MFCC", "right MFCC", ""),
)
_NOISY_COLUMNS = {
    "errors plain": "Word errors, plain",
    "errors monaural": "Word errors, monaural",
    "errors binaural": "Word errors, binaural",
    "right monaural": "Emotion, monaural",
    "right binaural": "Emotion, binaural",
    "right ideal": "Emotion, ideal mask",
    "found binaural": "Talker found",
}


@dataclass(frozen=True)
class Results:
    clean: Arrays
    noisy: dict[int, Arrays]  # by SNR in dB


def _percent(outcomes: Arrays, column: str, chosen: Array | slice = slice(None)) -> float | str:
    """Errors for every hundred words, unweighted recall, or a share of the utterances. Blank if not measured."""
    if column not in outcomes or not len(values := outcomes[column][chosen]):
        return ""
    if column.startswith("right"):
        emotions = outcomes["emotion"][chosen]
        return float(100 * np.mean([values[emotions == label].mean() for label in np.unique(emotions)]))
    return float(100 * values.sum() / (outcomes["words"][chosen].sum() if column.startswith("errors") else len(values)))


def report(study: Study, protocols: dict[str, Results]) -> None:
    cleans = [results.clean for results in protocols.values()]
    rows = [(title, paper, *(_percent(c, column) for c in cleans)) for title, column, paper in _CLEAN_ROWS]
    for title, is_neutral, paper in (("neutral", True, 1.0), ("emotional", False, 12.5)):
        figures = (_percent(c, "errors plain", (c["emotion"] == NEUTRAL) == is_neutral) for c in cleans)
        rows.append((f"Word errors, plain, {title} speech alone", paper, *figures))
    study.table("binaural-clean", ("Clean speech, %", "Paper", *protocols), rows)

    by_snr, by_noise = [], []
    for name, results in protocols.items():
        by_snr += [(name, snr, *(_percent(o, c) for c in _NOISY_COLUMNS)) for snr, o in results.noisy.items()]
        worst = results.noisy[min(results.noisy)]
        groups = {str(kind): worst["noise"] == kind for kind in np.unique(worst["noise"])}
        groups |= {f"{at}° off centre": abs(worst["azimuth"]) == at for at in np.unique(abs(worst["azimuth"]))}
        by_noise += [(name, g, *(_percent(worst, c, chosen) for c in _NOISY_COLUMNS)) for g, chosen in groups.items()]
    study.table("binaural-by-snr", ("Protocol", "SNR, dB", *_NOISY_COLUMNS.values()), by_snr)
    study.table("binaural-by-noise", ("Protocol", "Noise, at the lowest SNR", *_NOISY_COLUMNS.values()), by_noise)
    by_segregator = [
        (name, snr, segregator, _percent(o, f"found {segregator}"), _percent(o, f"right {segregator}"))
        for name, results in protocols.items()
        for snr, o in results.noisy.items()
        for segregator in (BINAURAL, SYNTHETIC, WHOLE_FRAMES)
        if f"found {segregator}" in o
    ]
    header = ("Protocol", "SNR, dB", "Segregator", "Talker found", "Emotion")
    study.table("binaural-segregators", header, by_segregator)
    study.plot("binaural-by-snr", _figure(protocols))


def _figure(protocols: dict[str, Results]) -> Figure:
    figure = Figure((11, 6.5), layout="constrained")
    panels = figure.subplots(2, len(protocols), sharex=True, sharey="row", squeeze=False)
    measures = (("errors", "Word errors, %"), ("right", "Emotion recall, %"))
    for row, (measure, label) in zip(panels, measures, strict=True):
        for axes, (name, results) in zip(row, protocols.items(), strict=True):
            for colour, system in enumerate(("plain", "monaural", "binaural", "ideal")):
                column = f"{measure} {system}"
                if points := {snr: _percent(o, column) for snr, o in results.noisy.items() if column in o}:
                    legend = _NOISY_COLUMNS[column].partition(", ")[2]
                    axes.plot(list(points), list(points.values()), f"C{colour}o-", label=legend)
            axes.set(title=name, xlabel="SNR, dB", ylabel=label)
            axes.grid(alpha=0.3)
            axes.label_outer()
        row[0].set_ylim(bottom=0)
        row[-1].legend()
    return figure
