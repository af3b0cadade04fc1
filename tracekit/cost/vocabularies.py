"""tiktoken's vocabularies on disk. Its own loader is avoided, as it downloads what is missing."""

import base64
import hashlib
import http.client
import os
import tempfile
import time
import urllib.request
from pathlib import Path

import platformdirs
import tiktoken

_HOME = "https://openaipublic.blob.core.windows.net/encodings"
DOWNLOAD_FROM = _HOME
TIMEOUT = 30.0
_MAX_BYTES = 8 << 20

_SHA256 = {
    "o200k_base": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
    "cl100k_base": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
}
NAMES = tuple(_SHA256)

# How each encoding splits text before merging. It is part of the encoding, and never changes.
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CLITIC = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_SPLITS = {
    "o200k_base": (
        rf"{_LEAD}{_UPPER}*{_LOWER}+{_CLITIC}?|{_LEAD}{_UPPER}+{_LOWER}*{_CLITIC}?"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
    "cl100k_base": (
        rf"{_CLITIC}|{_LEAD}\p{{L}}+"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s+$|\s*[\r\n]|\s+(?!\S)|\s"
    ),
}


def _paths(name: str) -> list[Path]:
    """Where the file may be, under tiktoken's name for it. Downloads go to the first."""
    file = hashlib.sha1(f"{_HOME}/{name}.tiktoken".encode(), usedforsecurity=False).hexdigest()
    if chosen := os.environ.get("TIKTOKEN_CACHE_DIR") or os.environ.get("DATA_GYM_CACHE_DIR"):
        return [Path(chosen, file)]
    lasting = platformdirs.user_data_path("tracekit", appauthor=False) / "vocabularies"
    return [lasting / file, Path(tempfile.gettempdir(), "data-gym-cache", file)]


def _is_genuine(name: str, data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() == _SHA256[name]


def find(name: str) -> tuple[Path, bytes] | None:
    """The vocabulary's file and content, if an undamaged copy is on disk."""
    for path in _paths(name):
        try:
            data = path.read_bytes()
        except OSError:
            continue
        if _is_genuine(name, data):
            return path, data
    return None


def load(name: str) -> tiktoken.Encoding | None:
    if (found := find(name)) is None:
        return None
    lines = map(bytes.split, found[1].splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    return tiktoken.Encoding(name, pat_str=_SPLITS[name], mergeable_ranks=ranks, special_tokens={})


def fetch(name: str) -> None:
    """Download a vocabulary, or raise `OSError` and leave nothing behind."""
    url = f"{DOWNLOAD_FROM}/{name}.tiktoken"
    path = _paths(name)[0]
    try:
        data = _download(url)
        if not _is_genuine(name, data):
            raise OSError("what arrived has the wrong checksum")
    except (OSError, http.client.HTTPException) as error:
        raise OSError(f"Cannot fetch {url}: {error}. You can copy it to {path}.") from None
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, name)
        partial.write_bytes(data)
        partial.replace(path)


def _download(url: str) -> bytes:
    deadline = time.monotonic() + 10 * TIMEOUT
    data = bytearray()
    with urllib.request.build_opener().open(url, timeout=TIMEOUT) as response:
        while len(data) < _MAX_BYTES and (block := response.read1(1 << 16)):
            data += block
            if time.monotonic() > deadline:
                raise TimeoutError("timed out")
    return bytes(data)
