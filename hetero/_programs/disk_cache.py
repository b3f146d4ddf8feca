"""The disk cache of build results. It is disposable: any failure here costs only time.

An entry is a file named after its key, holding a SHA-256 of key and payload, then the payload.
"""

import hashlib
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

MAX_BYTES = 512 << 20
MAX_ENTRIES = 4096

# Only files with such names are ever removed, since the folder may be one the user also uses.
_OUR_FILE = re.compile(r"[0-9a-f]{64}\.hetero(\.\w+\.tmp)?")
_DIGEST_BYTES = 32


def folder() -> Path:
    chosen = os.environ.get("HETERO_CACHE_DIR")
    return Path(os.path.expanduser(chosen or platformdirs.user_cache_dir("hetero")))


def _digest(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def load(key: str) -> bytes | None:
    path = folder() / f"{key}.hetero"
    try:
        content = path.read_bytes()
    except OSError:
        return None
    payload = content[_DIGEST_BYTES:]
    if content[:_DIGEST_BYTES] != _digest(key, payload):
        return None
    with suppress(OSError):
        os.utime(path)  # the least recently used go first
    return payload


def store(key: str, payload: bytes) -> None:
    """Written under another name and then renamed, so that no reader sees a part."""
    path = folder() / f"{key}.hetero"
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        descriptor, temporary = tempfile.mkstemp(".tmp", f"{path.name}.", path.parent)
        try:
            with open(descriptor, "wb") as file:
                file.write(_digest(key, payload) + payload)
            os.replace(temporary, path)
        except BaseException:
            os.unlink(temporary)
            raise
        _evict()


def entries() -> list[tuple[Path, int]]:
    """Each file and its size, most recently used first."""
    found = []
    with suppress(OSError), os.scandir(folder()) as listing:
        for entry in listing:
            with suppress(OSError):  # another process may remove it meanwhile
                if _OUR_FILE.fullmatch(entry.name):
                    status = entry.stat()
                    found.append((status.st_mtime_ns, entry.path, status.st_size))
    return [(Path(path), size) for _, path, size in sorted(found, reverse=True)]


def _evict() -> None:
    total = 0
    for position, (path, size) in enumerate(entries()):
        total += size
        if total > MAX_BYTES or position >= MAX_ENTRIES:
            path.unlink(missing_ok=True)


def clear() -> None:
    for path, _ in entries():
        path.unlink(missing_ok=True)
