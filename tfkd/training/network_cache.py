"""Networks that runs share through the cache, such as pruned ones."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

import tfkd
from tfkd.data.splits import Split
from tfkd.files import cache_folder
from tfkd.processor import processor_name

_PACKAGES = ("tfkd", "ai-edge-litert", "numpy")


def cached_network(split: Split, *recipe: object) -> Path:
    """Named by all that the network depends on: `recipe`, the training faces, the processor and the code."""
    key = repr((recipe, split.faces.fingerprint, processor_name(), code_version()))
    return cache_folder("cuts") / f"{hashlib.sha256(key.encode() + split.training.tobytes()).hexdigest()}.npz"


@cache
def code_version() -> str:
    """The source counts too, since a checkout changes without a new version number."""
    digest = hashlib.sha256(repr([version(package) for package in _PACKAGES]).encode())
    for path in sorted(Path(tfkd.__file__).parent.rglob("*")):
        if path.suffix in (".py", ".json"):
            digest.update(path.read_bytes())
    return digest.hexdigest()
