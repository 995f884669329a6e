"""Recordings, streamed in constant memory."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from drivetone.capture.conform import Piece, conformed
from drivetone.dsp import Array
from drivetone.errors import DrivetoneError

log = logging.getLogger(__name__)


class Recording:
    """An open recording. Its start gives the rate and the channels of every block."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        try:
            from drivetone.capture.decoder import Decoder  # here, so that listening never needs PyAV
        except ImportError as error:
            raise DrivetoneError(f"reading {path} needs PyAV ({error}); install it with `pip install av`") from error
        self._path, self._file, self._decoder = path, file, Decoder(file)
        self._pieces = self._decoder.pieces()
        first = next(self._pieces, None)
        if first is None:
            raise DrivetoneError(
                f"{path} is not audio that can be decoded; use WAV, FLAC, Ogg, MP3, M4A or a whole video with sound"
            )
        self._first, self.samplerate, self.channels = first, first.sample_rate_hz, first.samples.shape[1]

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *_: object) -> None:
        self._pieces.close()
        self._file.close()

    def __iter__(self) -> Iterator[Array]:
        try:
            yield from conformed(self._checked_pieces(), self.samplerate, self.channels)
        except OSError as error:
            raise DrivetoneError(f"reading stopped ({error.strerror}); check the disk") from error
        if (damaged_at_s := self._decoder.damaged_at_s) is not None:
            from_pipe = "" if self._file.seekable() else "; if it is MP4, M4A or MOV, name the file and not a pipe"
            raise DrivetoneError(
                f"the audio is damaged after {damaged_at_s:.1f} s, and only what could be decoded was used; "
                f"copy or encode it again{from_pipe}"
            )
        if missing_s := self._decoder.missing_s:
            log.warning("%s holds %.1f s less audio than it says; it may have been cut short", self._path, missing_s)
        if self._decoder.unread_bytes:
            log.warning("%s goes on after its audio ends; if it is joined, replay its parts one by one", self._path)

    def _checked_pieces(self) -> Iterator[Piece]:
        most_channels = self.channels
        for piece in chain([self._first], self._pieces):
            if piece.samples.shape[1] > most_channels:
                most_channels = piece.samples.shape[1]
                message = (
                    "%s goes on with %d channels, of which only the first %d are used; replay its parts one by one"
                )
                log.warning(message, self._path, most_channels, self.channels)
            yield piece


def open_recording(path: Path) -> Recording:
    """`path` is only ever a local file or pipe. The decoder gets its bytes and never its name."""
    try:
        with ExitStack() as on_error:
            recording = Recording(path, on_error.enter_context(path.open("rb")))
            on_error.pop_all()
            return recording
    except OSError as error:
        raise DrivetoneError(f"cannot read {path}: {error.strerror}; check the path") from error


def blocks(recording: Recording) -> Iterator[Array]:
    """Float32 (samples, channels) to the end. Damage is skipped, and raises DrivetoneError after the last block."""
    return iter(recording)
