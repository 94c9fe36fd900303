import pytest
from host import Host
from scripted import Model


@pytest.fixture(scope="session")
def model():
    with Model() as model:
        yield model
        model.shutdown()


@pytest.fixture
def fresh(tmp_path, model):
    return Host(tmp_path, model)


@pytest.fixture(scope="session")
def host(tmp_path_factory, model):
    """One Hermes for many tests, each of which has its own entity."""
    with Host(tmp_path_factory.mktemp("home"), model).configure().running() as host, host.connect():
        yield host
