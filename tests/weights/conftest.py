import json

import pytest

from audit.engine.weights import weights
from audit.render import render
from weights import grid


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A tiny Llama, its adapter, and their right merge in the folder `correct`. Tests leave these as they are."""
    made = grid.Workshop(tmp_path_factory.mktemp("llama"), "lora")
    grid.prepare(made, "correct")
    return made


@pytest.fixture
def report():
    """The JSON of `audit weights`, and its exit status under `status`, without the cost of a process."""

    def run(*arguments, **options):
        result = weights(*arguments, **options)
        return json.loads(render(result, "json")) | {"status": result.exit_status(), "text": render(result)}

    return run
