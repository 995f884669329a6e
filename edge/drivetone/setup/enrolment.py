"""A voiceprint from some calm speech, heard through the same front end as a drive."""

from collections.abc import Iterable
from typing import NamedTuple

from drivetone.config import Config, configured_bundle
from drivetone.current_state import CurrentState
from drivetone.errors import DrivetoneError
from drivetone.events import EmotionEvent, Event, HealthEvent
from drivetone.identity.driver import Driver
from drivetone.identity.embedder import Embedder
from drivetone.identity.matcher import Embedded, voiceprint
from drivetone.inference.bundle import Bundle
from drivetone.pipeline import Pipeline
from drivetone.separation.utterance import Utterance
from drivetone.setup.sample import Sample

LISTEN_S = 15
_LEAST_SPEECH_S = 5


class Enrolment(NamedTuple):
    driver: Driver
    speech_s: float
    warnings: list[str]


def _fitting(config: Config, sample: Sample) -> Config:
    """A recording with fewer channels than the car has was made elsewhere, as on a phone."""
    if sample.audio.shape[1] >= config.channel_count:
        return config
    microphones = config.microphones.model_copy(update={"channels": (0,)})
    return config.model_copy(update={"microphones": microphones, "playback": None})


def _seat_fault(events: list[Event]) -> HealthEvent | None:
    """Why the seat was unknown, if anyone spoke meanwhile."""
    state = CurrentState()
    for event in events:
        state.apply(event)
        if isinstance(event, EmotionEvent) and event.attribution == "unverified":
            return state.faults.get("channels")
    return None


def enrolled(name: str, samples: Iterable[Sample], config: Config, bundle: Bundle | None = None) -> Enrolment:
    bundle = bundle or configured_bundle(config)
    embedder = Embedder(config.identity.model, config.runtime)
    utterances: list[Utterance] = []
    warnings: list[str] = []
    for sample in samples:
        pipeline = Pipeline(_fitting(config, sample), sample.sample_rate_hz, bundle, on_utterance=utterances.append)
        fault = _seat_fault(pipeline.process(sample.audio, provisional=False) + pipeline.flush())
        if fault and sample.audio.shape[1] > 1:
            warnings = [f"every voice was taken for the driver's, so enrol again if another spoke: {fault.detail}"]
    speech_s = sum(utterance.speech_s for utterance in utterances)
    if speech_s < _LEAST_SPEECH_S:
        raise DrivetoneError(
            f"only {speech_s:.1f} s of speech came from the driver's seat; give about 10 s, from there or in mono"
        )
    voice = voiceprint(Embedded(embedder(utterance), utterance.speech_s) for utterance in utterances)
    if not config.identity.enabled:
        warnings.append("identity.enabled is false, so nobody will be named")
    return Enrolment(Driver(name, embedder.model_id, voice), speech_s, warnings)
