import json
import shutil
from importlib.resources import files

import jsonschema
import pytest
from weights import tiny

import audit
from audit.render import render
from replay import lab

SCHEMA = json.loads(files("audit").joinpath("schemas/output.json").read_text())


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    base = tiny.load(lab.save_base(folder / "base"))
    for seed, name in enumerate(("one", "two"), 1):
        tiny.save_adapter(folder / "adapters" / name, base, size=0.3, seed=seed)
    (folder / "audit.toml").write_text("version = 1\n")
    return folder


@pytest.fixture(scope="session")
def writers(models):
    loaded = {name: lab.adapted(tiny.load(models / "base"), models / "adapters" / name) for name in ("one", "two")}
    return loaded | {"base": tiny.load(models / "base")}


@pytest.fixture(scope="session")
def greedy(writers):
    return {name: lab.generated(model) for name, model in writers.items()}


@pytest.fixture
def study(models, tmp_path, monkeypatch):
    """The working directory, with the base and both adapters."""
    shutil.copytree(models, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def reported(result):
    document = json.loads(render(result, "json"))
    jsonschema.validate(document, SCHEMA)
    return document | {"status": result.exit_status(), "text": render(result)}


@pytest.fixture
def replayed():
    """The JSON of `audit replay`, with its status and text, without the cost of a process."""
    return lambda *arguments, **options: reported(audit.replay_responses(*arguments, **options))


@pytest.fixture
def checked():
    return lambda *arguments, **options: reported(audit.check(*arguments, **options))
