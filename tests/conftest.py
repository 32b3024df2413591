import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "models").is_dir():
        pytest.skip("needs the real faces and models in ../shared")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Tests never touch the user's cache or go to the model hub."""
    os.environ["TFKD_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["TFKD_MODELS"] = str(SHARED / "models")
    os.environ["HF_HUB_OFFLINE"] = "1"
