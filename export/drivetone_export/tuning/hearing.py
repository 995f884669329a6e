"""Hearing each drive once, as the daemon does, and keeping what the emotion networks' heads were given."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from drivetone.cli.score import heard_drive
from drivetone.drives.folder import Drive
from drivetone.drives.heard import HeardDrive
from drivetone.dsp import Array
from drivetone.inference.bundle import Bundle
from drivetone.inference.manifest import Role
from drivetone.inference.onnx import OnnxNetwork
from drivetone.pipeline import Pipeline
from drivetone.separation.endpointing import Span
from drivetone.separation.utterance import Utterance
from drivetone_export.tuning.graphs import save_with_pooled_output


@dataclass(frozen=True)
class Pooled:
    """A final utterance with pooled features for frames. It stands in for one before networks that are only heads."""

    features: dict[Role, Array]
    span: Span
    seat_known: bool
    seat_doubt: float
    speech_s: float
    snr_db: float
    noise_db: float
    rumble_db: float

    @property
    def pncc(self) -> Array:
        return self.features["stream"]

    def mel(self) -> Array:
        return self.features["verdict"]


@dataclass(frozen=True)
class PooledDrive:
    heard: HeardDrive
    utterances: Sequence[Pooled]  # one for each of `heard.finals`


class _Tapped:
    """An emotion network that remembers the pooled features of its latest call."""

    def __init__(self, source: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            save_with_pooled_output(source, path := Path(scratch, source.name))
            self._network = OnnxNetwork(path)

    def __call__(self, *inputs: Array) -> list[Array]:
        outputs, pooled = self._network(*inputs)
        self.latest: Array = pooled[0]
        return [outputs]


def emotion_roles(bundle: Bundle) -> list[Role]:
    return sorted({*bundle.manifest.final.weights, *bundle.manifest.provisional.weights})


def pool_drives(drives: Sequence[Drive], bundle: Bundle) -> list[PooledDrive]:
    taps = {role: _Tapped(bundle.files.checked_file(f"{role}.onnx")) for role in emotion_roles(bundle)}
    tapped = replace(bundle, networks={**bundle.networks, **taps})  # type: ignore[dict-item]
    return [_pool_drive(drive, tapped, taps) for drive in tqdm(drives, "drives", disable=None)]


def _pool_drive(drive: Drive, bundle: Bundle, taps: dict[Role, _Tapped]) -> PooledDrive:
    utterances: list[Pooled] = []

    def keep(u: Utterance) -> None:
        features = {role: tap.latest for role, tap in taps.items()}
        levels_db = u.snr_db, u.noise_db, u.rumble_db
        utterances.append(Pooled(features, u.span, u.seat_known, u.seat_doubt, u.speech_s, *levels_db))

    return PooledDrive(heard_drive(drive, Pipeline(drive.config, bundle=bundle, on_utterance=keep)), utterances)
