import numpy as np
import pytest

from drivetone_export.corpora.library import Library
from drivetone_export.recipe import load_recipe


@pytest.fixture(scope="session")
def dev_library(shared_data):
    return Library(load_recipe("default"), shared_data, "dev")


@pytest.fixture(scope="session")
def held_out_library(shared_data):
    return Library(load_recipe("default"), shared_data, "test")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
