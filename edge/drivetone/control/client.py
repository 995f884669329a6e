"""Asking the running service."""

import json
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from drivetone.control.protocol import Line
from drivetone.errors import DrivetoneError
from drivetone.unix_socket import connected

_PATIENCE_S = 120


class Service:
    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._lines = connection, connection.makefile("rb")

    def ask(self, command: str, prompt: Callable[[float], str] | None = None, **fields: Any) -> Line:
        """The answer. `prompt` words the request to talk for some seconds, which is shown once the service listens."""
        for line in self.lines(command, _PATIENCE_S, **fields):
            if "listening_s" in line and prompt:
                print(prompt(line["listening_s"]), file=sys.stderr, flush=True)
        return line

    def lines(self, command: str, patience_s: float | None, **fields: Any) -> Iterator[Line]:
        """All that the service says to a request. A refusal raises DrivetoneError."""
        self.set_patience(patience_s)
        with suppress(ConnectionError):  # it may have said why before it hung up
            self._connection.sendall(json.dumps({"command": command} | fields).encode() + b"\n")
        while "ok" not in (line := self._read()):
            yield line
        if not line.pop("ok"):
            raise DrivetoneError(line["error"])
        yield line

    def set_patience(self, patience_s: float | None) -> None:
        """How long to wait for each further line."""
        self._connection.settimeout(patience_s)

    def close(self) -> None:
        self._lines.close()
        self._connection.close()

    def _read(self) -> Line:
        try:
            data = self._lines.readline()
        except TimeoutError as error:
            raise DrivetoneError(f"the service has not answered for {_PATIENCE_S} s; see its log") from error
        except ConnectionError:
            data = b""
        if not data.endswith(b"\n"):
            raise DrivetoneError("the service stopped or hung up before it had finished; see its log")
        return json.loads(data)


def running_service(path: Path) -> Service | None:
    """None when nothing listens there."""
    try:
        return Service(connected(path, _PATIENCE_S))
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        return None
    except PermissionError as error:
        raise DrivetoneError(f"this user may not use {path}; join the service's group, or use sudo") from error
    except OSError as error:
        raise DrivetoneError(f"cannot reach the service at {path}: {error.strerror}; try again") from error
