"""The settings in use with their models, and the next ones, made ready off the audio loop."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from drivetone.config import Config, configured_bundle
from drivetone.errors import DrivetoneError
from drivetone.inference.bundle import SHIPPED_NAMES, Bundle, bundle_folder, load_bundle, read_manifest
from drivetone.inference.manifest import MANIFEST_NAME
from drivetone.inference.network_folder import sha256
from drivetone.pipeline import Pipeline
from drivetone.warm_up import warm_up

# The rest hold a device, a connection, a folder or a thread.
RELOADABLE = (
    "microphones.spacing_m", "microphones.driver_azimuth_deg", "microphones.driver_delay_us",
    "bundle", "latency", "emotion", "alerts", "trip_summary", "mqtt.commands", "mqtt.retain_arousal_valence",
)  # fmt: skip


@dataclass(frozen=True)
class Loadout:
    config: Config
    bundle: Bundle
    bundle_name: str
    bundle_sha256: str  # of its manifest, which holds every other file's

    @classmethod
    def load(cls, config: Config) -> "Loadout":
        bundle = configured_bundle(config)
        name, digest = bundle.manifest.name, sha256(bundle.folder / MANIFEST_NAME)
        if name in SHIPPED_NAMES and digest != sha256(bundle_folder(name) / MANIFEST_NAME):
            name = f"custom-{digest[:8]}"  # an export is named after its folder, which is often default
        return cls(config, bundle, name, digest)

    def changed_to(self, config: Config) -> "Loadout":
        """Raises DrivetoneError unless a running daemon can take all of `config`."""
        if fixed := list(_fixed_changes(self.config.model_dump(), config.model_dump())):
            raise DrivetoneError(f"{', '.join(fixed)} cannot change while the service runs; restart it")
        is_loaded = config.bundle == self.config.bundle and read_manifest(self.bundle.folder) == self.bundle.manifest
        following = replace(self, config=config) if is_loaded else self.load(config)
        Pipeline(config, bundle=following.bundle)  # checks the settings against the bundle
        if not is_loaded:
            warm_up(following.bundle, config, with_speech=False)
        return following

    def bundle_for_a_thread(self) -> Bundle:
        """ONNX Runtime's sessions can be shared, which saves memory and a long wait. LiteRT's interpreters cannot."""
        return self.bundle if self.config.runtime == "onnx" else load_bundle(self.config.bundle, self.config.runtime)


def _fixed_changes(before: Any, after: Any, key: str = "") -> Iterator[str]:
    if key in RELOADABLE or before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before:
            yield from _fixed_changes(before[name], after[name], f"{key}.{name}".lstrip("."))
    else:
        yield key
