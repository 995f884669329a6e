"""Recordings as recorders, phones and pipes leave them, encoded with PyAV."""

import io
from types import SimpleNamespace

import av
import numpy as np
import soundfile
import soxr

FORMATS = {
    "aac": ("adts", "aac"),
    "aiff": ("aiff", "pcm_s16be"),
    "avi": ("avi", "pcm_s16le"),
    "flac": ("flac", "flac"),
    "m4a": ("ipod", "aac"),
    "mkv": ("matroska", "libopus"),
    "mov": ("mov", "pcm_s16le"),
    "mp3": ("mp3", "libmp3lame"),
    "mp4": ("mp4", "aac"),
    "mpg": ("mpeg", "mp2"),
    "opus": ("ogg", "libopus"),
    "ts": ("mpegts", "aac"),
    "wav": ("wav", "pcm_s16le"),
}


def encoded(audio, kind, rate_hz=48_000, piped=False, video=False, **options):
    """`audio` is at 16 kHz. A piped file's header cannot be finished, so it has no length."""
    samples = soxr.resample(audio.reshape(len(audio), -1), 16_000, rate_hz).astype(np.float32)
    layout, file = {1: "mono", 2: "stereo", 6: "5.1"}[samples.shape[1]], io.BytesIO()
    container_name, codec = FORMATS[kind]
    with av.open(SimpleNamespace(write=file.write) if piped else file, "w", container_name, options) as container:
        pictures = container.add_stream("mpeg4", 1, width=16, height=16) if video else None
        sound = container.add_stream(codec, rate_hz, layout=layout, bit_rate=64_000 * samples.shape[1])
        if pictures:
            picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            container.mux(pictures.encode(picture) + pictures.encode(None))
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = rate_hz, 0
        container.mux(sound.encode(frame) + sound.encode(None))
    return file.getvalue()


def wav(audio, rate_hz=16_000, subtype="PCM_16", kind="WAV"):
    soundfile.write(file := io.BytesIO(), audio, rate_hz, subtype, format=kind)
    return file.getvalue()


def with_lengths(content, data_bytes, riff_bytes=None):
    """A plain WAV, with the lengths that its header held when the recorder stopped."""
    riff_bytes = 36 + data_bytes if riff_bytes is None else riff_bytes
    return b"RIFF" + riff_bytes.to_bytes(4, "little") + content[8:40] + data_bytes.to_bytes(4, "little") + content[44:]


def with_chunk(content, name, body):
    content += name + len(body).to_bytes(4, "little") + body
    return b"RIFF" + (len(content) - 8).to_bytes(4, "little") + content[8:]


def alsa_24_bit(audio):
    """As `arecord -f S24_LE` writes it: three bytes of each four."""
    content = wav(np.round(audio * 2**23).astype(np.int32), subtype="PCM_32")
    return content[:34] + b"\x18\0" + content[36:]


def wav_variants(audio):
    """Ways to store the same 16 kHz samples, by name."""
    plain, half = wav(audio), len(audio) // 2
    return {
        "plain": plain,
        "piped": encoded(audio, "wav", 16_000, piped=True),
        "piped by arecord": with_lengths(plain, 0x80000000),
        "never closed": with_lengths(plain, 0),
        "never closed, with no lengths at all": with_lengths(plain, 0, 0),
        "never closed, and cut within a frame": with_lengths(plain, 0) + b"\1\1\1",
        "last updated after a second": with_lengths(plain, 64_000),
        "with tags after the audio": with_chunk(plain, b"iXML", b"x" * 4000),
        "with an ID3 tag appended": plain + b"TAG" + b"x" * 125,
        "joined": with_chunk(wav(audio[:half]), b"LIST", b"INFO") + wav(audio[half:], subtype="FLOAT"),
        "joined and never closed": with_lengths(wav(audio[:half]), 0) + with_lengths(wav(audio[half:]), 0),
        "24-bit extensible": wav(audio, subtype="PCM_24", kind="WAVEX"),
        "24 bits in 32": alsa_24_bit(audio),
        "double": wav(audio, subtype="DOUBLE"),
        "RF64": wav(audio, kind="RF64"),
    }
