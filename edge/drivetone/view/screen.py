"""The monitor's screen, and the plain line that stands in for it. Everything is `Text`, so nothing is markup."""

from itertools import zip_longest
from statistics import median

from rich.console import Console
from rich.text import Text

from drivetone.events import Event
from drivetone.printable_text import printable
from drivetone.sinks.lines import readable_line
from drivetone.view.watcher import QUIETEST_DB, Level, Watcher

_MARGIN, _WIDEST = 11, 100
_SPEAKER_STYLES = {"driver": "bold black on green", "nobody": "dim"}
_MOST_FAULT_LINES = 3


def event_line(event: Event) -> str:
    return printable(readable_line(event.to_dict()))


def _clip_mark(level: Level) -> str:
    return " CLIPPED" if level.clipped else ""


def status_line(watcher: Watcher) -> str:
    levels = ", ".join(f"{name} {level.dbfs:.0f}{_clip_mark(level)}" for name, level in watcher.levels.items())
    parts = (f"{levels} dBFS", _direction_words(watcher), f"speaking: {_speaker(watcher)}", _latency(watcher).plain)
    return f"{watcher.pipeline.consumed_s:8.1f} s  {' | '.join(parts)}"


def screen(watcher: Watcher, console: Console) -> Text:
    """As much as fits, with the latest events in whatever room is left."""
    width = max(min(console.width, _WIDEST) - _MARGIN, 30)
    clock = "{}:{:02}".format(*divmod(int(watcher.pipeline.consumed_s), 60))
    source = f"{watcher.sample_rate_hz} Hz  {printable(watcher.source_name)}"
    alert = Text("none", "dim")
    if raised := watcher.state.alert:
        alert = Text(f" {printable(raised.label).upper()} since {raised.at:.1f} s ", "bold white on red")
    sections = [
        ("drivetone", [Text.assemble(f"{clock}  ", ("Ctrl-C quits", "dim"), f"  {source}")]),
        *((name, [_level(level, width)]) for name, level in watcher.levels.items()),
        ("direction", [_dial(watcher, width), Text(_direction_words(watcher))]),
        ("speaking", [Text(f" {_speaker(watcher)} ", _SPEAKER_STYLES.get(watcher.speaker, "black on yellow"))]),
        ("emotion", _scores(watcher, width)),
        ("voice", [_voice(watcher, width)]),
        ("alert", [alert]),
        ("latency", [_latency(watcher)]),
        ("health", _health(watcher, console, width)),
    ]
    room = console.height - 2 - sum(len(lines) for _, lines in sections)
    events = [Text(event_line(event)[2:]) for event in list(watcher.history)[-room:]] if room > 0 else []
    rows = []
    for title, lines in [*sections, ("", [Text()]), ("events", events)]:
        for index, line in enumerate(lines):
            rows.append(Text.assemble((f"{'' if index else title:{_MARGIN}}", "bold"), line))
            rows[-1].truncate(console.width, overflow="ellipsis")
    return Text("\n").join(rows[: console.height - 1])


def _bar(share: float, width: int, style: str) -> Text:
    filled = round(width * min(max(share, 0), 1))
    return Text.assemble(("█" * filled, style), ("·" * (width - filled), "dim"))


def _level(level: Level, width: int) -> Text:
    bar = _bar(1 - level.dbfs / QUIETEST_DB, width - 18, "red" if level.clipped else "green")
    return Text.assemble(bar, f" {level.dbfs:3.0f} dBFS", (_clip_mark(level), "bold red"))


def _dial(watcher: Watcher, width: int) -> Text:
    compass, half = watcher.compass, (width - 19) // 2
    cells = [("─", "dim")] * half + [("┼", "dim")] + [("─", "dim")] * half

    def cell(reading: float) -> int:
        return half + round(half * reading / compass.limit)

    for reading in watcher.readings:
        cells[cell(reading)] = ("●", "yellow")
    if compass.configured is not None:
        heard_there = cells[cell(compass.configured)][0] == "●"
        cells[cell(compass.configured)] = ("D", "bold black on yellow" if heard_there else "bold cyan")
    return Text.assemble(*cells, (f" ±{compass.limit:g}{compass.unit}", "dim"))


def _direction_words(watcher: Watcher) -> str:
    def told(reading: float | None) -> str:
        return "none" if reading is None else f"{reading:+.0f}{watcher.compass.unit}"

    return f"measured {told(watcher.direction)}, configured {told(watcher.compass.configured)}"


def _speaker(watcher: Watcher) -> str:
    if watcher.speaker == "driver" and watcher.state.driver_name:
        return f"driver ({printable(watcher.state.driver_name)})"
    return "someone, seat unknown" if watcher.speaker == "someone" else watcher.speaker


def _scores(watcher: Watcher, width: int) -> list[Text]:
    event, labels = watcher.state.emotion, watcher.pipeline.bundle.manifest.labels
    headline = Text("the driver has not spoken yet", "dim")
    if event:
        age = f"{watcher.pipeline.consumed_s - event.end:.0f} s ago" if event.final else "so far"
        doubt = f" ({event.reason.replace('_', ' ')})" if event.reason else ""
        headline = Text.assemble((printable(event.label), "bold"), f"{doubt}, {age}, SNR {event.snr_db:.0f} dB")
    cells = []
    for label in labels:
        score = event.scores[label] if event else 0
        bar = _bar(score, max(width // 2 - 17, 1), "magenta" if event and label == event.label else "blue")
        cells.append(Text.assemble(f"{printable(label):9.8}", bar, f" {score:4.0%}   "))
    rows = -(-len(cells) // 2)
    return [headline, *(left + right for left, right in zip_longest(cells[:rows], cells[rows:], fillvalue=Text()))]


def _voice(watcher: Watcher, width: int) -> Text:
    """The latest utterance's arousal and valence, each on a scale whose middle is the driver's usual voice."""
    half, text = max((width // 2 - 18) // 2, 1), Text()
    for name in ("arousal", "valence"):
        value = getattr(watcher.last_final, name, None)
        cells = [("─", "dim")] * half + [("┼", "dim")] + [("─", "dim")] * half
        if value is not None:
            cells[half + round(half * value)] = ("●", "bold magenta")
        text += Text.assemble(f"{name:9}", *cells, f" {'' if value is None else f'{value:+.2f}':5}   ")
    text.rstrip()  # or the padding overflows, and the row ends in an ellipsis
    return text


def _latency(watcher: Watcher) -> Text:
    budgets = watcher.pipeline.config.latency

    def timed(taken_ms: float, budget_ms: float, digits: int) -> tuple[str, str]:
        return f"{taken_ms:.{digits}f}", "bold red" if taken_ms > budget_ms else "green"

    block = [timed(summary(watcher.block_times_ms), budgets.block_ms, 1) for summary in (median, max)]
    text = Text.assemble("block ", block[0], ", worst ", block[1], f" of {budgets.block_ms:g} ms")
    if watcher.event_delay_ms is not None:
        text += Text.assemble(
            "; event ", timed(watcher.event_delay_ms, budgets.event_ms, 0), f" of {budgets.event_ms:g} ms"
        )
    return text + Text(f"; {watcher.gap_count} gaps" if watcher.gap_count else "", "bold red")


def _health(watcher: Watcher, console: Console, width: int) -> list[Text]:
    faults = [Text(printable(f"{fault.reason}: {fault.detail}"), "yellow") for fault in watcher.state.faults.values()]
    lines = [line for fault in faults for line in fault.wrap(console, width)]
    return lines[:_MOST_FAULT_LINES] or [Text("ok", "green")]
