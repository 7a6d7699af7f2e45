import json
import shutil
from pathlib import Path

import pytest

import audit
from audit.render import render

FIXTURE_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "compatibility"


@pytest.fixture
def experiment_directory(tmp_path, monkeypatch):
    """An empty working directory. Paths in the JSON output are relative to it."""
    directory = tmp_path.resolve() / "study"
    directory.mkdir()
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture
def copy_fixtures(experiment_directory):
    """Return a function that copies the content of each named fixture directory into `experiment_directory`."""

    def copy_directories(*names):
        for name in names:
            shutil.copytree(FIXTURE_DIRECTORY / name, experiment_directory, dirs_exist_ok=True)

    return copy_directories


@pytest.fixture
def run_check(experiment_directory):
    """Return a function that runs `audit.check(**options)` on `experiment_directory` and parses its JSON output."""
    return lambda **options: json.loads(render(audit.check(experiment_directory, **options), "json"))
