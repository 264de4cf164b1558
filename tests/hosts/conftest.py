from pathlib import Path

import pytest

import saccade


@pytest.fixture(scope="session")
def m():
    return saccade.load(Path(__file__).with_name("kernels.sac"))


@pytest.fixture(scope="session")
def t():
    return saccade.load(Path(__file__).with_name("types.sac"))
