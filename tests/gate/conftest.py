import json
import os
import subprocess

import pytest

import audit

REPORT = """# Study

## Results

| model | accuracy |
|---|---|
| base | 60.0% (24/40) |
| tuned | 85.0% (34/40) |
"""


def rows(correct, size=40):
    return "".join(json.dumps({"id": f"q{item}", "correct": item < correct}) + "\n" for item in range(size))


class Repo:
    """A real git repository with one clean experiment, `study/`, committed on `main`."""

    rows = staticmethod(rows)

    def __init__(self, root):
        self.root = root

    def git(self, *arguments):
        return subprocess.run(["git", *arguments], cwd=self.root, check=True, capture_output=True, text=True).stdout

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text, encoding="utf-8")

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new))

    def append(self, name, text):
        self.write(name, self.read(name) + text)

    def add_experiment(self, folder):
        self.write(f"{folder}/README.md", REPORT)
        self.write(f"{folder}/runs/base.jsonl", rows(24))
        self.write(f"{folder}/runs/tuned.jsonl", rows(34))

    def manifest(self, text):
        self.write("study/audit.toml", f"version = 1\n{text}\n")

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "a change")

    def add_old_fault(self):
        self.edit("study/README.md", "85.0% (34/40)", "87.5% (35/40)")
        self.commit()

    def found(self, *arguments, **options):
        """What the gate reports: each finding's check, file and line."""
        return [
            (finding.check, finding.location.path.relative_to(self.root).as_posix(), finding.location.line)
            for finding in audit.gate(*arguments, **options).findings
        ]


@pytest.fixture
def repo(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
    made = Repo(tmp_path.resolve() / "repo")
    made.add_experiment("study")
    made.git("init", "-q", "-b", "main", "--template=")
    made.commit()
    monkeypatch.chdir(made.root)
    return made
