"""Atomic writes, checksums and the cache folder."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path


@contextmanager
def atomic_path(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yields a hidden neighbour of `path` to write to, which replaces `path` only if the block succeeds.

    `durable` also survives a power cut, at the cost of a wait for the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        if durable:
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    with atomic_path(path, durable=durable) as partial:
        partial.write_bytes(content)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_folder(name: str) -> Path:
    """A folder under `TFKD_CACHE`, or the user's cache. Owner-only, since it may hold biometric data."""
    folder = Path(os.environ.get("TFKD_CACHE") or user_cache_path("tfkd")) / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
