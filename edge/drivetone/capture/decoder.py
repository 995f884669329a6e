"""Decoding with PyAV. Nothing else imports it, so a car's image can do without."""

import re
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any, BinaryIO

import av
import numpy as np

from drivetone.capture.byte_stream import ByteStream
from drivetone.capture.conform import Piece
from drivetone.capture.parts import CHUNK_BYTES, Part, parts
from drivetone.dsp import Array
from drivetone.dsp.samples import as_float32
from drivetone.errors import DrivetoneError

_BLOCK_S = 4
_MOST_BLOCK_VALUES = 1 << 21
# Only formats that hold their own audio, and no protocols: a playlist must not open other files or the network.
_OPTIONS = {
    "format_whitelist": "aac,ac3,aiff,amr,asf,au,avi,caf,eac3,flac,ircam,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,voc,w64,wav,wv",
    "protocol_whitelist": "none",
}
_WAV_OPTIONS = {"ignore_length": "1", "max_size": str(CHUNK_BYTES), "max_probe_packets": "1", "probesize": "32"}
_FLAC_OPTIONS = {"err_detect": "crccheck+explode"}  # or a damaged frame is decoded as noise
# Before version 19, PyAV refuses a file whose tags are not UTF-8. Python 3.10 gets version 17.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")  # between joined files, these arrive as packets
_ID3V1_BYTES = 128
_LONGEST_PADDING_S = 0.25  # an encoder's delay and its last frame
_CLOCK_TIME = re.compile(r"(\d+):(\d+):(\d+\.\d+)")
_AVI_NO_LENGTH = 1 << 30  # what FFmpeg writes to a pipe
_CANNOT_BE_JOINED = ("aiff", "asf", "caf", "voc")
_FRONT_CHANNELS = ["FL", "FR", "FC", "LFE"]
# Where FFmpeg puts each channel of an Ogg file. An array's channels are not loudspeakers, so they are put back.
_OGG_ORDERS = {"3.0": [0, 2, 1], "5.0": [0, 2, 1, 3, 4], "6.1": [0, 2, 1, 5, 6, 4, 3], "7.1": [0, 2, 1, 6, 7, 4, 5, 3]}


class _TimeWatch:
    """Whether a frame comes later than the last one ended."""

    _LONGEST_JITTER_S = 0.05
    _due_s = np.inf

    def __call__(self, _: av.Packet, frame: av.AudioFrame) -> bool:
        if frame.time is None:
            return False
        due_s, self._due_s = self._due_s, frame.time + frame.samples / frame.sample_rate
        return frame.time > due_s + self._LONGEST_JITTER_S


class _FlacWatch:
    """Whether frames were left out. Each states its number, or its first sample's, coded like UTF-8 (RFC 9639)."""

    _due = np.inf

    def __call__(self, packet: av.Packet, frame: av.AudioFrame) -> bool:
        header = memoryview(packet)
        ones = 8 - (header[4] ^ 0xFF).bit_length()
        number = header[4] & 0x7F >> ones
        for byte in header[5 : 4 + ones]:
            number = number << 6 | byte & 0x3F
        due, self._due = self._due, number + (frame.samples if header[1] & 1 else 1)
        return number > due


# FFmpeg passes over damage in these formats without an error.
_SKIP_WATCHES: dict[str, Any] = {
    "flac": _FlacWatch,
    "matroska,webm": _TimeWatch,
    "mpeg": _TimeWatch,
    "mpegts": _TimeWatch,
    "ogg": _TimeWatch,
}


class Decoder:
    """Reads on past damage, and notes it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.decoded_s = 0.0
        self.missing_s = 0.0  # promised by a header, and not there
        self.unread_bytes = 0  # after the point where the file's format says that it ends
        self.damaged_at_s: float | None = None

    def pieces(self) -> Generator[Piece, None, None]:
        """An empty piece may open each part, so that a file with no samples still has a rate."""
        try:
            for part in parts(self._file):
                try:
                    yield from self._decode(part)
                except av.FFmpegError:
                    self._note_damage()
                _skip_rest(part)
        except DrivetoneError:
            self._note_damage()

    def _note_damage(self) -> None:
        if self.damaged_at_s is None:
            self.damaged_at_s = self.decoded_s

    def _decode(self, part: Part) -> Iterator[Piece]:
        options = _OPTIONS | (_WAV_OPTIONS if part.wav else {})
        with av.open(
            part.source, "r", "wav" if part.wav else None, container_options=options, **_ANY_TAGS
        ) as container:
            stream = next((stream for stream in container.streams.audio if stream.codec_context), None)
            if stream is None:
                return self._note_damage()
            kind, codec, started_s = container.format.name, stream.codec_context, self.decoded_s
            if kind == "flac":
                codec.options = dict(_FLAC_OPTIONS)
            if codec.sample_rate and codec.layout.nb_channels:
                yield Piece(np.empty((0, codec.layout.nb_channels), np.float32), codec.sample_rate)
            for frame in _batched(self._frames(container, stream)):
                samples = _samples(frame, is_padded=bool(part.wav and part.wav.is_24_in_32))
                order = _channel_order(frame.layout, kind == "ogg" and codec.name != "flac")
                yield Piece(samples[:, order] if order else samples, frame.sample_rate)
            if kind in _CANNOT_BE_JOINED:
                self.unread_bytes = sum(map(len, iter(partial(part.source.read, CHUNK_BYTES), b"")))
            _skip_rest(part)
            promised_s = _promised_s(part, container, stream)
            missing_s = promised_s - (self.decoded_s - started_s)
            if kind == "flac" and promised_s and (self.damaged_at_s or 0) > started_s + promised_s - 1e-6:
                self.damaged_at_s = None  # past its stated length: `record` lost power while it wrote
            if kind == "flac" and missing_s * codec.sample_rate > 1:
                self._note_damage()
            elif missing_s > _LONGEST_PADDING_S:
                self.missing_s += missing_s

    def _frames(self, container: av.container.InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
        skipped = _SKIP_WATCHES.get(container.format.name, lambda: None)()
        try:
            for packet in container.demux(stream):
                try:
                    frames = _decoded(packet, stream)
                except av.FFmpegError:
                    if not _is_filler(bytes(packet), container.format.name):
                        self._note_damage()
                    continue
                for frame in frames:
                    if skipped and skipped(packet, frame):
                        self._note_damage()
                    self.decoded_s += frame.samples / frame.sample_rate
                    yield frame
        except av.FFmpegError:
            self._note_damage()


def _decoded(packet: av.Packet, stream: av.AudioStream) -> list[av.AudioFrame]:
    """PyAV 17 refuses a whole packet for what follows its last samples, so such a packet is tried again without."""
    try:
        return stream.decode(packet)
    except av.FFmpegError:
        content = bytes(packet)
        if not 0 < (audio_bytes := _audio_bytes(content, stream.codec_context)) < len(content):
            raise
        return stream.decode(av.Packet(content[:audio_bytes]))


def _audio_bytes(packet: bytes, codec: av.AudioCodecContext) -> int:
    """Without a tag at the end, or the part of a sample that a cut left."""
    if packet[-_ID3V1_BYTES:].startswith(b"TAG"):
        return len(packet) - _ID3V1_BYTES
    if codec.name.startswith("pcm_") and (frame_bytes := (codec.bit_rate or 0) // (8 * codec.sample_rate or 1)):
        return len(packet) - len(packet) % frame_bytes
    return len(packet)


def _is_filler(packet: bytes, kind: str) -> bool:
    if kind == "mp3":  # some encoders pad with zeros
        packet = packet.lstrip(b"\0")
    return not packet or packet.startswith(_TAGS)


def _skip_rest(part: Part) -> None:
    if isinstance(part.source, ByteStream):
        part.source.skip()


def _promised_s(part: Part, container: av.container.InputContainer, stream: av.AudioStream) -> float:
    """The length that the file states. Where FFmpeg can seek it also estimates lengths, which promise nothing."""
    if part.wav:
        return part.wav.promised_s
    if part.mp3_frames:
        return part.mp3_frames * stream.codec_context.frame_size / stream.codec_context.sample_rate
    tick_s = float(stream.time_base or 0)
    if part.ogg_tail and len(container.streams.audio) == 1 and not container.streams.video:
        return (part.last_ogg_position() - (stream.start_time or 0)) * tick_s
    if "matroska" in container.format.name and (end := _CLOCK_TIME.fullmatch(stream.metadata.get("DURATION", ""))):
        return 3600 * int(end[1]) + 60 * int(end[2]) + float(end[3]) - (stream.start_time or 0) * tick_s
    if container.format.name == "avi":
        return stream.frames % _AVI_NO_LENGTH * tick_s
    is_stated = isinstance(part.source, ByteStream) or container.format.name.startswith(("aiff", "mov,"))
    return (stream.duration or 0) * tick_s if is_stated else 0


def _batched(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Codecs give a few hundredths of a second at a time, and each array costs more than decoding that."""
    fifo, shape, length = av.AudioFifo(), None, 0
    for frame in frames:
        if shape != (new_shape := (frame.sample_rate, frame.format.name, frame.layout)):
            if rest := fifo.read():
                yield rest
            fifo, shape = av.AudioFifo(), new_shape
            length = min(_BLOCK_S * frame.sample_rate, _MOST_BLOCK_VALUES // frame.layout.nb_channels)
        frame.pts = None  # or the FIFO refuses a gap
        fifo.write(frame)
        if fifo.samples >= length and (batch := fifo.read()):
            yield batch
    if rest := fifo.read():
        yield rest


def _samples(frame: av.AudioFrame, is_padded: bool) -> Array:
    if frame.format.is_planar and frame.layout.nb_channels >= 8:  # PyAV 17 crashes on so many planes
        [frame] = av.AudioResampler(frame.format.packed).resample(frame)
    values: Array = frame.to_ndarray()
    values = values.T if frame.format.is_planar else values.reshape(frame.samples, -1)
    if values.dtype == np.uint8:
        values = (values ^ 0x80).view(np.int8)
    return as_float32(values << 8 if is_padded else values)


def _channel_order(layout: av.AudioLayout, has_vorbis_order: bool) -> list[int] | None:
    """5.1 starts with its front pair, as in WAV. Anything else keeps the order that it was stored in."""
    if layout.nb_channels == 6:
        names = [channel.name for channel in layout.channels]
        if names[:4] != _FRONT_CHANNELS and set(names) > set(_FRONT_CHANNELS):
            front = list(map(names.index, _FRONT_CHANNELS))
            return front + [index for index in range(6) if index not in front]
    return _OGG_ORDERS.get(layout.name) if has_vorbis_order else None
