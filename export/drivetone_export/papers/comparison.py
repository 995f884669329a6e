"""Every emotion system and both shipped bundles on the same test utterances, for accuracy and CPU."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from drivetone.config import Config, Microphones
from drivetone.dsp import SAMPLE_RATE_HZ, Array
from drivetone.events import EmotionEvent
from drivetone.inference.bundle import SHIPPED_NAMES, load_bundle
from drivetone.pipeline import Pipeline
from drivetone_export.corpora.clip import Clip, read_audio
from drivetone_export.papers.classifier import unweighted_recall
from drivetone_export.papers.model import Arrays, System, part_of
from drivetone_export.papers.sampling import agreed, spread
from drivetone_export.papers.study import Study
from drivetone_export.scenes.cabin import simulate_cabin
from drivetone_export.scenes.drives import pick
from drivetone_export.scenes.noise import recorded_pair
from drivetone_export.scenes.scene import Scene
from drivetone_export.scenes.script import Line, lay_out
from drivetone_export.scenes.spectra import amplitude
from drivetone_export.scenes.voices import spoken

_EMOTION_PAPERS = ("binaural", "zcmt", "pncc-eca", "sparse-dtw")
_TEST_CLIPS, _CABINS, _ROAD_SNR_DB = 360, 24, 10
_LEAD_S, _TRAIL_S = 0.5, 0.3  # of noise, about as much as a studio clip has of silence


class Trial(NamedTuple):
    condition: str
    clip: Clip
    audio: Array  # (samples, channels)
    driver_delay_us: float | None


def _clips(study: Study, split: str) -> list[Clip]:
    """A quick run has two emotions that listeners agreed on, which even a few clips can teach."""
    clips = study.clips("crema-d", split)
    return [c for c in clips if c.emotion in ("angry", "neutral") and agreed(c)] if study.quick else clips


def trained(study: Study, paper: str) -> System:
    """The paper's system, trained on as many of CREMA-D's train clips as it can afford."""
    system = part_of(paper, "system")
    count = 16 if study.quick else system.COMPARISON_CLIPS
    clips = spread(_clips(study, "train"), count, study.rng("comparison", "train"))
    return system.System(study.kept(f"comparison-{paper}", lambda: system.train(clips, study.quick)))


def _trials(study: Study) -> list[Trial]:
    """Each test utterance as it was recorded, and in a simulated cabin with real car noise."""
    rng, noises = study.rng("comparison", "test"), study.noises("car")
    clips = spread(_clips(study, "test"), 4 if study.quick else _TEST_CLIPS, rng)
    cabins = [simulate_cabin(rng) for _ in range(1 if study.quick else _CABINS)]
    trials = [Trial("clean", clip, read_audio(clip.path)[:, None], None) for clip in clips]
    for clip in clips:
        scene, noise = Scene(pick(rng, cabins), rng), pick(rng, noises)
        length = lay_out(scene, [Line(spoken(clip, rng), clip)], rng, _TRAIL_S, _LEAD_S).length
        pair = recorded_pair(noise, int(rng.integers(len(noise))), length, scene.cabin.spacing_m)
        recording = scene.record(pair * amplitude(-_ROAD_SNR_DB))
        trials.append(Trial("road", clip, recording.audio, recording.driver_delay_us))
    return trials


def _bundle_judge(name: str) -> Callable[[Trial], str]:
    """The whole daemon, started afresh for each utterance. One that it does not hear is wrong."""
    bundle = load_bundle(name)

    def judge(trial: Trial) -> str:
        config = Config(microphones=Microphones(driver_delay_us=trial.driver_delay_us))
        pipeline = Pipeline(config, bundle=bundle)
        heard = pipeline.process(trial.audio, provisional=False) + pipeline.flush()
        events = [e for e in heard if isinstance(e, EmotionEvent)]
        return max(events, key=lambda event: event.end - event.start).top_label if events else ""

    return judge


def _judged(study: Study, name: str, trials: Sequence[Trial]) -> Arrays:
    if name in SHIPPED_NAMES:
        judge = _bundle_judge(name)
    else:
        system = trained(study, name)

        def judge(trial: Trial) -> str:
            return system(trial.audio).label

    for trial in (trials[0], trials[-1]):  # compiling is not timed
        judge(trial)
    started_s = time.process_time()
    guesses = [judge(trial) for trial in trials]
    return {"guesses": np.array(guesses), "cpu_s": np.array(time.process_time() - started_s)}


def _figure(rows: Sequence[tuple[str, float, float, float]]) -> Figure:
    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    names, clean, road, cpu_ms = zip(*rows, strict=True)
    axes.vlines(cpu_ms, road, clean, color="lightgrey", zorder=0)
    axes.scatter(cpu_ms, clean, label="clean")
    axes.scatter(cpu_ms, road, label="road")
    for name, x, y in zip(names, cpu_ms, np.maximum(clean, road), strict=True):
        axes.annotate(name, (x, y), (0, 6), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="CPU, ms per second of audio", ylabel="Recall of six emotions, %", ylim=(0, 85))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.margins(x=0.15)
    axes.legend()
    return figure


def run(study: Study) -> None:
    trials = _trials(study)
    truth, conditions = np.array([t.clip.emotion for t in trials]), np.array([t.condition for t in trials])
    audio_s = sum(len(trial.audio) for trial in trials) / SAMPLE_RATE_HZ
    rows = []
    for name in (*_EMOTION_PAPERS, *SHIPPED_NAMES):
        result = study.kept(f"comparison-judged-{name}", partial(_judged, study, name, trials))
        clean, road = (
            100 * unweighted_recall(truth[conditions == c], result["guesses"][conditions == c])
            for c in ("clean", "road")
        )
        rows.append((name, clean, road, 1000 * float(result["cpu_s"]) / audio_s))
    study.table("comparison", ("System", "Clean, %", "Road, %", "CPU, ms per s"), rows)
    study.plot("comparison", _figure(rows))
