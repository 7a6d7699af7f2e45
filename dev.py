"""Set up `.venv` and run one of the project's everyday jobs: `python3 dev.py demo` or `python3 dev.py test`."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
DEMO = "build/demo"
SHARED = Path(os.environ.get("CLAIM_AUDIT_SHARED", ROOT.parent / "shared"))
MAX_FALSE_ERRORS = {"experiments": 0, "repositories": 0}


def run(program: str, *arguments: str) -> int:
    return subprocess.call([str(PROGRAMS / program), *arguments], cwd=ROOT)


def install(requirement: str) -> None:
    if not PROGRAMS.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    print(f"Installing into {ENVIRONMENT.name} ...", file=sys.stderr)
    if run("python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", requirement):
        sys.exit("The installation failed; pip's message is above.")


def demo() -> int:
    """Audit a copy of the bridge study in which five faults are planted."""
    install(".")
    shutil.rmtree(ROOT / DEMO, ignore_errors=True)
    if run("python", "-m", "fixtures.bridge.study.faults", DEMO):
        return 1
    return 0 if run("audit", "check", DEMO) == 1 else 1  # here, finding errors is the success


def score_corpus(name: str) -> int:
    """Audit a labelled corpus, and return 1 if it has more false errors than `MAX_FALSE_ERRORS` allows."""
    scorer, archive = SHARED / "tools" / "score_claims.py", SHARED / "data" / f"{name}.tar.xz"
    if not (scorer.exists() and archive.exists()):
        print(f"The corpus `{name}` is not scored: {archive} or {scorer} is absent.")
        return 0
    with tempfile.TemporaryDirectory() as directory, tarfile.open(archive) as opened:
        opened.extractall(directory, filter="data")
        labels = SHARED / "data" / f"{name}.labels.json"
        process = subprocess.run(
            [PROGRAMS / "python", scorer, Path(directory, name), labels, "--no-mutation"],
            env={**os.environ, "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}", "CLAIM_AUDIT_CACHE": directory},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
    print(f"{name}: {process.stdout}", end="")
    false_error_count = json.loads(process.stdout)["false_errors"]
    if false_error_count > MAX_FALSE_ERRORS[name]:
        print(f"{name}: {false_error_count} false errors; at most {MAX_FALSE_ERRORS[name]} are allowed.")
        return 1
    return 0


def test() -> int:
    install(".[dev]")
    steps = [
        ("ruff", "check", "."),
        ("ruff", "format", "--check", "."),
        ("mypy",),
        ("lint-imports", "--no-cache"),
        ("pytest", "--quiet", "--numprocesses", "auto", "--maxprocesses", "4"),
    ]
    return max([abs(run(*step)) for step in steps] + [score_corpus(name) for name in MAX_FALSE_ERRORS])


if __name__ == "__main__":
    jobs = {"demo": demo, "test": test}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    sys.exit(jobs[parser.parse_args().job]())
