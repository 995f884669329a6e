"""The paper's experiment, with EMO-DB and CREMA-D for its Persian corpus and PocketSphinx for Kaldi."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split

from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone_export.corpora.clip import Clip
from drivetone_export.papers.binaural.detector import train_detector
from drivetone_export.papers.binaural.emotion import EmotionModels, train_emotions
from drivetone_export.papers.binaural.localiser import train_localiser
from drivetone_export.papers.binaural.receivers import Receiver, kemar
from drivetone_export.papers.binaural.recordings import check_localiser
from drivetone_export.papers.binaural.report import Results, report
from drivetone_export.papers.binaural.segregation import BY_BAND_GROUP, BY_FRAME, Segregator
from drivetone_export.papers.binaural.sounds import some_voices, speech_shaped, training_noises, voice_of
from drivetone_export.papers.binaural.system import COMPARISON_CLIPS
from drivetone_export.papers.binaural.trials import BINAURAL, SYNTHETIC, WHOLE_FRAMES, Bench, columns
from drivetone_export.papers.binaural.words import Recogniser, language_of
from drivetone_export.papers.model import Arrays
from drivetone_export.papers.sampling import noise_for, spread
from drivetone_export.papers.study import Study

_TEST_CLIPS, _KNOWN_SPEAKERS = 300, 8
_NOISE_AZIMUTHS_DEG = (-90, -60, -30, 0, 30, 60, 90)
_PIECE_SAMPLES = 2 * SAMPLE_RATE_HZ


class Protocol(NamedTuple):
    name: str
    train: list[Clip]
    test: list[Clip]
    features: Sequence[str]
    mixtures: dict[int, int]  # how many at each SNR in dB; 28 give every noise at every azimuth
    in_english: bool = True


def protocols(study: Study) -> Iterator[Protocol]:
    """EMO-DB is the most like the paper's corpus: its six emotions, few speakers, and clips that listeners agreed on.

    CREMA-D has words for the recogniser: other utterances of a few known speakers, then speakers that are unseen.
    """
    berlin = [clip for clip in study.clips("emodb") if clip.emotion != "boredom"]
    taught, tested = train_test_split(berlin, test_size=1 / 3, random_state=0, stratify=[c.emotion for c in berlin])
    yield Protocol("EMO-DB known", taught, tested, ("PNCC",), {-5: 448, 10: 168}, in_english=False)

    rng, train, test = study.rng("binaural", "protocols"), *(study.clips("crema-d", s) for s in ("train", "test"))
    by_sex = (sorted({clip.speaker for clip in train if clip.sex == sex}) for sex in "fm")
    known = {speaker for speakers in by_sex for speaker in rng.permutation(speakers)[: _KNOWN_SPEAKERS // 2]}
    own = [clip for clip in train if clip.speaker in known]
    held_out = spread(own, _TEST_CLIPS, rng)
    rest = [clip for clip in own if clip not in held_out]
    yield Protocol("CREMA-D known", rest, held_out, ("PNCC", "MFCC"), {-5: 168, 10: 168, 30: 168})
    taught, tested = spread(train, COMPARISON_CLIPS, rng), spread(test, _TEST_CLIPS, rng)
    yield Protocol("CREMA-D unseen", taught, tested, ("PNCC",), {-5: 168, 10: 168})


def run(study: Study) -> None:
    head, rng = kemar(), study.rng("binaural")
    berlin, known, unseen = protocols(study)
    voices = some_voices([clip for clip in unseen.train if clip not in known.test], rng, study.quick)
    taught_noises, test_noises = noise_halves(study, voices, rng)
    front_end = study.kept("binaural-kemar", partial(_front_end, study, head, voices, taught_noises))
    segregators = {
        name: Segregator(front_end["localiser"], front_end[name], method)
        for name, method in {BINAURAL: BY_BAND_GROUP, SYNTHETIC: BY_BAND_GROUP, WHOLE_FRAMES: BY_FRAME}.items()
    }
    recogniser = Recogniser(*language_of(clip.text for clip in unseen.train))
    results = {}
    for protocol in _few(berlin, known) if study.quick else (berlin, known, unseen):
        emotions = {kind: _emotions(study, protocol, kind) for kind in protocol.features}
        if protocol.in_english:
            bench = Bench(head, {BINAURAL: segregators[BINAURAL]}, emotions, recogniser)
        else:
            bench = Bench(head, segregators, emotions, None)
        results[protocol.name] = _tested(study, protocol, bench, test_noises)
    report(study, results)
    check_localiser(study, voices, front_end[SYNTHETIC])


def noise_halves(
    study: Study, voices: Sequence[Array], rng: np.random.Generator
) -> tuple[list[Array], dict[str, Array]]:
    """Pieces of each noise's first half for the detector, and the second halves, by kind, to test in."""
    noises = {kind: study.noises(kind) for kind in ("babble", "white", "factory")}
    noises["speech-shaped"] = [speech_shaped(voices, 20 * SAMPLE_RATE_HZ, rng)]
    firsts = [noise[: len(noise) // 2] for recordings in noises.values() for noise in recordings]
    pieces = [piece for first in firsts for piece in np.array_split(first, max(1, len(first) // _PIECE_SAMPLES))]
    return pieces, {kind: np.concatenate([x[len(x) // 2 :] for x in own]) for kind, own in noises.items()}


def _front_end(study: Study, head: Receiver, voices: Sequence[Array], noises: Sequence[Array]) -> Arrays:
    """The localiser, and each segregator's detector."""
    rng, quick = study.rng("binaural", "detectors"), study.quick
    return {
        "localiser": train_localiser(head, voices, study.rng("binaural", "front end"), quick),
        BINAURAL: train_detector(voices, noises, BY_BAND_GROUP.reference, rng, quick),
        SYNTHETIC: train_detector(voices, training_noises(voices, rng, quick), BY_BAND_GROUP.reference, rng, quick),
        WHOLE_FRAMES: train_detector(voices, noises, BY_FRAME.reference, rng, quick),
    }


def _few(berlin: Protocol, known: Protocol) -> list[Protocol]:
    def some(clips: Sequence[Clip], each: int) -> list[Clip]:
        return [clip for label in ("angry", "neutral") for clip in [c for c in clips if c.emotion == label][:each]]

    return [
        berlin._replace(train=some(berlin.train, 4), test=some(berlin.test, 3), mixtures={-5: 8}),
        known._replace(train=some(known.train, 1), test=some(known.test, 1), mixtures={30: 2}),
    ]


def _emotions(study: Study, protocol: Protocol, kind: str) -> EmotionModels:
    name = f"binaural-{protocol.name}-{kind}"
    return EmotionModels(study.kept(name, lambda: train_emotions(protocol.train, kind, study.rng(name), study.quick)))


def _tested(study: Study, protocol: Protocol, bench: Bench, noises: dict[str, Array]) -> Results:
    name = f"binaural-{protocol.name}"
    azimuths_deg = (
        (-90, 90) if study.quick else _NOISE_AZIMUTHS_DEG
    )  # a quick localiser's peaks are too coarse for more

    def noisy(snr_db: int) -> Arrays:
        """The utterances take turns, and the pairs of noise and azimuth are dealt out among them."""
        rng, settings = study.rng(name, snr_db), list(product(noises, azimuths_deg))
        turns = np.resize(rng.permutation(len(settings)), protocol.mixtures[snr_db])
        outcomes = []
        for index, turn in enumerate(rng.permutation(turns)):
            clip, (kind, azimuth_deg) = protocol.test[index % len(protocol.test)], settings[turn]
            outcome = bench.noisy(clip, noise_for(voice_of(clip), noises[kind], snr_db, rng), azimuth_deg)
            outcomes.append(outcome | {"noise": kind, "azimuth": azimuth_deg})
        return columns(outcomes)

    clean = study.kept(f"{name}-clean", lambda: columns(map(bench.clean, protocol.test)))
    return Results(clean, {snr: study.kept(f"{name}-{snr}dB", partial(noisy, snr)) for snr in protocol.mixtures})
