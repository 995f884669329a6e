"""The little that outlives a restart, written so that a power cut leaves the old file or the new one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from drivetone.config import Config
from drivetone.errors import DrivetoneError

_PAUSE_NAME, _PAUSE_VERSION = "pause.json", 1
RESUME_MEND = "once everyone in the car agrees, run drivetone resume"


def state_dir(config: Config) -> Path:
    """The folder may not exist yet."""
    if config.state_dir:
        return config.state_dir
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(from_systemd.split(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "drivetone"


@contextmanager
def as_owner_of(folder: Path) -> Iterator[None]:
    """Under sudo, leave a file that the folder's owner, the service, can read and replace."""
    if os.geteuid() != 0 or not folder.is_dir():
        yield
        return
    owner, group = folder.stat(), os.getegid()
    os.setegid(owner.st_gid)
    os.seteuid(owner.st_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)


def mode_to_keep(path: Path) -> int:
    """For the file that will replace `path`, so that a private one stays so."""
    return path.stat().st_mode & 0o777 | 0o200 if path.exists() else 0o666


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Create the folder if need be. Raises OSError, with `path` as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """A rename or a removal must reach the disk too."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def save_paused(config: Config, paused: bool) -> None:
    content = json.dumps({"format_version": _PAUSE_VERSION, "paused": paused})
    write_atomically(state_dir(config) / _PAUSE_NAME, content.encode())


def load_paused(config: Config) -> bool | None:
    """None when something was saved and cannot be understood."""
    try:
        saved = json.loads((state_dir(config) / _PAUSE_NAME).read_bytes())
        return bool(saved["paused"]) if saved["format_version"] == _PAUSE_VERSION else None
    except (FileNotFoundError, NotADirectoryError):
        return config.start_paused
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None


def refuse_if_paused(config: Config) -> None:
    """For every command that listens to the cabin: call it before opening the input, and before using what came."""
    paused, path = load_paused(config), state_dir(config) / _PAUSE_NAME
    if paused is None:
        raise DrivetoneError(f"analysis may be paused, as {path} cannot be read; run as its owner, or delete it")
    if paused:
        cause = path if path.exists() else "start_paused"
        raise DrivetoneError(f"analysis is paused ({cause}), so nothing may listen; {RESUME_MEND}")
