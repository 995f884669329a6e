"""One self-contained HTML page about a bundle."""

import base64
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from html import escape

from drivetone.inference.manifest import Manifest
from drivetone_export.corpora.clip import Clip
from drivetone_export.evaluation import plots
from drivetone_export.evaluation.figures import labelled_speech, recall, summary
from drivetone_export.evaluation.trials import ROAD, Trial

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2630; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
main { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)); gap: 1rem 3rem }
h2 { font-size: 1.1rem; margin-bottom: .2rem } img, table { width: 100% } table { border-collapse: collapse }
th, td { padding: .2rem .5rem; border-bottom: 1px solid #dde3e8; text-align: right } p { color: #4a5864 }
th:first-child, td:first-child { text-align: left } .wide { grid-column: 1 / -1 }
"""


def _age_group(clip: Clip) -> str:
    if clip.age_years is None:
        return ""
    return "30 to 49" if 30 <= clip.age_years < 50 else "under 30" if clip.age_years < 30 else "50 and over"


_GROUPINGS: dict[str, Callable[[Clip], str]] = {
    "Sex": lambda clip: {"f": "female", "m": "male"}.get(clip.sex, clip.sex),
    "Age": _age_group,
    "Language": lambda clip: clip.language,
    "Corpus": lambda clip: clip.corpus,
}


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    return "<table>" + line("th", header) + "".join(line("td", row) for row in rows) + "</table>"


def _section(title: str, note: str, body: str | bytes, wide: bool = False) -> str:
    if isinstance(body, bytes):
        body = f'<img alt="{title}" src="data:image/svg+xml;base64,{base64.b64encode(body).decode()}">'
    return f'<section class="{"wide" * wide}"><h2>{title}</h2><p>{note}</p>{body}</section>'


def _group_rows(trials: Sequence[Trial]) -> Iterable[Sequence[object]]:
    for title, group_of in _GROUPINGS.items():
        groups = defaultdict(list)
        for trial in trials:
            groups[group_of(trial.clip) or "not given"].append(trial)
        for name, own in sorted(groups.items()):
            value, interval, utterances, speakers = recall(own)
            spread = "{:.0f} to {:.0f}".format(*interval) if interval else "one speaker"
            yield f"{title}: {name}", f"{value:.1f}", spread, len({trial.truth for trial in own}), speakers, utterances


def html_report(trials: Sequence[Trial], manifest: Manifest, split: str) -> str:
    figures = summary(trials, manifest.calm_label)
    rows = [(name.replace("_", " "), value) for name, value in figures.items() if value is not None]
    sections = [
        _section("Figures", "In %, except the count of alerts and the delay.", _table(("Figure", "Value"), rows))
    ]
    if emotional := labelled_speech(trials):
        road = [trial for trial in emotional if trial.condition == ROAD]
        sections += [
            _section("Confusion", "On the road (10 dB), in % of each row.", plots.confusion(road, manifest.labels)),
            _section(
                "Recall against noise",
                "Bars are 95% intervals, by speaker. An utterance that gave no event counts as wrong.",
                plots.recall_against_noise(emotional, len(manifest.labels)),
            ),
            _section(
                "Reliability", "In all conditions. Honest scores lie on the diagonal.", plots.reliability(emotional)
            ),
            _section(
                "By group",
                "On the road. Intervals from few speakers are too narrow, and groups with fewer labels score higher.",
                _table(("Group", "Recall, %", "95% interval", "Labels", "Speakers", "Utterances"), _group_rows(road)),
                wide=True,
            ),
        ]
    title = escape(f"drivetone: bundle {manifest.name} on {split}")
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>"
        "<p>Recorded voices went through simulated cabins and synthesised car noise, and then through the whole "
        "pipeline. Where the recordings are acted, these figures say little about spontaneous emotion.</p>"
        f"<main>{''.join(sections)}</main></html>\n"
    )
