"""WAV headers. Their lengths cannot be trusted: a pipe has none, and a recorder that lost power left an old one."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from drivetone.capture.byte_stream import ByteStream, Marker
from drivetone.errors import DrivetoneError

INTEGER, FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_START = Marker(b"RIFF", b"RF64", rest=b"....WAVE")
_APPENDED_TAG = re.compile(rb"LIST|id3 |ID3|TAG")
_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_LONGEST_FORMAT_BYTES = 1 << 16
_PLACEHOLDER_BYTES = range(0x7F000000, 1 << 32)  # what arecord, SoX and FFmpeg write before they know the length


@dataclass(frozen=True)
class Wav:
    format_chunk: bytes
    encoding: int
    channels: int
    sample_rate_hz: int
    frame_bytes: int
    sample_bits: int
    promised_s: float  # 0 if the header does not say
    audio: Iterator[bytes]

    @property
    def is_24_in_32(self) -> bool:
        """ALSA's S24_LE, as arecord writes it: the top byte of each sample is padding."""
        return (self.encoding, self.sample_bits, self.frame_bytes) == (INTEGER, 24, 4 * self.channels)

    def endless_header(self) -> bytes:
        """A header with no lengths and no tags, in which padding counts as part of each sample."""
        chunk = self.format_chunk
        if self.is_24_in_32:
            chunk = chunk[:14] + struct.pack("<H", 32) + chunk[16:]
        return b"RIFF\xff\xff\xff\xffWAVEfmt " + struct.pack("<I", len(chunk)) + chunk + b"data\xff\xff\xff\xff"


def starts_wav(stream: ByteStream) -> bool:
    return bool(_START.pattern.match(stream.peek(12)))


def read_wav(joined: ByteStream) -> Wav:
    """Read one header. Its audio ends where the stream does, or where another WAV file starts."""
    stream = joined.until(_START)
    (left_bytes,), format_chunk, long_data_bytes = struct.unpack("<4xI", stream.read(8)), b"", None
    left_bytes -= len(stream.read(4))
    try:
        while (chunk := struct.unpack("<4sI", stream.read(8)))[0] != b"data":
            name, size = chunk[0], chunk[1] + chunk[1] % 2
            body = stream.read(min(size, _LONGEST_FORMAT_BYTES))
            stream.skip(size - len(body))
            if name == b"fmt ":
                format_chunk = body
            elif name == b"ds64":
                left_bytes, long_data_bytes = struct.unpack_from("<QQ", body)
                left_bytes -= len(b"WAVE")
            left_bytes -= 8 + size
        encoding, channels, rate_hz, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", format_chunk)
        if encoding == _EXTENSIBLE:
            (encoding,) = struct.unpack_from("<H", format_chunk, 24)
    except struct.error as error:
        raise DrivetoneError("the WAV header is incomplete") from error
    if not (channels and rate_hz and frame_bytes):
        raise DrivetoneError("the WAV header gives no sample rate or no channels")
    data_bytes = chunk[1] if long_data_bytes is None else long_data_bytes
    is_exact = encoding in (INTEGER, FLOAT) and data_bytes not in _PLACEHOLDER_BYTES
    promised_s = data_bytes / frame_bytes / rate_hz if is_exact else 0
    audio = _audio(stream, data_bytes, has_later_chunks=left_bytes - 8 >= data_bytes + 8)
    return Wav(format_chunk, encoding, channels, rate_hz, frame_bytes, bits, promised_s, audio)


def _audio(stream: ByteStream, data_bytes: int, has_later_chunks: bool) -> Iterator[bytes]:
    """Whatever follows the stated length is audio too, unless it is a tag."""
    yield from stream.chunks(data_bytes)
    padding = data_bytes % 2
    following = stream.peek(padding + 4)[padding:]
    if not following or _APPENDED_TAG.match(following) or (has_later_chunks and _CHUNK_NAME.match(following)):
        stream.skip()
    yield from stream.chunks()
