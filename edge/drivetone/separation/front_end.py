"""Two microphones in, the driver's utterances out. Training runs this same code."""

from collections.abc import Callable, Sequence

import numpy as np

from drivetone.dsp import BAND_COUNT, HOP_S, HOP_SAMPLES, Array
from drivetone.dsp.framing import History
from drivetone.dsp.gammatone import CENTRE_HZ
from drivetone.dsp.resynthesis import Resynthesiser
from drivetone.features.binaural import SILENT_POWER
from drivetone.features.pncc import CENTRE_HOPS, PNCC_COUNT, Pncc, level_free
from drivetone.features.talker import VOTE_ROWS
from drivetone.inference.manifest import FrontEndSettings
from drivetone.inference.runtime import Network
from drivetone.separation.endpointing import HEARD_PAUSE_HOPS, LONGEST_HOPS, Endpointer, Span
from drivetone.separation.mask import DRIVER_SPEAKS, OUTPUT_COUNT, Analyser, MaskEstimator
from drivetone.separation.trace import Trace
from drivetone.separation.tracking import AIM_EVERY_HOPS, Tracker
from drivetone.separation.utterance import Utterance

# Each tracked utterance makes the mask surer of that place, so one from the seat behind lets the next ones in.
_MOST_TRACKED_DOUBT = 0.12
# A pair straight ahead of the driver hears the seat behind from the same direction, so the mask is never as sure.
_AHEAD_US, _AHEAD_ODDS = 40, 3
_PRE_ROLL_HOPS = round(0.45 / HOP_S)  # noise for PNCC's floor and for the beamformer to learn from
_LEAD_HOPS, _TRAIL_HOPS = 4, 2  # the network hears a weak first and last sound that the end-pointer missed
_LEAST_FRAMES = _PAUSE_HOPS = 16
_SPEECH_BANDS, _BASS_BANDS, _TREBLE_BANDS = CENTRE_HZ > 300, CENTRE_HZ < 200, (CENTRE_HZ > 1500) & (CENTRE_HZ < 4000)


class FrontEnd:
    """Takes whole steps. Cues and mask run all the time; resynthesis and PNCC sleep between utterances."""

    def __init__(
        self,
        mask_network: Network,
        settings: FrontEndSettings,
        driver_delay_us: float,
        taps: Sequence[Callable[[Trace], None]] = (),
    ) -> None:
        self._mask_floor, self._taps = settings.mask_floor, taps
        self._analyser, self._estimator = Analyser(driver_delay_us), MaskEstimator(mask_network)
        self._endpointer, self._tracker = Endpointer(settings.endpoints), Tracker(driver_delay_us)
        self._is_ahead = abs(driver_delay_us) < _AHEAD_US
        self._side = 1 if driver_delay_us > 0 else -1
        self._resynthesiser, self._pncc = Resynthesiser(), Pncc(settings.pncc)
        capacity = _PRE_ROLL_HOPS + LONGEST_HOPS + AIM_EVERY_HOPS + 2
        self._audio, self._powers = History(capacity, 2 * HOP_SAMPLES), History(capacity, BAND_COUNT)
        self._outputs, self._features = History(capacity, OUTPUT_COUNT), History(capacity, PNCC_COUNT)
        self._votes = History(capacity, VOTE_ROWS * BAND_COUNT)
        self.reset()

    def reset(self, start_sample: int = 0) -> None:
        """Forget all audio. Spans count on from `start_sample`."""
        self._origin = start_sample // HOP_SAMPLES
        for stage in (self._analyser, self._estimator, self._endpointer, self._tracker):
            stage.reset()
        for history in (self._audio, self._powers, self._outputs, self._votes):
            history.reset()
        self._aimed_at = self._tracker.seat
        self._wake(0)
        self._seat_known_from = self._closed_at = 0

    @property
    def quiet_hops(self) -> int:
        return self._endpointer.quiet_hops

    @property
    def driver_delay_us(self) -> float:
        """The direction in use."""
        return self._side * float(self._aimed_at.late_us)

    def process(self, block: Array, seat_known: bool = True) -> list[Utterance]:
        utterances: list[Utterance] = []
        while len(block):
            length = (AIM_EVERY_HOPS - self._audio.end % AIM_EVERY_HOPS) * HOP_SAMPLES
            chunk, block = block[:length], block[length:]
            analysis = self._analyser.process(chunk, seat_known)
            outputs = self._estimator.process(analysis.cues)
            if self._is_ahead and seat_known:
                speaks = outputs[:, DRIVER_SPEAKS]
                speaks *= _AHEAD_ODDS / (1 + (_AHEAD_ODDS - 1) * speaks)
            start = (self._origin + self._audio.end) * HOP_SAMPLES
            trace = Trace(start, chunk, analysis.aligned, analysis.band_powers, outputs, seat_known, analysis.votes)
            for tap in self._taps:
                tap(trace)
            self._audio.append(analysis.aligned.reshape(-1, 2 * HOP_SAMPLES))
            self._powers.append(analysis.band_powers)
            self._outputs.append(outputs)
            self._votes.append(analysis.votes.reshape(len(analysis.votes), -1))
            if not seat_known:
                self._seat_known_from = self._audio.end
            utterances += map(self._utterance, self._endpointer.process(outputs[:, DRIVER_SPEAKS]))
            if self._audio.end % AIM_EVERY_HOPS == 0 and self._aimed_at is not self._tracker.seat:
                self._aimed_at = self._tracker.seat
                self._analyser.aim(self._aimed_at)
        return utterances

    def closing(self) -> Utterance | None:
        """Once in a pause: an utterance that sounds to the networks as the final one will, if the pause goes on."""
        span = self._endpointer.closing
        if span is None or span.end == self._closed_at:
            return None
        self._closed_at = span.end
        return self._utterance(span)

    def flush(self) -> list[Utterance]:
        return [self._utterance(span) for span in self._endpointer.flush()]

    def _wake(self, hop: int) -> None:
        for stage in (self._resynthesiser, self._pncc, self._features):
            stage.reset()
        self._woke_at = self._heard_to = hop

    def _placed(self, span: Span) -> float:
        """How likely it is that another seat spoke in the driver's place. The tracker learns from sure utterances."""
        outputs = self._outputs.read(span.start, span.end)
        driver, passenger, other = outputs[:, DRIVER_SPEAKS:].sum(axis=0).tolist()
        rival = min(max(other - passenger, 0), len(outputs) - driver)  # talk over the driver is no rival
        doubt = rival / (driver + rival)
        if span.final and doubt <= _MOST_TRACKED_DOUBT:
            votes = self._votes.read(span.start, span.end).reshape(-1, VOTE_ROWS, BAND_COUNT)
            self._tracker.learn(votes, outputs[:, :BAND_COUNT])
        return doubt

    def _utterance(self, span: Span) -> Utterance:
        first = max(0, span.start - _PRE_ROLL_HOPS)
        audio = self._audio.read(first, span.at).reshape(-1, 2)
        mask = self._outputs.read(first, span.at)[:, :BAND_COUNT]
        if first > self._heard_to:
            self._wake(first)
        new = self._heard_to - first
        gains = np.sqrt(self._mask_floor + (1 - self._mask_floor) * mask[new:])
        mono = audio[new * HOP_SAMPLES :, 0] + audio[new * HOP_SAMPLES :, 1]
        self._features.append(self._pncc.process(self._resynthesiser.process(mono, gains)))
        self._heard_to = span.at

        start, end = max(first, span.start - _LEAD_HOPS), min(span.at, span.end + _TRAIL_HOPS)
        last_frame = min(self._features.end, max(0, end - self._woke_at - CENTRE_HOPS))
        frames = self._features.read(min(last_frame, max(0, start - self._woke_at - CENTRE_HOPS)), last_frame)
        if len(frames) < _LEAST_FRAMES:  # only at the very edge of a stream
            frames = np.resize(frames, (_LEAST_FRAMES, PNCC_COUNT))

        powers = self._powers.read(first, span.at)
        noise_db, rumble_db = _noise_of(powers)
        powers = powers[start - first : end - first, _SPEECH_BANDS]
        driver = float((powers * mask[start - first : end - first, _SPEECH_BANDS]).sum())
        snr_db = float(10 * np.log10((driver + 1e-20) / (max(float(powers.sum()) - driver, 1e-6 * driver) + 1e-20)))
        seat_known = span.start >= self._seat_known_from
        seat_doubt = self._placed(span) if seat_known else 0
        spoken = slice(start - first, end - first)
        heard_hops = span.end + HEARD_PAUSE_HOPS - first
        audio, mask = audio[: heard_hops * HOP_SAMPLES], mask[:heard_hops]
        span = Span(span.start + self._origin, span.end + self._origin, span.at + self._origin, span.final)
        heard = level_free(frames), audio, mask, spoken, self._mask_floor
        return Utterance(span, seat_known, snr_db, noise_db, *heard, seat_doubt, rumble_db)


def _noise_of(powers: Array) -> tuple[float, float]:
    """An utterance's `noise_db` and `rumble_db`, from its quietest hops."""
    totals = powers[:, _SPEECH_BANDS].sum(axis=1)
    pauses = totals.argsort()[:_PAUSE_HOPS]
    if totals[pauses[len(pauses) // 2]] < SILENT_POWER:
        return -np.inf, np.inf
    bands_db = 10 * np.log10(powers[pauses].mean(axis=0) + 1e-20)
    rumble_db = bands_db[_BASS_BANDS].mean() - bands_db[_TREBLE_BANDS].mean()
    return float(10 * np.log10(totals[pauses].mean() + 1e-20)), float(rumble_db)
