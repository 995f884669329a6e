"""Models that drivetone 0.3.0 trained give the answers that it gave."""

import json

import pytest
from version_1.write import FOLDER, answer, recordings

from drivetone_export.papers import PAPERS
from drivetone_export.papers.model import load_model

ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("paper", PAPERS)
def test_a_version_1_model_gives_the_same_answers(paper):
    system = load_model(FOLDER / f"{paper}.npz", paper)
    # The networks' answers were computed in bfloat16, which not every processor has.
    tolerance = {"abs": 0.02} if paper in ("pncc-eca", "speaker-id") else {"rel": 1e-3}
    for audio, expected in zip(recordings(), ANSWERS[paper], strict=True):
        found = answer(system(audio))
        assert found.keys() == expected.keys()
        for name, value in expected.items():
            near = {"rel": 0.03} if name == "speech_level" and "abs" in tolerance else tolerance
            assert found[name] == (pytest.approx(value, **near) if isinstance(value, float | dict) else value), name
