"""These tests check what the Makefile beside this folder has built, and it runs them."""

import os
from pathlib import Path

import pytest

from tests.conftest import shared  # noqa: F401


@pytest.fixture(scope="session")
def build():
    if "ANDROID_BUILD" not in os.environ:
        pytest.skip("run by `make android`")
    return Path(os.environ["ANDROID_BUILD"])
