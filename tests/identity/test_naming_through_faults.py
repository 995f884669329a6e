"""Naming while a dead channel hides the seat, and after it. The demo's two voices are synthetic."""

import numpy as np
import pytest

from drivetone import Config, IdentityEvent, Pipeline, Roster, demo
from drivetone.current_state import CurrentState
from drivetone.setup.enrolment import enrolled
from drivetone.setup.sample import Sample


@pytest.fixture(scope="module")
def turns(demo_audio):
    """Six calm ones of Ana, who drives, and of Ben beside her."""

    def of(who):
        own = [turn for turn in demo.read_script() if (turn.who, turn.manner) == (who, "calm")]
        return ([demo_audio[int(16_000 * (t.start - 0.5)) : int(16_000 * (t.end + 0.4))] for t in own] * 3)[:6]

    return {"Ana": of("driver"), "Ben": of("passenger")}


@pytest.fixture(scope="module")
def people(turns):
    samples = {name: Sample("", np.concatenate(own)[:, :1], 16_000) for name, own in turns.items()}
    return [enrolled(name, [sample], Config())[0] for name, sample in samples.items()]


@pytest.fixture
def drive(people, demo_audio, demo_config, lite_bundle):
    """The turns before, during and after a dead channel, to each name with its attribution, and the final state."""

    def driven(before, during, after):
        road = np.tile(demo_audio[:16_000], (2, 1))
        audio = np.concatenate([*before, np.concatenate([road, *during]) * np.float32([1, 0]), road, *after])
        pipeline, state = Pipeline(demo_config, bundle=lite_bundle, roster=Roster(demo_config, people)), CurrentState()
        events = pipeline.process(audio, provisional=False) + pipeline.flush()
        for event in events:
            state.apply(event)
        return [(event.name, event.attribution) for event in events if isinstance(event, IdentityEvent)], state

    return driven


@pytest.mark.parametrize("first", ["Ana", "Ben"])
def test_whoever_was_named_from_an_unknown_seat_the_driver_is_named_once_it_is_known(drive, turns, first):
    named, state = drive([], turns[first][:3], turns["Ana"][:2])
    assert named == [(first, "unverified"), ("Ana", "driver")]
    assert state.driver_name == "Ana"


def test_a_name_that_holds_through_the_fault_is_given_once(drive, turns):
    assert drive(turns["Ana"][:3], turns["Ana"][:3], turns["Ana"][:2])[0] == [("Ana", "driver")]


@pytest.mark.parametrize("then", ["Ana", "Ben"])
def test_only_the_voice_in_the_drivers_seat_decides_whether_the_driver_changed(drive, turns, monkeypatch, then):
    namings, process = [], Roster.process
    monkeypatch.setattr(Roster, "process", lambda *arguments: namings.append(process(*arguments)) or namings[-1])
    after = turns["Ana"][:1] if then == "Ana" else [turns["Ben"][0][:, ::-1]]
    named, _ = drive(turns["Ana"][:3], turns["Ben"], after)
    assert named == [("Ana", "driver"), ("Ben", "unverified"), (then, "driver")]
    assert namings[-1].changed == (then == "Ben")


def test_a_passengers_words_in_the_fault_do_not_count_towards_a_change_of_driver(drive, turns):
    one_odd_turn = [turns["Ben"][0][:, ::-1]]
    assert drive(turns["Ana"][:3], turns["Ben"][:2], one_odd_turn)[0] == [("Ana", "driver")]
