import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from audit.weights.hub_kernels import refuse_hub_kernels

refuse_hub_kernels()

SHARED = Path(os.environ.get("CLAIM_AUDIT_SHARED", Path(__file__).parents[2] / "shared"))


class Finished:
    def __init__(self, process):
        self.status, self.out, self.err = process.returncode, process.stdout, process.stderr

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """No test reads or writes the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLAIM_AUDIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cli(tmp_path):
    """Runs the installed `audit` command, by default in the test's own folder."""

    def run(*arguments, cwd=tmp_path):
        command = [Path(sys.executable).with_name("audit"), *map(str, arguments)]
        process = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")
        assert "Traceback" not in process.stderr, process.stderr
        return Finished(process)

    return run


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """Unpacks one archive of real experiments, which are kept outside the repository."""
    folder = tmp_path_factory.mktemp("shared")

    def unpack(name):
        archive = SHARED / "data" / f"{name}.tar.xz"
        if not archive.exists():
            pytest.skip(f"{archive.name} is not here; set CLAIM_AUDIT_SHARED to the folder that holds data/")
        if not (folder / name).exists():
            with tarfile.open(archive) as opened:
                opened.extractall(folder, filter="data")
        return folder / name

    return unpack
