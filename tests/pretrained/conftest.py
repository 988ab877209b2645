import pytest
from tiny_transformers import Direct, save_model

import foreword


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("gpt2"))


@pytest.fixture(scope="session")
def gpt(folder):
    return foreword.load(folder)


@pytest.fixture(scope="session")
def direct(folder):
    return Direct(folder)
