"""From the corpora to the voice model's folder."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from drivetone.dsp import Array
from drivetone.errors import DrivetoneError
from drivetone.identity.card import CARD_NAME, NETWORK_NAME, PLDA_NAME, Card, read_card
from drivetone.inference.bundle import load_bundle
from drivetone.inference.network_folder import NetworkFolder, sha256
from drivetone.inference.onnx import OnnxNetwork
from drivetone.separation.utterance import Utterance
from drivetone_export.models.emotion.whisper import pretrained
from drivetone_export.models.voice.calibration import calibrated
from drivetone_export.models.voice.folder import write_card
from drivetone_export.models.voice.fusion import Fusion, Labels, Views
from drivetone_export.models.voice.material import (
    ACTED_CORPUS,
    CLIPS_PER_DRIVE,
    Example,
    held_out,
    ordinary_clips,
    training_clips,
    training_examples,
)
from drivetone_export.models.voice.network import VoiceNetwork
from drivetone_export.models.voice.plda import fitted_plda, heard_speakers, write_plda
from drivetone_export.models.voice.sessions import SpokenUtterance, sessions
from drivetone_export.models.voice.training import SIZES, train
from drivetone_export.models.voice.trials import Trials, single_utterances
from drivetone_export.models.voice.variation import warped
from drivetone_export.packaging.onnx_export import export_classifier, quantise_matrices
from drivetone_export.packaging.tflite.optional_networks import write_companions
from drivetone_export.recipe import Schedule
from drivetone_export.training.loop import mixed_precision
from drivetone_export.training.run import Run, completed

SCHEDULE = Schedule(epochs=10, learning_rate=0.004, batch_size=128, weight_decay=0.1, muon=True)
_PRETRAINED = "openai/whisper-tiny"
_EXAMPLES_AT_ONCE = 3000
# Each car lends all voices its own likeness, so a few would set the threshold by chance.
_ACTED_CARS, _ORDINARY_CARS, _SPEAKERS_PER_CAR = 12, 21, 12
_LENGTH_STEP, _LONGEST_FRAMES = 32, 256


@torch.no_grad()
def outputs(function: Callable[[Tensor], list[Tensor]], mels: Sequence[Array]) -> list[Array]:
    """Each of the function's outputs for every utterance, from batches cropped to a few common lengths."""
    order, results = np.argsort([len(mel) for mel in mels]), []
    for group in np.array_split(order, -(-len(order) // 32)):
        length = min(_LONGEST_FRAMES, len(mels[group[0]]))
        length = length // _LENGTH_STEP * _LENGTH_STEP or length
        batch = np.stack([mels[i][(len(mels[i]) - length) // 2 :][:length] for i in group])
        with mixed_precision():
            results.append([x.float().cpu().numpy() for x in function(torch.from_numpy(batch).float())])
    return [np.concatenate(parts)[np.argsort(order)] for parts in zip(*results, strict=True)]


def fused(network: VoiceNetwork, examples: Sequence[Example], rng: np.random.Generator) -> Fusion:
    # A warp moves the cabin's colouring too, so neighbours take the same one.
    sizes = np.repeat(rng.choice(SIZES, len(examples), p=(0.1, 0.15, 0.5, 0.15, 0.1)), 4 * CLIPS_PER_DRIVE).tolist()
    pairs = list(zip(examples, sizes, strict=False))
    labels = Labels(
        voices=np.unique([f"{x.speaker}/{size}" for x, size in pairs], return_inverse=True)[1],
        moods=np.unique([f"{x.speaker}/{size}/{x.emotion}" for x, size in pairs], return_inverse=True)[1],
        acted=np.array([x.speaker.startswith(ACTED_CORPUS) for x in examples]),
    )
    views = Views(network, pretrained(_PRETRAINED, 1, 1)).eval()
    parts = [
        outputs(views, [warped(x.mel, size, size) for x, size in pairs[first : first + _EXAMPLES_AT_ONCE]])
        for first in range(0, len(pairs), _EXAMPLES_AT_ONCE)
    ]
    return Fusion(views, [np.concatenate(view) for view in zip(*parts, strict=True)], labels).eval()


def _halve_kernels(path: Path) -> None:
    """Store convolution kernels as float16. They are float32 again once loaded, so no processor needs more."""
    model = onnx.load(path)
    for stored in model.graph.initializer:
        if len(stored.dims) == 4:
            name, half = stored.name, f"{stored.name}_half"
            stored.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(stored).astype(np.float16), half))
            model.graph.node.insert(0, helper.make_node("Cast", [half], [name], to=onnx.TensorProto.FLOAT))
    onnx.save(model, path)


def _held_out_speech(run: Run) -> list[SpokenUtterance]:
    return sessions(held_out(run), load_bundle("lite"), Utterance.mel, _ACTED_CARS, run.rng("voice sessions"))


def _write_scoring(run: Run, acted: Sequence[SpokenUtterance], out: Path, other_sha256: dict[str, str]) -> None:
    """The PLDA and the thresholds for the network in `out`.

    Actors of a corpus that the network knows seem less alike than most people, so ordinary speech is heard too.
    """
    network, bundle, rng = OnnxNetwork(out / NETWORK_NAME), load_bundle("lite"), run.rng("voice thresholds")

    def voice_of(utterance: Utterance) -> Array:
        return network(utterance.mel()[None])[0][0]

    plda = fitted_plda(heard_speakers(training_clips(run), bundle, voice_of, run.rng("voice plda")))
    corpora = [Trials(acted, [network(item.features[None])[0][0] for item in acted])]
    if clips := ordinary_clips(run):
        corpora.append(
            Trials(sessions(clips, bundle, voice_of, _ORDINARY_CARS, rng, speakers_per_car=_SPEAKERS_PER_CAR))
        )
    thresholds = calibrated(corpora, rng, plda=plda)
    with completed(out / PLDA_NAME) as path:
        write_plda(plda, path)
    card = Card(
        sha256=sha256(out / NETWORK_NAME),
        plda_sha256=sha256(out / PLDA_NAME),
        other_sha256=other_sha256,
        thresholds=thresholds,
    )
    write_card(card, out)


def write_model(run: Run, fusion: Fusion, speech: Sequence[SpokenUtterance], out: Path) -> None:
    """Export, then calibrate on what the exported network itself makes of speakers that it never heard.

    A model in `out`, on which voiceprints may hang, stays whole until the new one is.
    """
    exact, draft = run.folder / "voice-float.onnx", run.folder / "voice"
    export_classifier(fusion, speech[0].features, exact)
    with completed(draft / NETWORK_NAME) as path:
        quantise_matrices(exact, path)
        _halve_kernels(path)
    _write_scoring(run, speech, draft, write_companions("voice", draft))
    for name in (*read_card(draft).checksums, CARD_NAME):
        with completed(out / name) as path:
            shutil.copyfile(draft / name, path)


def rescore(run: Run, out: Path) -> None:
    """Keep the network in `out`, and so every voiceprint, and fit the rest to the present front end."""
    card = read_card(out)
    if card.speaker_sha256:
        raise DrivetoneError(f"{out} holds a pretrained speaker model, which has no PLDA; use `drivetone-export voice`")
    NetworkFolder(out, card.checksums).checked_file(NETWORK_NAME)
    _write_scoring(run, _held_out_speech(run), out, card.other_sha256)


def build(run: Run, out: Path) -> None:
    speech = _held_out_speech(run)
    examples = training_examples(run)

    def dev_loss(learner: nn.Module) -> tuple[float, str]:
        network, rng = learner.get_submodule("network"), run.rng("voice dev")
        device = next(network.parameters()).device
        (voices,) = outputs(lambda mel: [network(mel.to(device))], [item.features for item in speech])
        figures = single_utterances(list(Trials(speech, voices).draws("file", True, "emotional", _ACTED_CARS, rng)))
        return figures["eer"], f"{100 * figures['right']:.1f}% right from one utterance on the road"

    network = train(run, examples, SCHEDULE, run.folder / "voice.pt", dev_loss)
    write_model(run, fused(network, examples, run.rng("voice fusion")), speech, out)
