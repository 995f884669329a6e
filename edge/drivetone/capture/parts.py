"""The files within a file. FFmpeg stops at a join, or misreads what follows, so each part is decoded on its own."""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import BinaryIO

from drivetone.capture.byte_stream import ByteStream, Marker
from drivetone.capture.wav import Wav, read_wav, starts_wav

CHUNK_BYTES = 1 << 17  # more than an Ogg page
_ID3_TAG = Marker(b"ID3", rest=rb"[\x02-\x04]\0.([\0-\x7f]{4})")
_MPEG_FRAME = re.compile(rb"\0*\xff[\xe0-\xff]")  # MP3 or ADTS
_XING_HEADER = re.compile(rb"(?:Xing|Info)\0\0\0[\x01\x03\x07\x0f](....)", re.DOTALL)
_FLAC_START = Marker(b"fLaC", rest=rb"[\0\x80]\0\0\x22")
_OGG_START = Marker(b"OggS", rest=rb"\0\x02\0{6}")
_OGG_OPENING_BYTES = 1024  # with video, several streams start here


class _Stretch:
    """A file that seems to hold only `start` to `end`. A fragmented MP4 would go on into the next one's fragments."""

    def __init__(self, file: BinaryIO, start: int, end: int) -> None:
        self._file, self._start, self._end = file, start, end
        file.seek(start)

    def read(self, count: int) -> bytes:
        return self._file.read(max(0, min(count, self._end - self._file.tell())))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return self._file.seek(offset + (self._start, self._file.tell(), self._end)[whence]) - self._start
        except (OSError, OverflowError):  # a damaged index can point anywhere
            return -1

    def tell(self) -> int:
        return self._file.tell() - self._start


@dataclass
class Part:
    source: ByteStream | _Stretch
    wav: Wav | None = None
    mp3_frames: int = 0  # as its Xing header states; FFmpeg ignores that when it cannot seek
    ogg_tail: bytes = b""

    def last_ogg_position(self) -> int:
        """The granule position that the last page states, even if that page is damaged."""
        _, found, page = self.ogg_tail.rpartition(b"OggS\0")
        return struct.unpack_from("<xq", page)[0] if found and len(page) >= 9 else 0


def parts(file: BinaryIO) -> Iterator[Part]:
    """Each must be read to its end before the next is taken."""
    stream, is_first = ByteStream(iter(partial(file.read, CHUNK_BYTES), b"")), True
    while True:
        was_tagged = _skip_tags(stream)
        head = stream.peek(12)
        if starts_wav(stream):
            wav = read_wav(stream)
            yield Part(ByteStream(chain([wav.endless_header()], wav.audio)), wav)
        elif _FLAC_START.pattern.match(head):
            yield Part(stream.until(_FLAC_START))
        elif head.startswith(b"OggS"):
            yield _ogg_part(stream.until(_OGG_START, _OGG_OPENING_BYTES))
        elif head and (was_tagged or _MPEG_FRAME.match(head)):
            xing = _XING_HEADER.search(stream.peek(64))
            yield Part(stream.until(_ID3_TAG), mp3_frames=int.from_bytes(xing[1], "big") if xing else 0)
        elif is_first and file.seekable():  # MP4 and others keep their index at the end
            yield from (Part(_Stretch(file, start, end)) for start, end in pairwise(_edges(file)))
            return
        elif head:
            yield Part(stream)
        else:
            return
        is_first = False


def _edges(file: BinaryIO) -> Iterator[int]:
    """Where the file starts and ends, and in MP4 where each later one starts: at an `ftyp` box."""
    yield (position := 0)
    end = os.fstat(file.fileno()).st_size
    while position + 16 <= end:
        size, name, long_size = struct.unpack(">I4sQ", os.pread(file.fileno(), 16, position))
        size = long_size if size == 1 else size
        if size < 8 or (not position and name != b"ftyp"):
            break
        if position and name == b"ftyp":
            yield position
        position += size
    yield end


def _skip_tags(stream: ByteStream) -> bool:
    found = False
    while tag := _ID3_TAG.pattern.match(stream.peek(10)):
        stream.skip(10 + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[1]))))
        found = True
    return found


def _ogg_part(stream: ByteStream) -> Part:
    def remembered() -> Iterator[bytes]:
        for chunk in stream.chunks():
            part.ogg_tail = (part.ogg_tail + chunk)[-CHUNK_BYTES:]
            yield chunk

    part = Part(ByteStream(remembered()))
    return part
