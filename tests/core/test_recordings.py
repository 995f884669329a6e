"""Every sample of a recording arrives, or something says why not. libsndfile is the second opinion."""

import io
import os
import re
import subprocess
import sys
import threading
import tracemalloc
from itertools import pairwise

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from recording_parts import encoded, wav, wav_variants

from drivetone import DrivetoneError, demo
from drivetone.capture.byte_stream import ByteStream, Marker
from drivetone.capture.file import blocks, open_recording
from drivetone.capture.pcm import piped_blocks
from drivetone.capture.wav import read_wav
from drivetone.config import Config
from drivetone.dsp.samples import as_float32

VARIANTS = list(wav_variants(np.zeros((99, 2))))


@pytest.fixture
def audio(demo_audio):
    return demo_audio[16_000:80_000]


@pytest.fixture
def read(tmp_path):
    def read(content, heard=None):
        heard = [] if heard is None else heard
        (tmp_path / "recording").write_bytes(content)
        with open_recording(tmp_path / "recording") as recording:
            heard.extend(blocks(recording))
        return np.concatenate(heard), recording.samplerate

    return read


@pytest.fixture
def pipe(tmp_path, monkeypatch):
    def pipe(content, **settings):
        (tmp_path / "input").write_bytes(content)
        with (tmp_path / "input").open() as file:
            monkeypatch.setattr(sys, "stdin", file)
            return np.concatenate([as_float32(block) for block in piped_blocks(Config(**settings))])

    return pipe


def tones(channels):
    """Channel k holds (k + 1) × 100 Hz."""
    return 0.2 * np.sin(2 * np.pi * np.outer(np.arange(32_000) / 16_000, 100 * np.arange(1, channels + 1)))


def tone_numbers(samples, rate_hz):
    return list(np.round(np.abs(np.fft.rfft(samples[:rate_hz], axis=0)).argmax(axis=0) / 100) - 1)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_wav_gives_all_its_samples_and_nothing_else(read, pipe, audio, variant, caplog):
    content = wav_variants(audio)[variant]
    np.testing.assert_allclose(read(content)[0], audio, atol=1e-4)
    np.testing.assert_allclose(pipe(content, input={"sample_format": "f32le"}), audio, atol=1e-4)
    assert not caplog.messages


@pytest.mark.parametrize("kind", ["mp3", "opus", "flac", "aac", "wav", "m4a"])
@pytest.mark.parametrize(("rate_hz", "channels"), [(48_000, 2), (16_000, 2), (24_000, 1)])
def test_joined_files_are_read_to_the_end(read, kind, rate_hz, channels, caplog):
    first, second = tones(2), tones(4)[:, 2 : 2 + channels]
    samples, own_rate_hz = read(encoded(first, kind) + encoded(second, kind, rate_hz))
    assert len(samples) / own_rate_hz == pytest.approx(4, abs=0.15)
    assert tone_numbers(samples, own_rate_hz) == [0, 1]
    assert tone_numbers(samples[-own_rate_hz:], own_rate_hz) == [2, 1 + channels]
    assert not caplog.messages


def test_joined_fragmented_mp4_files_are_each_read_once(read, caplog):
    fragmented = {"movflags": "empty_moov", "frag_duration": "500000"}
    samples, rate_hz = read(b"".join(encoded(tones(6)[:, k : k + 2], "mp4", **fragmented) for k in (0, 2, 4)))
    assert len(samples) / rate_hz == pytest.approx(6, abs=0.15)
    assert [tone_numbers(samples[round(at_s * rate_hz) :], rate_hz)[0] for at_s in (0.5, 2.5, 4.5)] == [0, 2, 4]
    assert not caplog.messages


@pytest.mark.parametrize("between", [b"", b"TAG" + bytes(125)], ids=["nothing", "a tag"])
def test_mp3_files_with_no_opening_tag_are_joined_too(read, between, caplog):
    part = encoded(tones(2), "mp3", id3v2_version="0") + between
    assert len(read(part + part)[0]) / 48_000 == pytest.approx(4, abs=0.15)
    assert not caplog.messages


@pytest.mark.parametrize(("kind", "ending"), [("mp3", b"\0"), ("mp3", b"TAG"), ("flac", b"TAG"), ("opus", b"TAG")])
def test_padding_or_a_tag_at_the_end_is_not_damage(read, kind, ending, caplog):
    assert len(read(encoded(tones(2), kind) + ending + bytes(125))[0]) / 48_000 == pytest.approx(2, abs=0.03)
    assert not caplog.messages


def test_channels_that_come_too_late_to_be_used_are_reported(read, caplog):
    samples, rate_hz = read(encoded(tones(1), "opus") + encoded(tones(2), "opus"))
    assert samples.shape == (4 * rate_hz, 1)
    assert "goes on with 2 channels" in caplog.text


@pytest.mark.parametrize("kind", ["opus", "flac", "wav", "m4a", "mkv", "mov"])
def test_surround_sound_starts_with_the_front_pair(read, kind):
    assert tone_numbers(*read(encoded(tones(6), kind)))[:3] == [0, 1, 2]


def test_surround_vorbis_starts_with_the_front_pair(read):
    left_centre_right = tones(6)  # the order that the Vorbis specification gives
    assert tone_numbers(*read(wav(left_centre_right, subtype="VORBIS", kind="OGG")))[:3] == [0, 2, 1]


@pytest.mark.parametrize("channels", [3, 4, 5, 7, 8, 12])
@pytest.mark.parametrize(("kind", "subtype"), [("OGG", "VORBIS"), ("WAVEX", "PCM_16"), ("CAF", "FLOAT")])
def test_an_array_keeps_its_channel_numbers(read, channels, kind, subtype):
    assert tone_numbers(*read(wav(tones(channels), subtype=subtype, kind=kind))) == list(range(channels))


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [("AIFF", "PCM_24"), ("AU", "ULAW"), ("NIST", "PCM_16"), ("W64", "FLOAT"), ("WAV", "PCM_U8"), ("OGG", "VORBIS")],
)
def test_samples_agree_with_libsndfile(read, audio, tmp_path, kind, subtype):
    samples, _ = read(wav(audio, subtype=subtype, kind=kind))
    np.testing.assert_allclose(samples, soundfile.read(tmp_path / "recording")[0], atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "piped"), [("flac", False), ("flac", True), ("mp3", True), ("opus", True), ("m4a", False), ("ts", True)]
)
def test_a_hole_is_reported_and_what_follows_it_is_kept(read, demo_audio, kind, piped):
    content, heard = bytearray(encoded(demo_audio[:96_000], kind, piped=piped)), []
    content[len(content) // 2 : len(content) // 2 + 4096] = bytes(4096)
    with pytest.raises(DrivetoneError, match=r"damaged after [23]\.\d s"):
        read(content, heard)
    assert 3.9 < sum(map(len, heard)) / 48_000 < 6


@pytest.mark.parametrize("piped", [False, True])
def test_a_hole_in_matroska_is_reported(read, demo_audio, piped):
    content = bytearray(encoded(demo_audio[:96_000], "mkv", piped=piped, cluster_time_limit="1000"))
    content[len(content) // 2 : len(content) // 2 + 4096] = bytes(4096)
    with pytest.raises(DrivetoneError, match=r"damaged after [23]\.\d s"):
        read(content)


def test_a_gap_in_a_program_stream_is_reported(read, demo_audio):
    content, gapped = encoded(demo_audio[:96_000], "mpg"), io.BytesIO()
    assert len(read(content + content)[0]) / 48_000 == pytest.approx(12, abs=0.1)
    with av.open(io.BytesIO(content)) as whole, av.open(gapped, "w", "mpeg") as copy:
        stream = copy.add_stream_from_template(whole.streams.audio[0])
        for packet in whole.demux():
            if packet.size and not 3 < packet.pts * packet.time_base < 4:
                packet.stream = stream
                copy.mux(packet)
    with pytest.raises(DrivetoneError, match=r"damaged after [23]\.\d s"):
        read(gapped.getvalue())


@pytest.mark.parametrize("kind", ["aiff", "avi", "mkv", "mp3", "wav"])
def test_a_file_that_was_cut_short_is_reported(read, kind, caplog):
    content = encoded(tones(2), kind)
    read(content)
    assert not caplog.messages
    read(content[: len(content) // 2])
    assert re.search(r"holds (0\.9|1\.\d) s less audio", caplog.text)


@pytest.mark.parametrize("kind", ["WAV", "AIFF", "AU", "W64"])
@pytest.mark.parametrize(("subtype", "cut_bytes"), [("PCM_16", 1), ("PCM_24", 5), ("FLOAT", 4)])
def test_a_cut_within_the_last_sample_loses_only_that_sample(read, audio, kind, subtype, cut_bytes):
    samples, _ = read(wav(audio, subtype=subtype, kind=kind)[:-cut_bytes])
    np.testing.assert_allclose(samples, audio[:-1], atol=1e-4)


@pytest.mark.parametrize("kind", ["AIFF", "CAF"])
def test_a_join_that_cannot_be_read_is_reported(read, audio, kind, caplog):
    content = wav(audio, kind=kind)
    read(content)
    assert not caplog.messages
    read(content + content)
    assert "goes on after its audio ends" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile drive.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\ndrive.wav\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_nothing(tmp_path, monkeypatch, audio, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "drive.wav").write_bytes(wav(audio))
    (tmp_path / "list.m3u8").write_text(text)
    with pytest.raises(DrivetoneError, match="is not audio"):
        open_recording(tmp_path / "list.m3u8")


def test_a_pipe_is_named_as_the_cause_when_the_index_comes_last(tmp_path, demo_audio):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[encoded(demo_audio[:96_000], "mov")], daemon=True).start()
    with pytest.raises(DrivetoneError, match="name the file and not a pipe"), open_recording(pipe) as recording:
        list(recording)


def test_a_name_is_never_a_protocol(tmp_path, monkeypatch, audio):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "drive.wav").write_bytes(wav(audio))
    name = (tmp_path / "concat:drive.wav").relative_to(tmp_path)
    with pytest.raises(DrivetoneError, match="No such file"):
        open_recording(name)
    name.write_bytes(wav(audio, 8000))
    with open_recording(name) as recording:
        assert recording.samplerate == 8000


def test_tags_in_any_encoding_are_passed_over(read, audio):
    content = encoded(audio, "flac", 16_000).replace(b"Lavf", b"\xe9\xff\xfe\xe9")
    assert len(read(content)[0]) == len(audio)


def test_memory_does_not_grow_with_the_recording(tmp_path, demo_audio):
    (tmp_path / "long.wav").write_bytes(wav(np.tile(demo_audio[:160_000], (30, 1))))
    with open_recording(tmp_path / "long.wav") as recording:
        tracemalloc.start()
        assert sum(map(len, blocks(recording))) == 30 * 160_000
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak_bytes < 4e6


def test_without_pyav_the_daemon_loads_and_a_recording_gets_advice():
    script = "import sys; sys.modules['av'] = None; import drivetone.cli.run, drivetone.cli; drivetone.cli.main()"
    done = subprocess.run([sys.executable, "-c", script, "calibrate", demo.AUDIO], capture_output=True, text=True)
    assert done.returncode == 1
    assert re.fullmatch(r"drivetone: reading .* needs PyAV .* `pip install av`\n", done.stderr)


@given(st.lists(st.integers(1, 30), min_size=60, max_size=60), st.integers(1, 40))
def test_a_marker_is_found_however_the_bytes_arrive(sizes, place):
    content, edges = b"x" * place + b"twelve bytes" + b"y" * 8, np.cumsum([0, *sizes])
    stream = ByteStream(content[start:end] for start, end in pairwise(edges))
    assert b"".join(stream.until(Marker(b"twelve", rest=b" bytes")).chunks()) == content[:place]
    assert b"".join(stream.chunks()) == content[place:]


def test_live_wav_is_not_held_back():
    def live():
        yield wav(np.zeros((0, 2)))
        yield bytes(2048)
        pytest.fail("it waited for the next block")

    assert len(next(read_wav(ByteStream(live())).audio)) == 2048


@pytest.mark.parametrize(("channels", "expected"), [(1, [0, 0]), (2, [0, 1]), (6, [0, 1])])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_32"])
def test_a_header_on_standard_input_overrules_the_configuration(pipe, channels, expected, subtype):
    samples = pipe(wav(tones(channels), subtype=subtype), input={"sample_rate_hz": 48_000})
    assert len(samples) == 96_000
    assert tone_numbers(samples, 48_000) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (wav(tones(2)), "has 2 channels; this configuration needs 3"),
        (wav(tones(3), subtype="ULAW"), "is compressed"),
        (wav(tones(3), 100), "the sample rate is 100 Hz"),
        (wav(tones(3))[:30], "header is incomplete"),
        (wav(tones(3), kind="FLAC"), "standard input is FLAC"),
    ],
    ids=range(5),
)
def test_unusable_standard_input_is_not_taken_for_samples(pipe, content, message):
    with pytest.raises(DrivetoneError, match=message):
        pipe(content, microphones={"channels": [1, 2]})
