import pytest
from hypothesis import given
from hypothesis import strategies as st
from yaml import safe_dump

from drivetone import Config, DrivetoneError, load_config
from drivetone.schema import _keys

GEOMETRY = "microphones:\n  spacing_m: 0.06\n  driver_azimuth_deg: -30\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "car.yaml"

    def load(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(path)

    return load


def test_a_file_is_laid_over_the_defaults(load):
    config = load(GEOMETRY + "latency:\n  block_ms: 10\n")
    assert config.microphones.delay_us == pytest.approx(-87.46, abs=0.01)
    assert (config.latency.block_ms, config.latency.event_ms) == (10, 500)
    assert (config.bundle, config.runtime, config.mqtt) == ("default", "onnx", None)


@pytest.mark.parametrize("content", ["", "# nothing yet\n", "---\n", "mqtt:\n  # host: broker\nlatency:\n"])
def test_an_empty_file_or_section_means_the_defaults(load, content):
    assert load(content) == Config() == load_config()


@pytest.mark.parametrize("name", ["2027-01-08", "2027-31-01", "007", "2027_01_08"])
def test_a_name_that_looks_like_a_date_or_a_code_is_kept(load, name):
    assert load(f"bundle: {name}").bundle.endswith(f"/{name}")


def test_whole_numbers_may_have_zeros_and_underscores(load):
    config = load("input: {sample_rate_hz: 48_000, channel_count: 010}")
    assert (config.input.sample_rate_hz, config.input.channel_count) == (48_000, 10)


def test_no_direction_is_guessed(load):
    assert load("microphones: {spacing_m: 0.06}").microphones.delay_us is None
    assert load("microphones: {driver_delay_us: 0}").microphones.delay_us == 0


@pytest.mark.parametrize(
    "content",
    [
        GEOMETRY.replace("\n", "\r\n"),
        GEOMETRY.encode("utf-8-sig"),
        GEOMETRY.encode("utf-16"),
        GEOMETRY.replace("0.06", "'0.06'"),
        GEOMETRY.replace("0.06", "6e-2"),
        GEOMETRY.replace("-30", "-030"),
        '{"microphones": {"spacing_m": 0.06, "driver_azimuth_deg": -30}}',
    ],
    ids=["crlf", "bom", "utf-16", "quoted", "exponent", "leading zero", "json"],
)
def test_other_spellings_mean_the_same(load, content):
    assert load(content) == load(GEOMETRY)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("microphone: {spacing_m: 0.06}", "unknown key 'microphone'; did you mean 'microphones'"),
        ("microphones: {spacing: 0.06}", "did you mean 'microphones.spacing_m'"),
        ("spacing_m: 0.06", "did you mean 'microphones.spacing_m'"),
        ("mqtt: {hots: broker}", "did you mean 'mqtt.host'"),
        ("mqtt: {port: 1883}", "'mqtt.host' is missing"),
        ("microphones: {spacing_m: 6}", "microphones.spacing_m is 6; it should be less than or equal to 0.9"),
        ("microphones:\n  spacing_m: 0,06", "microphones.spacing_m is '0,06'; it should be a valid number"),
        ("alerts:\n  silence_s: 1:30", "silence_s is '1:30'"),
        ("microphones: {spacing_m: .nan}", "spacing_m is nan"),
        ("microphones: {driver_azimuth_deg: -30}", "driver_azimuth_deg needs spacing_m"),
        (GEOMETRY + "  driver_delay_us: 90", "keep one"),
        ("microphones: {channels: [1, 1]}", "one channel twice"),
        ("microphones: {channels: [0, -1]}", "microphones.channels.1 is -1"),
        ("runtime: torch", "runtime is 'torch'; it should be 'onnx' or 'tflite'"),
        ("alerts: {raise_score: 0.5, clear_score: 0.9}", "clear_score is above raise_score"),
        ("alerts:\n  silence_s: 1:30.5", "silence_s is '1:30.5'"),
        ("microphones: {spacing_m: 0.06, driver_azimuth_deg: yes}", "driver_azimuth_deg: it should be a number"),
        ("microphones: {channels: [off, on]}", "channels: it should be a number"),
        ("transcripts: {folder: a, language: no}", "language should be text.*put it in quotes"),
        ("alerts: {labels: angry}", "labels is 'angry'; it should be a list"),
        ("alerts: {lasting_labels: [angyr]}", "lasting_labels has 'angyr', which is not in labels"),
        ("alerts: {labels: [angry], lasting_labels: [fear]}", "lasting_labels has 'fear'"),
        ("state_dir: ~no-such-user/x", "state_dir starts with '~no-such-user'"),
        ("bundle: ~no-such-user", "bundle starts with '~no-such-user'"),
        ("speech_out: {fifo: ~no-such-user/x}", "speech_out.fifo starts with"),
        ('state_dir: "a\\0b"', "state_dir .* null character"),
        ("stdout: false\nmqtt:\n  # host: broker", "events go nowhere"),
        ("stdout: 'no'", "events go nowhere"),
        ("mqtt:\n  host:\n", "'mqtt.host' has no value"),
        ("mqtt:\n  host:\xa0broker\n  tls: true", "no-break spaces"),
        ("microphones:\n\xa0\xa0spacing_m: 0.06", "unknown key .* a no-break space"),
        (GEOMETRY.replace("-", "\N{MINUS SIGN}"), "driver_azimuth_deg is .* a typeset minus sign"),
        (GEOMETRY.replace("-", "\N{EN DASH}"), "driver_azimuth_deg is .* a dash for a hyphen"),
        ("latency: 20", "latency is 20; it should hold 'key: value' lines"),
        ("- a\n- b", "the file is \\['a', 'b'\\]"),
        (GEOMETRY + GEOMETRY, "line 4: 'microphones' appears twice"),
        ("microphones:\n\tspacing_m: 0.06", "line 2"),
        ("bundle: !!python/name:os.getcwd", "line 1"),
        (b"# caf\xe9\n", "save it as UTF-8"),
        ("[" * 5000, "car.yaml"),
        ("#" * 1_000_001, "is over 1000000 bytes"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_fault_gets_one_line_with_the_file_and_the_cause(load, content, message):
    with pytest.raises(DrivetoneError, match=message) as caught:
        load(content)
    assert "car.yaml" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in (tmp_path / "absent.yaml", tmp_path):
        with pytest.raises(DrivetoneError, match=f"cannot read {path}"):
            load_config(path)


def test_a_bundle_folder_is_relative_to_the_file(tmp_path):
    (tmp_path / "car.yaml").write_text("bundle: models/mine")
    assert load_config(tmp_path / "car.yaml").bundle == str(tmp_path / "models" / "mine")


KEYS = st.sampled_from([*Config.model_fields, "spacing_m", "channels", "host", "labels", "block_ms", "", 3, None])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_yaml_loads_or_is_refused_in_words(load, values):
    try:
        assert isinstance(load(safe_dump(values, sort_keys=False)), Config)
    except DrivetoneError as error:
        assert "car.yaml" in str(error)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("playback: {channels: [1]}", "names a microphone's channel"),
        ("playback: {channels: [2, 2]}", "one channel twice"),
        ("playback: {channels: [2]}\ninput: {channel_count: 2}", "goes past input.channel_count"),
        ("speech_out: {fifo: a, socket: b}", "either fifo or socket"),
        ("transcripts: {language: de}", "either folder or hub_model"),
    ],
)
def test_optional_parts_that_cannot_work_are_refused(tmp_path, text, message):
    (tmp_path / "car.yaml").write_text(text)
    with pytest.raises(DrivetoneError, match=message):
        load_config(tmp_path / "car.yaml")


def test_playback_channels_are_captured_too(tmp_path):
    (tmp_path / "car.yaml").write_text("playback: {channels: [4, 5]}")
    assert load_config(tmp_path / "car.yaml").channel_count == 6


def test_only_switches_take_true_or_false(load):
    needed = {"mqtt": {"host": "broker"}, "transcripts": {"folder": "a"}, "microphones": {"spacing_m": 0.06}}
    taken = set()
    for key in _keys(Config):
        section, _, name = key.partition(".")
        for value in (True, False, [True]):
            try:
                load(safe_dump({section: needed.get(section, {}) | {name: value} if name else value}))
            except DrivetoneError:
                continue
            taken.add(key)
    switches = {"emotion.provisional", "emotion.baseline", "emotion.trust_unverified", "identity.enabled"}
    assert taken == {"stdout", "start_paused", "trip_summary", "mqtt.tls", "mqtt.retain_arousal_valence", *switches}


@pytest.mark.parametrize(
    ("keys", "port"),
    [
        ("tls: true", 8883),
        ("tls: 'true'", 8883),
        ("tls: 1", 8883),
        ("tls: 'false'", 1883),
        ("", 1883),
        ("port: 1883, tls: yes", 1883),
    ],
)
def test_the_port_follows_tls_however_that_is_spelt(load, keys, port):
    assert load(f"mqtt: {{host: broker, {keys}}}").mqtt.port == port


def test_labels_are_taken_in_any_case(load):
    alerts = load("alerts: {labels: [ANGRY, Sad], lasting_labels: [Angry, sad]}").alerts
    assert alerts.labels == alerts.lasting_labels == ("angry", "sad")
    assert load("alerts: {labels: [], lasting_labels: [angry]}").alerts.labels == ()


@pytest.mark.parametrize("sink", ["mqtt: {host: broker}", "speech_out: {fifo: speech}"])
def test_any_other_sink_may_replace_standard_output(load, sink):
    assert not load(f"stdout: false\n{sink}").stdout


def nested(first, level):
    for depth in range(9):
        first = f"&a{depth + 1} " + level % (first + f",*a{depth}" * 8)
    return first


@pytest.mark.parametrize(
    "content",
    [
        "bundle: " + nested("&a0 [x]", "[%s]"),
        "latency: " + nested("&a0 {block_ms: 1}", "{<<: [%s]}"),
        "? " + nested("&a0 []", "[%s]") + "\n: 1",
        f"bundle: [&a {'x' * 9000}{',*a' * 9000}]",
        "bundle: &a [*a]",
    ],
    ids=["lists", "merges", "a key", "long text", "itself"],
)
def test_aliases_that_stand_for_too_much_are_refused(load, content):
    with pytest.raises(DrivetoneError, match="line 1: aliases repeat over 20000 characters"):
        load(content)


def test_ordinary_aliases_work(load):
    alerts = load("alerts: {labels: &both [angry, sad], lasting_labels: *both, <<: {window_s: 9}}").alerts
    assert (alerts.lasting_labels, alerts.window_s) == (("angry", "sad"), 9)
