import pytest

from lib.cli import Tako
from lib.deploy import Project


@pytest.fixture
def tako(tmp_path, shared_host, api):
    return Tako(tmp_path / "home", shared_host, space=api.space)


@pytest.fixture
def shop(tako, api):
    return Project(tako, api)
