"""Drawing a drive: seven panels on one time axis."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from drivetone.dsp import BAND_COUNT, HOP_S, Array
from drivetone.dsp.gammatone import CENTRE_HZ
from drivetone.events import UNCERTAIN
from drivetone.printable_text import printable
from drivetone.separation.mask import DRIVER_SPEAKS, PASSENGER_SPEAKS
from drivetone.view.drive import Drive

_DRIVER, _OTHER, _ALERT, _FAULT, _PLAIN = "#1565c0", "#ef8a17", "#c62828", "#8d6e00", "#757575"
_EMOTION_COLOURS = {"angry": _ALERT, "disgust": "#558b2f", "fear": "#7b1fa2", "happy": "#e69500", "sad": "#00838f"}
_TICKS_HZ = (250, 1000, 4000)
_RANGE_DB = 50
_SMALL = 8  # points
_CHARACTERS_ACROSS, _PIXELS_ACROSS = 170, 1100
_CLOCK_FROM_S = 300


def draw(drive: Drive) -> Figure:
    figure = Figure(figsize=(12, 9), dpi=100, layout="constrained")
    panels = figure.subplots(7, sharex=True, height_ratios=[3, 3, 2.4, 1.6, 2.8, 2, 1.3])
    painters = (_cochleagram, _mask, _direction, _speech, _emotions, _arousal_and_valence, _states)
    for axes, panel in zip(panels, painters, strict=True):
        axes.set_xlim(0, drive.length_s)
        axes.tick_params(labelsize=_SMALL)
        panel(axes, drive)
    _time_axis(panels[-1], drive.length_s)
    return figure


def _title(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left", fontsize=10, pad=3)


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3, frameon=False, fontsize=_SMALL, borderaxespad=0)


def _time_axis(axes: Axes, length_s: float) -> None:
    if length_s < _CLOCK_FROM_S:
        axes.set_xlabel("seconds")
        return
    axes.set_xlabel("minutes")
    minutes = np.array(MaxNLocator(12, steps=[1, 2, 3, 5, 10], integer=True).tick_values(0, length_s / 60))
    axes.set_xticks(60 * minutes[minutes <= length_s / 60])
    axes.xaxis.set_major_formatter(FuncFormatter(lambda at_s, _: f"{at_s / 60:g}"))


def _bands(axes: Axes, drive: Drive, values: Array, colours: str, low: float, high: float) -> None:
    extent = (0, len(values) * drive.powers.rows_per_column * HOP_S, -0.5, BAND_COUNT - 0.5)
    axes.imshow(values.T, colours, vmin=low, vmax=high, extent=extent, origin="lower", aspect="auto")
    axes.set_yticks(np.interp(_TICKS_HZ, CENTRE_HZ, range(BAND_COUNT)), [f"{hz} Hz" for hz in _TICKS_HZ])


def _cochleagram(axes: Axes, drive: Drive) -> None:
    _title(axes, "Cochleagram: what the microphones hear")
    levels_db = 10 * np.log10(drive.powers.means() + 1e-12)
    top_db = max(float(np.percentile(levels_db, 99.8)), -120 + _RANGE_DB)  # digital silence stays dark
    _bands(axes, drive, levels_db, "magma", top_db - _RANGE_DB, top_db)


def _mask(axes: Axes, drive: Drive) -> None:
    _title(axes, "Mask: the driver's share of each band")
    _bands(axes, drive, drive.probabilities.means()[:, :BAND_COUNT], "Blues", 0, 1)


def _direction(axes: Axes, drive: Drive) -> None:
    _title(axes, "Direction")
    compass = drive.compass
    times_s, readings = [b.at_s for b in drive.bearings], [compass.reading(b.delay_us) for b in drive.bearings]
    size = float(np.clip(2000 / drive.length_s, 0.5, 12))
    axes.scatter(times_s, readings, size, "#333333", linewidths=0, label="measured", rasterized=True)
    if compass.configured is not None:
        axes.axhline(compass.configured, color=_DRIVER, ls="--", lw=1, label="driver, as configured")
    axes.set_ylim(-1.08 * compass.limit, 1.08 * compass.limit)
    ticks = np.linspace(-compass.limit, compass.limit, 5)
    axes.set_yticks(ticks, [f"{tick:g}{compass.unit}" for tick in ticks])
    axes.grid(axis="y", color="#eeeeee")
    axes.set_axisbelow(True)
    _legend(axes)


def _bar(drive: Drive, start_s: float, end_s: float) -> tuple[float, float]:
    """Its start and width, wide enough to be seen."""
    return start_s, max(min(end_s, drive.length_s) - start_s, drive.length_s / _PIXELS_ACROSS)


def _label(axes: Axes, drive: Drive, bar: tuple[float, float], row: float, text: str, colour: str) -> None:
    """Only where it fits."""
    if len(text) <= _CHARACTERS_ACROSS * bar[1] / drive.length_s:
        middle_s = bar[0] + bar[1] / 2
        axes.text(middle_s, row, text, color=colour, size=_SMALL, ha="center", va="center_baseline", parse_math=False)


def _speech(axes: Axes, drive: Drive) -> None:
    _title(axes, "Who speaks")
    means = drive.probabilities.means()
    times_s = (np.arange(len(means)) + 0.5) * drive.probabilities.rows_per_column * HOP_S
    for name, column, colour in (("driver", DRIVER_SPEAKS, _DRIVER), ("passenger", PASSENGER_SPEAKS, _OTHER)):
        axes.fill_between(times_s, means[:, column], color=colour, alpha=0.55, lw=0, label=name)
    bars = [_bar(drive, event.start, event.end) for event in drive.utterances]
    axes.broken_barh(bars, (1.1, 0.16), color="#222222", lw=0, label="utterance", rasterized=True)
    axes.set(ylim=(0, 1.35), yticks=[0, 1])
    _legend(axes)


def _emotions(axes: Axes, drive: Drive) -> None:
    _title(axes, "Emotion: each utterance's scores, with ? where it is uncertain")
    labels = list(drive.utterances[0].scores) if drive.utterances else []
    bars = [_bar(drive, event.start, event.end) for event in drive.utterances]
    for row, label in enumerate(labels):
        shades = [to_rgba(_EMOTION_COLOURS.get(label, "#455a64"), event.scores[label]) for event in drive.utterances]
        axes.broken_barh(bars, (row - 0.45, 0.9), facecolors=shades, lw=0, rasterized=True)
        axes.axhline(row + 0.5, color="#eeeeee", lw=0.6)
    for event, bar in zip(drive.utterances, bars, strict=True):
        text = f"{event.confidence:.0%}{'?' if event.label == UNCERTAIN else ''}"
        _label(axes, drive, bar, labels.index(event.top_label), text, "white" if event.confidence > 0.7 else "black")
    if not labels:
        _label(axes, drive, (0, drive.length_s), 0, "the driver was not heard", _PLAIN)
    axes.set_yticks(range(len(labels)), map(printable, labels), parse_math=False)
    axes.set_ylim(max(len(labels), 1) - 0.5, -0.5)


def _arousal_and_valence(axes: Axes, drive: Drive) -> None:
    _title(axes, "Arousal and valence: 0 is the driver's usual voice")
    size = float(np.clip(4000 / drive.length_s, 2, 24))
    for name, colour, marker in (("arousal", _OTHER, "^"), ("valence", _DRIVER, "o")):
        events = [event for event in drive.utterances if getattr(event, name) is not None]
        times_s, values = [(e.start + e.end) / 2 for e in events], [getattr(e, name) for e in events]
        axes.scatter(times_s, values, size, colour, marker=marker, linewidths=0, label=name, rasterized=True)
    axes.axhline(0, color="#cccccc", lw=0.6, zorder=0)
    axes.set(ylim=(-1.15, 1.15), yticks=[-1, 0, 1])
    _legend(axes)


def _states(axes: Axes, drive: Drive) -> None:
    _title(axes, "Alerts and faults")
    rows = {"alert": (drive.alerts, _ALERT), "fault": (drive.faults, _FAULT)}
    if drive.drivers:
        rows["driver"] = (drive.drivers, _DRIVER)
    for row, (periods, colour) in enumerate(rows.values()):
        bars = [_bar(drive, period.start_s, period.end_s) for period in periods]
        axes.broken_barh(bars, (row - 0.42, 0.84), color=colour, lw=0)
        for period, bar in zip(periods, bars, strict=True):
            _label(axes, drive, bar, row, printable(period.name), "white")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set_ylim(len(rows) - 0.5, -0.5)
