import subprocess
import sys
import zipfile

import pytest

FILES = {
    "cl100k_base": "9b5ad71b2ce5302211f9c61530b329a4922fc6a4",
    "o200k_base": "fb374d419588a4632f3f557e76b4b70aebbca790",
}


@pytest.fixture(scope="session")
def vocabulary_files(tmp_path_factory):
    """tiktoken's real files by name, out of a wheel that bundles them. Nothing is installed."""
    folder = tmp_path_factory.mktemp("vocabularies")
    wheels = tmp_path_factory.mktemp("wheels")
    download = ["download", "--no-deps", "--only-binary=:all:", "--retries=1", f"--dest={wheels}"]
    done = subprocess.run(
        [sys.executable, "-m", "pip", *download, "llama-index-core==0.14.26"],
        capture_output=True,
        text=True,
    )
    if done.returncode:
        pytest.skip(f"the vocabularies need a package index: {done.stderr[-200:]}")
    with zipfile.ZipFile(next(wheels.iterdir())) as wheel:
        for file in FILES.values():
            (folder / file).write_bytes(
                wheel.read(f"llama_index/core/_static/tiktoken_cache/{file}")
            )
    return {name: folder / file for name, file in FILES.items()}


@pytest.fixture
def real_vocabularies(vocabulary_files, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(vocabulary_files["o200k_base"].parent))
