"""The cleaned speech as raw PCM on a FIFO or a Unix socket. Nothing here ever waits for a reader."""

import os
import select
import socket
import stat
from contextlib import suppress
from pathlib import Path

import numpy as np

from drivetone.config import SpeechOut
from drivetone.dsp import Array
from drivetone.errors import DrivetoneError
from drivetone.unix_socket import GROUP_MODE, listening

_MOST_READERS = 8
_SOCKET_BUFFER_BYTES = 65_536  # about 2 s of speech, as a pipe holds


class SpeechOutlet:
    """A reader that falls behind loses whole samples. Speech made while there is no reader is thrown away."""

    def __init__(self, settings: SpeechOut) -> None:
        self._fifo = settings.fifo
        self._server: socket.socket | None = None
        self._readers: list[int] = []
        self.dropped_samples = 0
        path = settings.fifo or settings.socket
        assert path
        try:
            if settings.fifo:
                _make_fifo(path)
            else:
                self._server = listening(path, _MOST_READERS)
                self._server.setblocking(False)
        except OSError as error:
            raise DrivetoneError(f"cannot make {path}: {error.strerror or error}; check speech_out") from error

    def write(self, speech: Array) -> None:
        self._admit()
        data = np.round(speech * 32768).clip(-32768, 32767).astype("<i2").tobytes() if self._readers else b""
        for reader in list(self._readers):
            # Writes up to PIPE_BUF are all or nothing, so no sample is ever cut in two.
            for offset in range(0, len(data), select.PIPE_BUF):
                try:
                    os.write(reader, data[offset : offset + select.PIPE_BUF])
                except BlockingIOError:
                    self.dropped_samples += (len(data) - offset) // 2
                    break
                except OSError:
                    self._let_go(reader)
                    break

    def drop_departed(self) -> None:
        """For when nothing is written: while a FIFO is held open, it keeps what one reader left for the next."""
        poll = select.poll()
        for reader in self._readers:
            poll.register(reader, select.POLLERR | select.POLLHUP)
        for reader, _ in poll.poll(0):
            self._let_go(reader)

    def _let_go(self, reader: int) -> None:
        self._readers.remove(reader)
        os.close(reader)

    def _admit(self) -> None:
        with suppress(OSError):  # nobody is there
            if self._server and len(self._readers) < _MOST_READERS:
                connection, _ = self._server.accept()
                connection.setblocking(False)
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER_BYTES)
                self._readers.append(connection.detach())
            elif self._fifo and not self._readers:
                descriptor = os.open(self._fifo, os.O_WRONLY | os.O_NONBLOCK)
                if stat.S_ISFIFO(os.fstat(descriptor).st_mode):
                    self._readers.append(descriptor)
                else:  # replaced by a file, in which the speech would be stored
                    os.close(descriptor)


def _make_fifo(path: Path) -> None:
    if not path.is_fifo():
        os.mkfifo(path, 0o600)
        path.chmod(GROUP_MODE)
