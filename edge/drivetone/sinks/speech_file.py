"""The cleaned speech as a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import soundfile

from drivetone.dsp import SAMPLE_RATE_HZ
from drivetone.errors import DrivetoneError
from drivetone.store.state import mode_to_keep


@contextmanager
def speech_file(path: Path) -> Iterator[soundfile.SoundFile]:
    """Mono at 16 kHz, in the format that the name says. `path` is replaced at the end, if anything was written."""
    if path.suffix.lower() not in (".wav", ".flac", ".ogg", ".mp3") or (path.exists() and not path.is_file()):
        raise DrivetoneError(f"--speech-out is {path}; name a .wav, .flac, .ogg or .mp3 file")
    path = path.resolve()
    draft = path.with_name(f".partial-{path.name}")
    try:
        draft.touch(mode_to_keep(path))  # also for the system's own words, which libsndfile does not pass on
    except OSError as error:
        raise DrivetoneError(f"cannot write {path}: {error.strerror}; check --speech-out") from error
    try:
        with soundfile.SoundFile(bytes(draft), "w", SAMPLE_RATE_HZ, 1) as file:
            yield file
        if file.frames:
            draft.replace(path)
    except soundfile.LibsndfileError as error:
        raise DrivetoneError(f"cannot write {path}: {error.error_string} Check that the disk has room") from error
    finally:
        draft.unlink(missing_ok=True)
