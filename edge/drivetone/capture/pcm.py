"""Standard input: raw PCM as configured, or WAV as its header says."""

import os
import select
import sys
from collections.abc import Iterator

import numpy as np

from drivetone.capture.byte_stream import ByteStream, whole_frames
from drivetone.capture.conform import Piece, conformed
from drivetone.capture.wav import FLOAT, INTEGER, Wav, read_wav, starts_wav
from drivetone.config import MOST_INPUT_CHANNELS, Config
from drivetone.dsp import Array
from drivetone.errors import DrivetoneError

_TYPES = {"s16le": "<i2", "s32le": "<i4", "f32le": "<f4"}
_WAV_TYPES = {  # by encoding and bytes per sample
    (INTEGER, 1): "u1",
    (INTEGER, 2): "<i2",
    (INTEGER, 3): "V3",
    (INTEGER, 4): "<i4",
    (FLOAT, 4): "<f4",
    (FLOAT, 8): "<f8",
}
_OTHER_FORMATS = {b"fLaC": "FLAC", b"OggS": "Ogg", b"ID3\x03": "MP3", b"ID3\x04": "MP3", b"FORM": "AIFF", b".snd": "AU"}
_LONGEST_BLOCK_S = 0.064


def piped_blocks(config: Config) -> Iterator[Array]:
    """Standard input's whole frames as soon as they arrive, however the writer splits them.

    Blocks are (frames, config.channel_count) at config.input_rate_hz; WAV is converted to that.
    """
    if sys.stdin is None or sys.stdin.isatty():
        raise DrivetoneError("input.source is stdin and nothing is piped in; pipe raw PCM or WAV, or set it to device")
    return _blocks(sys.stdin.fileno(), config)


def _blocks(descriptor: int, config: Config) -> Iterator[Array]:
    sample = np.dtype(_TYPES[config.input.sample_format])
    most_bytes = round(_LONGEST_BLOCK_S * config.input_rate_hz) * sample.itemsize * config.channel_count
    stream = ByteStream(_chunks(descriptor, most_bytes))
    if name := _OTHER_FORMATS.get(stream.peek(4)):
        raise DrivetoneError(f"standard input is {name}; pipe raw PCM or WAV, or give the file to drivetone replay")
    if starts_wav(stream):
        yield from conformed(_wav_pieces(stream, config), config.input_rate_hz, config.channel_count)
    else:
        yield from _frames(stream.chunks(), sample, config.channel_count)


def _chunks(descriptor: int, most_bytes: int) -> Iterator[bytes]:
    # It may have been inherited non-blocking.
    while select.select([descriptor], [], []) and (data := os.read(descriptor, most_bytes)):
        yield data


def _frames(chunks: Iterator[bytes], sample: np.dtype, channels: int) -> Iterator[Array]:
    for chunk in whole_frames(chunks, sample.itemsize * channels):
        yield np.frombuffer(chunk, sample).reshape(-1, channels)


def _wav_pieces(stream: ByteStream, config: Config) -> Iterator[Piece]:
    while starts_wav(stream):
        wav = read_wav(stream)
        _check_channels(wav, config)
        sample_bytes, odd_bytes = divmod(wav.frame_bytes, wav.channels)
        if odd_bytes or not (sample := _WAV_TYPES.get((wav.encoding, sample_bytes))):
            raise DrivetoneError("the WAV on standard input is compressed; pipe integer or floating-point samples")
        for frames in _frames(wav.audio, np.dtype(sample), wav.channels):
            yield Piece(frames << 8 if wav.is_24_in_32 else _signed(frames), wav.sample_rate_hz)


def _check_channels(wav: Wav, config: Config) -> None:
    wanted = max((*(config.microphones.channels or (0,)), *(config.playback.channels if config.playback else ())))
    if not wanted < wav.channels <= MOST_INPUT_CHANNELS:
        raise DrivetoneError(
            f"the WAV on standard input has {wav.channels} channels; "
            f"this configuration needs {wanted + 1} to {MOST_INPUT_CHANNELS}"
        )


def _signed(frames: Array) -> Array:
    if frames.dtype == np.uint8:
        return (frames ^ 0x80).view(np.int8)
    if frames.dtype.kind == "V":  # three bytes, which become the top of four
        wide = np.zeros((*frames.shape, 4), np.uint8)
        wide[..., 1:] = frames.view(np.uint8).reshape(*frames.shape, 3)
        return wide.view("<i4")[..., 0]
    return frames
