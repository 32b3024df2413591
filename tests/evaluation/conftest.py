import json

import pytest

from tests.evaluation import toys
from tfkd import evaluate
from tfkd.evaluation import comparison


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory):
    return toys.write_pooling_model(tmp_path_factory.mktemp("model") / "toy.onnx")


@pytest.fixture
def run(toy_model, capsys, monkeypatch):
    """Runs tfkd.evaluate on the toy model, and gives its JSON."""
    monkeypatch.setattr(comparison, "measure_latencies", lambda models, seconds: [1.0] * len(models))

    def run(*arguments):
        evaluate.main([f"--model={toy_model}", "--pixels=rgb:-1,1", "--json", *map(str, arguments)])
        return json.loads(capsys.readouterr().out)

    return run
