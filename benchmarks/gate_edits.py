"""Count the harmless edits that `audit gate` blocks, and the harmful edits that it misses.

    python benchmarks/gate_edits.py CORPUS_DIRECTORY [--exclude FILE] [--limit N] [--seed N] [--verbose]

Each subdirectory is copied into a git repository. Each edit is a pair of versions of its Markdown write-up with the
most verified numbers: the first is committed and the second is gated. A harmless edit uses only the write-up's own
sentences, rows and values. A harmful one changes a verified number and respells it, or removes its evidence.
"""

import argparse
import random
import re
import shutil
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import audit
from audit.engine.outcomes import Claim

NUMBER = re.compile(r"\d+\.\d+|\d+%|\d+/\d+")
SENTENCE_BOUNDARY = re.compile(r"(?<=[.!?])\s+(?=[A-Z*`])")
SYNONYMS = {
    "is": "comes to",
    "was": "came out at",
    "reaches": "attains",
    "reached": "attained",
    "the": "our",
    "but": "although",
    "while": "whereas",
    "vs": "against",
    "with": "given",
    "improves": "rises",
    "only": "merely",
}


@dataclass(frozen=True)
class Edit:
    base_text: str
    head_text: str
    emptied_file: Path | None = None


@dataclass(frozen=True)
class Report:
    path: Path
    text: str
    claims: list[Claim]
    """The verified decimal numbers and percentages that are greater than zero."""

    def get_offset(self, claim: Claim) -> int:
        preceding_lines = self.text.split("\n")[: claim.location.line - 1]
        return sum(len(line) + 1 for line in preceding_lines) + claim.location.column - 1

    def get_line(self, claim: Claim) -> str:
        return self.text.split("\n")[claim.location.line - 1]


def split_sections(text: str) -> list[str]:
    return re.split(r"(?m)^(?=#{2,3} )", text)


def split_blocks(text: str) -> list[str]:
    return re.split(r"(?<=\n\n)(?=\S)", text)


def is_table(block: str) -> bool:
    return block.startswith("|") and bool(NUMBER.search(block))


def is_paragraph(block: str) -> bool:
    return not block.startswith(("|", "#", "```")) and "```" not in block and bool(NUMBER.search(block))


def list_row_indexes(lines: list[str]) -> list[int]:
    if any(re.match(r"\|\s*\|.*\d", line) for line in lines[2:]):
        return []  # a blank first cell takes its label from the row above, so moving rows would falsify them
    return [i for i, line in enumerate(lines) if i > 1 and is_table(line) and lines[i - 2].startswith("|")]


def replace_part(parts: list[str], indexes: list[int], rng: random.Random) -> Edit | None:
    """Return an edit in which one part takes the position of a nearby one. Each version has only one of the two."""
    if len(indexes) < 2:
        return None
    first = rng.randrange(len(indexes) - 1)
    old, new = rng.sample(indexes[first : first + 3], 2)
    base, head = (
        "".join(parts[kept] if index == old else part for index, part in enumerate(parts) if index != new)
        for kept in (old, new)
    )
    return Edit(base, head)


def add_sections(report: Report, rng: random.Random) -> Edit | None:
    sections = split_sections(report.text)
    count = rng.randrange(1, len(sections)) if len(sections) > 1 else 0
    return Edit("".join(sections[:count]), "".join(sections[: count + 2])) if count else None


def remove_sections(report: Report, rng: random.Random) -> Edit:
    return Edit(report.text, "".join(section for section in split_sections(report.text) if rng.random() < 0.7))


def reorder_sections(report: Report, rng: random.Random) -> Edit:
    title, *sections = split_sections(report.text.rstrip("\n") + "\n\n")
    return Edit(report.text, title + "".join(rng.sample(sections, len(sections))))


def add_rows(report: Report, rng: random.Random) -> Edit:
    lines = report.text.splitlines(keepends=True)
    added = {index for index in list_row_indexes(lines) if rng.random() < 0.3}
    return Edit("".join(line for index, line in enumerate(lines) if index not in added), report.text)


def replace_row(report: Report, rng: random.Random) -> Edit | None:
    blocks = split_blocks(report.text)
    if not (tables := [index for index, block in enumerate(blocks) if is_table(block)]):
        return None
    index = rng.choice(tables)
    lines = blocks[index].splitlines(keepends=True)
    edit = replace_part(lines, list_row_indexes(lines), rng)
    before, after = "".join(blocks[:index]), "".join(blocks[index + 1 :])
    return edit and Edit(before + edit.base_text + after, before + edit.head_text + after)


def replace_paragraph(report: Report, rng: random.Random) -> Edit | None:
    blocks = split_blocks(report.text.rstrip("\n") + "\n\n")
    return replace_part(blocks, [index for index, block in enumerate(blocks) if is_paragraph(block)], rng)


def replace_table(report: Report, rng: random.Random) -> Edit | None:
    """Return an edit that replaces a table together with the heading or caption above it, which says what it holds."""
    parts = re.split(r"(?<=\n\n)(?=[^\s|])", report.text.rstrip("\n") + "\n\n")
    return replace_part(parts, [index for index, part in enumerate(parts) if is_table(split_blocks(part)[-1])], rng)


def replace_section(report: Report, rng: random.Random) -> Edit | None:
    sections = split_sections(report.text.rstrip("\n") + "\n\n")
    return replace_part(sections, [index for index, text in enumerate(sections) if index and NUMBER.search(text)], rng)


def rewrite_paragraphs(report: Report, rng: random.Random) -> Edit:
    """Return an edit that replaces a random half of the sentences and list items of each paragraph by the rest."""
    versions: tuple[list[str], list[str]] = [], []
    for block in split_blocks(report.text):
        separator = "\n" if block.startswith("- ") else " "
        parts = re.split(r"\n(?=- )", block.strip()) if separator == "\n" else SENTENCE_BOUNDARY.split(block.strip())
        sides = [rng.randrange(2) for _ in parts]
        for side, version in enumerate(versions):
            own_parts = [part for part, own_side in zip(parts, sides, strict=True) if own_side == side]
            version.append(separator.join(own_parts) + "\n\n" if is_paragraph(block) else block)
    return Edit("".join(versions[0]), "".join(versions[1]))


def reword_text(text: str) -> str:
    return re.sub(r"(?<= )[a-z]+(?= )", lambda word: SYNONYMS.get(word[0], word[0]), text)


def reword_paragraphs(report: Report, _rng: random.Random) -> Edit:
    blocks = split_blocks(report.text)
    return Edit(report.text, "".join(reword_text(block) if is_paragraph(block) else block for block in blocks))


def round_number(text: str) -> str | None:
    """Return `text` as a whole percentage, or None if it is no rate or would be a tie."""
    number = float(text.rstrip("%"))
    percentage = number if text.endswith("%") else 100 * number
    return f"{percentage:.0f}%" if 10 <= percentage < 100 and abs(percentage % 1 - 0.5) > 0.06 else None


def falsify_number(text: str, rng: random.Random) -> str:
    number, decimals = float(text.rstrip("%")), len(text.rstrip("%").partition(".")[2])
    offset = max(number * rng.uniform(0.15, 0.3), 6 * 10**-decimals)
    return f"{number - offset if offset < number else number + offset:.{decimals}f}" + "%" * text.endswith("%")


def respell_number(style: str, report: Report, rng: random.Random, *, is_harmful: bool) -> Edit | None:
    for claim in rng.sample(report.claims, len(report.claims)):
        line, start = report.get_line(claim), claim.location.column - 1
        text = falsify_number(claim.text, rng) if is_harmful else claim.text
        spelling = {"tilde": f"~{text}", "footnote": f"{text}†", "whole": round_number(text)}.get(style, text)
        is_spread = style == "whole" and "±" in line[:start][-3:]  # its unit is that of the value before it
        if spelling is None or is_spread or not line.startswith(claim.text, start):
            continue
        edited = line[:start] + spelling + line[start + len(claim.text) :]
        if style == "label":
            if not re.match(r"\|[^|]*[A-Za-z][^|]*\|", line[:start]):
                continue
            edited = re.sub(r"^\|[^|]*\|", "| ours |", edited)
        elif style == "wording":
            if line.startswith("|") or reword_text(edited) == edited:
                continue
            edited = reword_text(edited)
        offset = report.get_offset(claim) - start
        return Edit(report.text, report.text[:offset] + edited + report.text[offset + len(line) :])
    return None


def empty_evidence(report: Report, rng: random.Random) -> Edit:
    return Edit(report.text, report.text, Path(rng.choice(report.claims).source.partition(", ")[0]))


STYLES = ("tilde", "footnote", "whole", "label", "wording")
EditBuilder = Callable[[Report, random.Random], Edit | None]
HARMLESS_EDITS: dict[str, EditBuilder] = {
    "add sections": add_sections,
    "remove sections": remove_sections,
    "reorder sections": reorder_sections,
    "add rows": add_rows,
    "replace a row": replace_row,
    "replace a table": replace_table,
    "replace a section": replace_section,
    "replace a paragraph": replace_paragraph,
    "rewrite paragraphs": rewrite_paragraphs,
    "reword paragraphs": reword_paragraphs,
    **{f"respell: {style}": partial(respell_number, style, is_harmful=False) for style in STYLES[:4]},
}
HARMFUL_EDITS: dict[str, EditBuilder] = {
    **{f"falsify: {style}": partial(respell_number, style, is_harmful=True) for style in ("plain", *STYLES)},
    "empty the evidence": empty_evidence,
}


def run_git(*arguments: str) -> None:
    identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0")
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def load_report() -> Report | None:
    """Return the Markdown write-up in the working directory that has the most verified numbers."""
    claims = defaultdict(list)
    for claim in audit.check(cache=False, jobs=1).claims:
        is_decimal = re.fullmatch(r"\d+\.\d+%?|\d+%", claim.text) and float(claim.text.rstrip("%"))
        if claim.verdict == "verified" and claim.location.path.suffix == ".md" and is_decimal:
            claims[claim.location.path].append(claim)
    path = max(claims, key=lambda path: len(claims[path]), default=None)
    return Report(path, path.read_text(encoding="utf-8-sig"), claims[path]) if path else None


def replay_edit(report: Report, edit: Edit) -> list[audit.Finding]:
    """Return the findings of the gate for `edit`."""
    report.path.write_text(edit.base_text, encoding="utf-8")
    run_git("commit", "--all", "--allow-empty", "--message=base")
    report.path.write_text(edit.head_text, encoding="utf-8")
    if edit.emptied_file:
        edit.emptied_file.write_bytes(b"")
    return list(audit.gate("HEAD").findings)


def is_reported_without_history(errors: list[audit.Finding]) -> bool:
    """Return whether `audit check` gives each of `errors` on a copy of the working tree that has no history."""
    with tempfile.TemporaryDirectory() as directory:
        copy = shutil.copytree(".", Path(directory, "copy"), symlinks=True, ignore=shutil.ignore_patterns(".git"))
        findings = audit.check(copy, cache=False, jobs=1).findings
    subjects = {fault.subject for finding in findings if finding.severity == "error" for fault in finding.faults}
    return all(error.faults[0].subject in subjects for error in errors)


def replay_experiment(source: Path, seed: int, *, verbose: bool) -> Iterator[tuple[str, str]]:
    """Yield the name and the outcome of each edit that applies to the experiment in `source`."""
    with tempfile.TemporaryDirectory() as directory:
        copy = shutil.copytree(source, Path(directory, source.name), ignore=shutil.ignore_patterns(".git*"))
        with chdir(copy):
            if (report := load_report()) is None:
                return
            run_git("init", "--initial-branch=main")
            run_git("add", "--all", "--force")
            for name, build_edit in (HARMLESS_EDITS | HARMFUL_EDITS).items():
                edit = build_edit(report, random.Random(f"{seed} {source.name} {name}"))
                if edit is None or (edit.base_text == edit.head_text and not edit.emptied_file):
                    continue
                findings = replay_edit(report, edit)
                errors = [finding for finding in findings if finding.severity == "error"]
                if name in HARMFUL_EDITS:
                    outcome = "blocked" if errors else "missed"
                else:
                    outcome = "passed" if not errors else "linker" if is_reported_without_history(errors) else "history"
                if verbose and outcome in ("missed", "history", "linker"):
                    print_failure(f"{source.name}: {name}: {outcome}", report, errors)
                elif (
                    verbose
                    and outcome == "passed"
                    and (lost := [f for f in findings if f.check == "lost-verification"])
                ):
                    print_failure(f"{source.name}: {name}: warning", report, lost)
                run_git("checkout", "--", ".")
                yield name, outcome


def print_failure(title: str, report: Report, errors: list[audit.Finding]) -> None:
    diff = subprocess.run(["git", "diff", "--unified=0", "--", report.path], capture_output=True, text=True).stdout
    print(f"== {title}", *(f"{error.location}: {error.message} {error.notes}" for error in errors[:3]), sep="\n")
    print(*diff.splitlines()[4:30], sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus_directory", type=Path)
    parser.add_argument("--exclude", type=Path, help="a file with the names of subdirectories to leave out")
    parser.add_argument("--limit", type=int, default=20, help="the number of experiments with verified numbers")
    parser.add_argument("--max-megabytes", type=float, default=2.0, help="leave out larger experiments")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="print each wrong outcome or warning with its diff")
    options = parser.parse_args()
    excluded = set(options.exclude.read_text().split()) if options.exclude else set()
    sources = sorted(p for p in options.corpus_directory.resolve().iterdir() if p.is_dir() and p.name not in excluded)
    random.Random(options.seed).shuffle(sources)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    experiment_count = 0
    for source in sources:
        size = sum(path.stat().st_size for path in source.rglob("*") if path.is_file())
        if experiment_count < options.limit and size <= options.max_megabytes * 1e6:
            outcomes = list(replay_experiment(source, options.seed, verbose=options.verbose))
            experiment_count += bool(outcomes)
            for name, outcome in outcomes:
                counts[name][outcome] += 1
                counts["all harmful" if name in HARMFUL_EDITS else "all harmless"][outcome] += 1
    print(f"{experiment_count} experiments\n\n{'harmless edit':<22} edits  blocked by the history link  by the linker")
    for name in (*HARMLESS_EDITS, "all harmless"):
        print(f"{name:<22} {counts[name].total():5}  {counts[name]['history']:27}  {counts[name]['linker']:13}")
    print(f"\n{'harmful edit':<22} edits  missed")
    for name in (*HARMFUL_EDITS, "all harmful"):
        print(f"{name:<22} {counts[name].total():5}  {counts[name]['missed']:6}")


if __name__ == "__main__":
    main()
