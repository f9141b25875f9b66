import pytest
from support.toy_model import toy_model_bytes


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "box.onnx"
    path.write_bytes(toy_model_bytes())
    return path


@pytest.fixture(scope="session")
def wider_toy(tmp_path_factory):
    """Its fingers stop 0.4 rad earlier."""
    path = tmp_path_factory.mktemp("models") / "crate.onnx"
    path.write_bytes(toy_model_bytes("crate", rest=1.0))
    return path


@pytest.fixture
def peer():
    from support.ros import Peer

    with Peer() as made:
        yield made
