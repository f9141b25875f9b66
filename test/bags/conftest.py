import pytest
from support.toy_model import toy_model_bytes

from grasp_models.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a scratch folder that holds `toy.onnx`; gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "toy.onnx").write_bytes(toy_model_bytes())

    def command(line, *more):
        status = main([*line.split(), *map(str, more)])
        return status, "".join(capsys.readouterr())

    return command
