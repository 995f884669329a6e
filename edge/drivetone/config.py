"""The configuration file: YAML laid over these defaults. docs/configuration.md describes each key."""

from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field, NonNegativeInt, PrivateAttr, ValidationInfo, field_validator, model_validator

from drivetone.dsp import SAMPLE_RATE_HZ
from drivetone.errors import DrivetoneError
from drivetone.features.binaural import MAX_DELAY_US, delay_us
from drivetone.inference.bundle import SHIPPED_NAMES, Bundle, load_bundle
from drivetone.schema import S, Settings, read_yaml, validate

DEFAULT_ALERT_LABELS = ("angry",)
_DEFAULT_LASTING_LABELS = ("angry",)
MOST_INPUT_CHANNELS = 64
_SPACING_MARGIN = 1.2  # for cold air, a rough ruler and the error of a measured delay

MqttCommand = Literal["pause", "resume", "new_driver", "summary", "reload", "calibrate", "enroll", "forget"]
CommandName = Literal[MqttCommand, "status", "drivers", "record"]  # the rest are for the local socket alone
DEFAULT_MQTT_COMMANDS: tuple[MqttCommand, ...] = ("pause", "resume", "new_driver", "summary")


def longest_delay_us(spacing_m: float) -> float:
    """The most that any talker could give a pair which is said to be this wide."""
    return _SPACING_MARGIN * delay_us(spacing_m, 90)


class Microphones(Settings):
    spacing_m: float | None = Field(None, ge=0.04, le=0.9)
    driver_azimuth_deg: float | None = Field(None, ge=-90, le=90)
    driver_delay_us: float | None = Field(None, ge=-MAX_DELAY_US, le=MAX_DELAY_US)
    channels: tuple[NonNegativeInt, ...] | None = Field(None, min_length=1, max_length=2)  # else the first two
    _direction_fault: str | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _has_one_direction(self) -> "Microphones":
        if self.driver_azimuth_deg is not None and self.driver_delay_us is not None:
            raise ValueError("driver_azimuth_deg and driver_delay_us both give the direction; keep one")
        if self.driver_azimuth_deg is not None and self.spacing_m is None:
            raise ValueError("driver_azimuth_deg needs spacing_m; add it")
        if self.channels and len(set(self.channels)) < len(self.channels):
            raise ValueError("channels names one channel twice; name two, or one alone")
        return self

    @property
    def delay_us(self) -> float | None:
        """How much later the first microphone hears the driver; None when no direction is configured."""
        if self.spacing_m is None or self.driver_azimuth_deg is None:
            return self.driver_delay_us
        return delay_us(self.spacing_m, self.driver_azimuth_deg)

    @property
    def believed_spacing_m(self) -> float | None:
        """None if no talker could give such a pair the driver's delay, as when a profile's is left for a wider pair."""
        return self.spacing_m if abs(self.delay_us or 0) <= longest_delay_us(self.spacing_m or 0) else None

    @property
    def direction_fault(self) -> str | None:
        """Why there is no direction, and the mend, when it is not for want of keys."""
        return self._direction_fault

    def with_delay(self, delay_us: float | None, fault: str | None = None) -> "Microphones":
        """The same pair with another direction, or with none because of `fault`."""
        microphones = self.model_copy(update={"driver_azimuth_deg": None, "driver_delay_us": delay_us})
        microphones._direction_fault = fault
        return microphones


class Input(Settings):
    source: Literal["device", "stdin"] = "device"
    device: str | None = None  # part of its name; else the system's default
    sample_rate_hz: int | None = Field(None, ge=8000, le=384_000)  # else 16000, or what the device accepts
    channel_count: int | None = Field(None, ge=1, le=MOST_INPUT_CHANNELS)  # else enough for microphones.channels
    sample_format: Literal["s16le", "s32le", "f32le"] = "s16le"  # of standard input
    stall_s: float = Field(2, ge=0.5, le=10)  # this long without audio is a fault


class Playback(Settings):
    channels: tuple[NonNegativeInt, ...] = Field(min_length=1, max_length=2)  # of the input, beside the microphones

    @classmethod
    def after_a_pair(cls, count: int) -> "Playback | None":
        return cls(channels=tuple(range(2, 2 + count))) if count else None


class SpeechOut(Settings):
    fifo: Path | None = None
    socket: Path | None = None

    @model_validator(mode="after")
    def _has_one_outlet(self) -> "SpeechOut":
        if (self.fifo is None) == (self.socket is None):
            raise ValueError("give either fifo or socket")
        return self


class Transcripts(Settings):
    folder: Path | None = None
    hub_model: str | None = Field(None, min_length=1)
    language: str = "en"
    threads: int = Field(1, ge=1, le=16)

    @model_validator(mode="after")
    def _has_one_model(self) -> "Transcripts":
        if (self.folder is None) == (self.hub_model is None):
            raise ValueError("give either folder or hub_model")
        return self


class Identity(Settings):
    enabled: bool = True  # nothing is done until someone enrols
    model: Path | None = None  # a folder from `drivetone-export voice`; else the shipped one
    leniency: float = Field(0, ge=-0.3, le=0.3)  # taken from the likeness that a name needs


class Mqtt(Settings):
    host: str = Field(min_length=1)
    tls: bool = False
    port: int = Field(None, ge=1, le=65535, validate_default=True)  # type: ignore[assignment]  # else follows tls
    topic_prefix: str = Field("drivetone", min_length=1, max_length=200)
    username: str | None = Field(None, min_length=1)
    password_file: Path | None = None  # else the systemd credential mqtt-password
    ca_file: Path | None = None  # else the system's authorities
    cert_file: Path | None = None
    key_file: Path | None = None
    keepalive_s: int = Field(10, ge=2, le=3600)
    commands: tuple[MqttCommand, ...] = DEFAULT_MQTT_COMMANDS  # those that are obeyed
    retain_arousal_valence: bool = False  # a smoothed pair in the status

    @field_validator("port", mode="before")
    @classmethod
    def _port_follows_tls(cls, port: Any, info: ValidationInfo) -> Any:
        return (8883 if info.data.get("tls") else 1883) if port is None else port

    @field_validator("topic_prefix")
    @classmethod
    def _is_a_plain_topic(cls, prefix: str) -> str:
        if set(prefix) & set("+#") or prefix.startswith("$") or prefix.endswith("/") or not prefix.isprintable():
            raise ValueError("it is not a plain topic; leave out + and #, a leading $ and a trailing /")
        return prefix

    @model_validator(mode="after")
    def _ignores_no_secret(self) -> "Mqtt":
        if not self.tls and (self.ca_file or self.cert_file):
            raise ValueError("ca_file and cert_file need tls; add 'tls: true'")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file; add it")
        if self.password_file and not self.username:
            raise ValueError("password_file needs username; add it")
        return self


class Latency(Settings):
    block_ms: float = Field(20, gt=0)
    event_ms: float = Field(500, gt=0)
    report_s: float = Field(300, ge=1)  # seconds of audio between routine health events


class Emotion(Settings):
    provisional: bool = True
    baseline: bool = True
    trust_unverified: bool = False  # let speech from an unknown seat raise alerts and train the baseline
    min_speech_s: float = Field(0.5, ge=0, le=5)
    min_snr_db: float = Field(-6, ge=-30, le=40)


class Alerts(Settings):
    labels: tuple[str, ...] | None = None  # else the default ones, where the bundle has them
    sensitivity: float = Field(0.5, ge=0, le=1)  # more catches quieter anger, and raises more false alerts
    raise_score: float = Field(0, ge=0, le=1)  # an utterance that scores less gives no evidence
    raise_utterances: int = Field(2, ge=1, le=50)
    raise_speech_s: float = Field(1.5, ge=0)
    lasting_labels: tuple[str, ...] = _DEFAULT_LASTING_LABELS  # of `labels`, those whose weaker scores add up
    window_s: float | None = Field(None, gt=0, le=3600)  # else it follows raise_utterances
    clear_score: float = Field(0.2, gt=0, le=1)
    clear_utterances: int = Field(2, ge=1, le=50)
    silence_s: float = Field(30, gt=0)
    cooldown_s: float = Field(20, ge=0)

    @field_validator("labels", "lasting_labels")
    @classmethod
    def _in_lower_case(cls, labels: tuple[str, ...] | None) -> tuple[str, ...] | None:
        """As every bundle's are."""
        return labels and tuple(label.strip().lower() for label in labels)

    @model_validator(mode="after")
    def _lasting_labels_can_alert(self) -> "Alerts":
        labels = DEFAULT_ALERT_LABELS if self.labels is None else self.labels
        idle = [label for label in self.lasting_labels if label not in labels]
        if idle and self.lasting_labels != _DEFAULT_LASTING_LABELS:
            raise ValueError(f"lasting_labels has {idle[0]!r:.60}, which is not in labels {list(labels)}; mend either")
        return self

    @model_validator(mode="after")
    def _has_hysteresis(self) -> "Alerts":
        if 0 < self.raise_score < self.clear_score:
            raise ValueError("clear_score is above raise_score; lower it")
        return self


class Config(Settings):
    microphones: Microphones = Microphones()
    input: Input = Input()
    playback: Playback | None = None
    speech_out: SpeechOut | None = None
    transcripts: Transcripts | None = None
    identity: Identity = Identity()
    stdout: bool = True  # whether `run` writes events there
    mqtt: Mqtt | None = None
    state_dir: Path | None = None  # else $STATE_DIRECTORY, else ~/.local/state/drivetone
    start_paused: bool = False  # until the first resume
    trip_summary: bool = False
    bundle: str = "default"
    runtime: Literal["onnx", "tflite"] = "onnx"
    onnx_providers: tuple[str, ...] = Field(("CPUExecutionProvider",), min_length=1)
    verdict_threads: int = Field(1, ge=1, le=8)
    latency: Latency = Latency()
    emotion: Emotion = Emotion()
    alerts: Alerts = Alerts()

    @model_validator(mode="after")
    def _captures_its_channels(self) -> "Config":
        if self.input.channel_count and max(self.microphones.channels or (0,)) >= self.input.channel_count:
            raise ValueError("microphones.channels counts from 0 and goes past input.channel_count; mend either")
        if self.input.channel_count and max(self.playback_channels, default=0) >= self.input.channel_count:
            raise ValueError("playback.channels counts from 0 and goes past input.channel_count; mend either")
        if len(set(used := self._used_channels())) < len(used):
            raise ValueError("playback.channels names a microphone's channel, or one channel twice; name others")
        return self

    @model_validator(mode="after")
    def _has_a_sink(self) -> "Config":
        if not (self.stdout or self.mqtt or self.speech_out):
            raise ValueError("stdout is false and there is no broker, so events go nowhere; set mqtt.host or stdout")
        return self

    def _used_channels(self) -> tuple[int, ...]:
        return (*(self.microphones.channels or (0, 1)), *self.playback_channels)

    def geometry(self) -> dict[str, Any]:
        """The keys that a recording of this input needs in order to be replayed."""
        return self.model_dump(mode="json", include={"microphones", "playback"}, exclude_none=True)

    @property
    def playback_channels(self) -> tuple[int, ...]:
        return self.playback.channels if self.playback else ()

    @property
    def cleans_speech(self) -> bool:
        return bool(self.speech_out or self.transcripts)

    @property
    def input_rate_hz(self) -> int:
        return self.input.sample_rate_hz or SAMPLE_RATE_HZ

    @property
    def channel_count(self) -> int:
        """How many channels to capture."""
        return self.input.channel_count or max(1, *self._used_channels()) + 1


_C = TypeVar("_C", bound=Config)


def _resolved(value: Path, key: str, file: Path) -> Path:
    if "\0" in str(value):
        raise DrivetoneError(f"{file}: {key} is {str(value)!r:.60}; a path cannot hold a null character")
    try:
        return file.absolute().parent / value.expanduser()
    except RuntimeError as error:
        problem = f"{key} starts with {value.parts[0]!r:.60}, which is no user's home folder"
        raise DrivetoneError(f"{file}: {problem}; give the full path") from error


def _with_paths_from(file: Path, settings: S, prefix: str = "") -> S:
    changes: dict[str, Any] = {}
    for key, value in settings:
        if isinstance(value, Path):
            changes[key] = _resolved(value, prefix + key, file)
        elif isinstance(value, Settings) and (section := _with_paths_from(file, value, f"{prefix}{key}.")) != value:
            changes[key] = section
    return settings.model_copy(update=changes)


def configured_bundle(config: Config) -> Bundle:
    return load_bundle(config.bundle, config.runtime, config.onnx_providers, config.verdict_threads)


def load_config(path: Path | str | None = None) -> Config:
    """Read a configuration file. Paths in it are relative to the file."""
    return Config() if path is None else read_config(Path(path), Config)


def read_config(path: Path, kind: type[_C]) -> _C:
    """`kind` may add keys to those of `Config`."""
    values = read_yaml(path)
    if isinstance(values, dict):  # a section whose keys are all commented out reads as null
        values = {key: value for key, value in values.items() if value is not None or key not in kind.model_fields}
    config = _with_paths_from(path, validate(kind, values, path))
    if config.bundle in SHIPPED_NAMES:
        return config
    return config.model_copy(update={"bundle": str(_resolved(Path(config.bundle), "bundle", path))})
