"""One utterance to one emotion event, judged against the driver's own voice."""

from dataclasses import replace

import numpy as np

from drivetone.config import Emotion
from drivetone.dsp import HOP_S, Array
from drivetone.emotion.affect import Affect
from drivetone.emotion.reference import Reading, Reference
from drivetone.emotion.scores import Blend, blend, softmax
from drivetone.events import UNCERTAIN, Doubt, EmotionEvent
from drivetone.inference.bundle import Bundle
from drivetone.inference.manifest import Calibration, Role
from drivetone.separation.utterance import Utterance

# Probabilities that there were no words. A laugh must not pass for anger, so naming an emotion allows little doubt.
_EMOTION_DOUBT, _CALM_DOUBT, _WORDLESS_SURE = 0.1, 0.3, 0.8
_EARLY_EMOTION_DOUBT = 0.02  # the start of a laugh is more like a shout than the whole is
_WHISPERED = 0.1
_SEAT_DOUBT = 0.2  # from here on, the voice must be the one heard so far
_FIRST_SEAT_DOUBT = 0.25  # from here on, it cannot be the first one heard, as the seat behind would be by its own talk
_THIN_RUMBLE_DB = (0, 12)  # a car's noise through hands-free microphones, and the least through plain ones
_TELLING_SNR_DB = (25, 35)  # fainter noise may be the microphones' own, which says nothing of their response


def _thinness(utterance: Utterance) -> float:
    """The road shows what the microphones do to a sound. A thin voice could as well be an angry one."""
    lacks_rumble = np.interp(utterance.rumble_db, _THIN_RUMBLE_DB, (1, 0))
    return float(lacks_rumble * np.interp(utterance.snr_db, _TELLING_SNR_DB, (1, 0)))


def _network_output(bundle: Bundle, role: Role, utterance: Utterance) -> Array:
    frames = utterance.mel() if role == "verdict" else utterance.pncc
    return bundle.networks[role](frames[None])[0][0]


class Recogniser:
    """It alone holds the driver's reference. Speech from an unknown seat is compared with other people's."""

    def __init__(self, bundle: Bundle, settings: Emotion) -> None:
        self._bundle, self._manifest, self._settings = bundle, bundle.manifest, settings
        self._affect = Affect(bundle.manifest)
        self.reference, self._no_reference = Reference(bundle.manifest), Reference(bundle.manifest)
        self.reset()

    def reset(self) -> None:
        self.reference.reset()
        self.has_just_learnt = False
        self._announced_start: int | None = None  # of the utterance that is owed a final event
        self._prepared: dict[tuple[int, int], dict[Role, Array]] = {}

    def prepare(self, closing: Utterance) -> None:
        """Run the networks now, so that little is left to do if the final utterance has the same start and end."""
        self._prepared = {closing.span[:2]: self._outputs(closing, self._manifest.final)}

    def _outputs(self, utterance: Utterance, calibration: Calibration) -> dict[Role, Array]:
        roles = {*calibration.weights, *self._manifest.provisional.weights}
        return {role: _network_output(self._bundle, role, utterance) for role in roles}

    def judge(self, utterance: Utterance) -> EmotionEvent | None:
        """None for a sound without words or someone else's, unless a provisional event has promised a final one."""
        final, manifest = utterance.span.final, self._manifest
        is_announced = utterance.span.start == self._announced_start
        if self._needs_the_voice(utterance) and not (final or is_announced):
            return None
        calibration = manifest.final if final else manifest.provisional
        outputs = self._prepared.pop(utterance.span[:2], None) or self._outputs(utterance, calibration)
        heard = blend(calibration, outputs)
        if heard.wordless >= _WORDLESS_SURE and not (final and is_announced):
            return None
        if self._is_anothers(utterance, heard) and not is_announced:
            return None
        self._announced_start = None if final else utterance.span.start

        is_driver = utterance.seat_known or self._settings.trust_unverified
        reference = self.reference if is_driver else self._no_reference
        if not final:
            return self._event(utterance, calibration, heard, reference.compare_provisional(heard.logits))
        provisional_logits = blend(manifest.provisional, outputs).logits
        at_s, thinness = utterance.span.at * HOP_S, _thinness(utterance)
        reading = Reading(heard.logits, provisional_logits, heard.voice, utterance.noise_db, at_s, thinness)
        departure = reference.compare(reading)
        event = self._event(utterance, calibration, heard, departure.logits)
        self.has_just_learnt = is_driver and self._settings.baseline and event.reason in (None, "ambiguous")
        if self.has_just_learnt:
            reference.learn(reading)
        arousal, valence = self._affect.arousal_and_valence(departure)
        evidence = self._affect.evidence(departure, utterance.speech_s)
        if heard.wordless >= _EMOTION_DOUBT:  # calm enough to be labelled so, but perhaps a laugh
            evidence = {label: min(value, 0) for label, value in evidence.items()}
        return replace(event, arousal=arousal, valence=valence, evidence=evidence)

    def _needs_the_voice(self, utterance: Utterance) -> bool:
        return utterance.seat_doubt >= _SEAT_DOUBT and self.reference.knows_voice

    def _is_anothers(self, utterance: Utterance, heard: Blend) -> bool:
        """Only a final utterance's voice is comparable with the driver's."""
        is_decidable = utterance.span.final and self._needs_the_voice(utterance)
        return is_decidable and not self.reference.could_be_driver(heard.voice)

    def _event(self, utterance: Utterance, calibration: Calibration, heard: Blend, logits: Array) -> EmotionEvent:
        start, end, at, final = utterance.span
        scores = softmax(logits + np.array(calibration.calm_logits))
        label, confidence = self._manifest.labels[scores.argmax()], float(scores.max())
        calm = label == self._manifest.calm_label
        reason: Doubt | None = None
        if heard.wordless >= (_CALM_DOUBT if calm else _EMOTION_DOUBT if final else _EARLY_EMOTION_DOUBT):
            reason = "not_speech"
        elif self._is_anothers(utterance, heard) or (
            utterance.seat_doubt >= _FIRST_SEAT_DOUBT and not self.reference.knows_voice
        ):
            reason = "seat_in_doubt"  # before the rest, as speech with those reasons still names the driver
        elif heard.whispered >= _WHISPERED:
            reason = "whispered"
        elif utterance.speech_s < self._settings.min_speech_s:
            reason = "too_short"
        elif utterance.snr_db < self._settings.min_snr_db:
            reason = "too_noisy"
        elif confidence < (calibration.calm_confidence if calm else calibration.emotion_confidence):
            reason = "ambiguous"
        return EmotionEvent(
            start=round(start * HOP_S, 3),
            end=round(end * HOP_S, 3),
            at=round(at * HOP_S, 3),
            final=final,
            label=UNCERTAIN if reason else label,
            confidence=round(confidence, 4),
            scores=dict(zip(self._manifest.labels, scores.round(4).tolist(), strict=True)),
            attribution="driver" if utterance.seat_known else "unverified",
            snr_db=round(utterance.snr_db, 1),
            reason=reason,
        )
