"""Where the driver's utterances start and end."""

from typing import NamedTuple

from drivetone.dsp import HOP_S, HOPS_PER_STEP, Array
from drivetone.inference.manifest import EndpointSettings

LONGEST_HOPS = round(5.5 / HOP_S)
_CUT_AT_A_PAUSE_HOPS = round(4.5 / HOP_S)  # from here on, the first short pause ends the utterance
_SHORT_PAUSE_HOPS = 4
HEARD_PAUSE_HOPS = 10  # the networks hear no more of the closing pause than this, and PNCC needs 9
_FIRST_PROVISIONAL_HOPS = round(0.75 / HOP_S)
_PROVISIONAL_EVERY_HOPS = round(1.5 / HOP_S)


class Span(NamedTuple):
    """In hops since the stream began; `at` is when it became known."""

    start: int
    end: int
    at: int
    final: bool


class Endpointer:
    """Each hop's probability that the driver speaks, to spans. Every provisional span is followed by a final one."""

    def __init__(self, settings: EndpointSettings) -> None:
        self._settings = settings
        self._sure_hops, self._hangover_hops = round(settings.sure_s / HOP_S), round(settings.hangover_s / HOP_S)
        self.reset()

    def reset(self) -> None:
        self._now = self._end = self._sure = self._next_provisional = 0
        self._start: int | None = None

    @property
    def quiet_hops(self) -> int:
        """No span can come, or be `closing`, before this many more hops, whatever they hold."""
        if self._start is None:
            length, pause, unsure, provisional = 0, 0, self._sure_hops, _FIRST_PROVISIONAL_HOPS
        else:
            length, pause = self._now - self._start, self._now - self._end
            unsure, provisional = max(self._sure_hops - self._sure, 0), self._next_provisional - self._now
        if unsure and self._settings.sure_probability >= self._settings.hold_probability:
            pause = -unsure  # the closing pause begins only after the sure hops that are still needed
        cut = max(_CUT_AT_A_PAUSE_HOPS - length, _SHORT_PAUSE_HOPS - pause)
        next_pause = min(HEARD_PAUSE_HOPS, self._hangover_hops) if pause < HEARD_PAUSE_HOPS else self._hangover_hops
        return max(unsure, min(next_pause - pause, cut, LONGEST_HOPS - length, provisional))

    @property
    def closing(self) -> Span | None:
        """What will be final unless the driver speaks again, once the networks have all that they would hear of it."""
        if self._start is None or self._sure < self._sure_hops or self._now - self._end < HEARD_PAUSE_HOPS:
            return None
        return Span(self._start, self._end, self._now, final=False)

    def process(self, probabilities: Array) -> list[Span]:
        settings, spans = self._settings, []
        for probability in probabilities.tolist():
            self._now += 1
            if self._start is None:
                if probability < settings.start_probability:
                    continue
                self._start, self._sure = self._now - 1, 0
                self._next_provisional = self._start + _FIRST_PROVISIONAL_HOPS
            if probability >= min(settings.hold_probability, settings.start_probability):
                self._end = self._now
            self._sure += probability >= settings.sure_probability
            if self._now % HOPS_PER_STEP:
                continue  # events leave between steps
            length, pause = self._now - self._start, self._now - self._end
            longest_pause = self._hangover_hops if length < _CUT_AT_A_PAUSE_HOPS else _SHORT_PAUSE_HOPS
            if pause >= longest_pause or length >= LONGEST_HOPS:
                spans += self.flush()
            elif self._now >= self._next_provisional and pause < _SHORT_PAUSE_HOPS and self._sure >= self._sure_hops:
                spans.append(Span(self._start, self._end, self._now, final=False))
                self._next_provisional = self._now + _PROVISIONAL_EVERY_HOPS
        return spans

    def flush(self) -> list[Span]:
        """End the utterance in progress, if there is one."""
        start, self._start = self._start, None
        return [] if start is None or self._sure < self._sure_hops else [Span(start, self._end, self._now, final=True)]
