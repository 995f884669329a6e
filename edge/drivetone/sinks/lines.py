"""Events as lines of text: JSON for programs, sentences for a terminal."""

import json
from typing import Any

from drivetone.printable_text import is_text


def json_line(event: dict[str, Any]) -> str:
    return json.dumps(event, separators=(",", ":"), allow_nan=False)


def readable_line(event: dict[str, Any]) -> str:
    if event["type"] == "emotion":
        top = max(event["scores"], key=event["scores"].get)
        guess = f" ({event['reason'].replace('_', ' ')}; perhaps {top})" if "reason" in event else ""
        text = f"{event['label']} {event['confidence']:.0%}{guess}"
        text = f"{text}, from {event['start']:.1f} to {event['end']:.1f} s" if event["final"] else f"  so far: {text}"
        text += "".join(f", {name} {event[name]:+.2f}" for name in ("arousal", "valence") if name in event)
        text += ", seat unverified" if event["attribution"] == "unverified" else ""
    elif event["type"] == "alert":
        text = f"ALERT {event['state']}: {event['label']}" + (f" ({event['reason']})" if "reason" in event else "")
    elif event["type"] == "identity":
        text = f"driver: {event['name']}" + (", seat unverified" if event["attribution"] == "unverified" else "")
    elif event["type"] == "transcript":
        text = '"' + "".join(character if is_text(character) else " " for character in event["text"]) + '"'
    elif event["type"] == "summary":
        text = _trip_words(event)
    else:
        text = f"health {event['status']}: {event['reason']}" + (f" ({event['detail']})" if "detail" in event else "")
    return f"{event['at']:8.1f} s  {text}"


def _trip_words(summary: dict[str, Any]) -> str:
    shares = ", ".join(f"{label} {share:.0%}" for label, share in summary["shares"].items())
    alerts = ", ".join(f"{count} {label}" for label, count in summary["alerts"].items())
    arousal = " ".join("." if mean is None else f"{mean:+.1f}" for mean in summary["arousal_over_time"])
    return (
        f"trip of {(summary['at'] - summary['start']) / 60:.0f} min: {summary['speech_s']:.0f} s of speech"
        f"{f' ({shares})' if shares else ''}; alerts: {alerts or 'none'}; "
        f"arousal every {summary['arousal_step_s'] // 60} min: {arousal}"
    )


def readable_status(status: dict[str, Any]) -> str:
    def words(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return "none" if value in (None, []) else ", ".join(value) if isinstance(value, list) else str(value)

    return "\n".join(f"{name:<16} {words(value)}" for name, value in status.items() if name != "schema")
