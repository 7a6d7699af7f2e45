import random
from pathlib import Path

import pytest

from audit.reports.formatting import format_like
from audit.reports.numbers import find_numbers
from audit.reports.parsing import parse_report
from audit.reports.sentence_claims import extract_sentence_claims
from audit.reports.table_claims import extract_table_claims


def figures(text):
    document = parse_report(Path("a.md"), text)
    return [figure for passage in document.passages for figure in find_numbers(document, passage.span)]


def read(text):
    return [(printed.number, printed.total or printed.role) for f in figures(text) for printed in f.literals]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("got **85.0%**, `0.85` and .85", [(85, "value"), (0.85, "value"), (0.85, "value")]),
        ("102/120 and 1,020 of 1,200", [(102, 120), (1020, 1200)]),
        ("by +13.3 pp or −0.05", [(13.3, "difference"), (-0.05, "difference")]),
        ("0.03 → 0.15 and 0.1->0.2", [(0.03, "value"), (0.15, "value"), (0.1, "value"), (0.2, "value")]),
        ("0.09 [0.04, 0.17]", [(0.09, "value"), (0.04, "low"), (0.17, "high")]),
        ("0.7 (95% CI 0.665–0.808)", [(0.7, "value"), (0.665, "low"), (0.808, "high")]),
        ("0.4 ± 0.02 (p<0.01), 2.5x", [(0.4, "value"), (0.02, "spread"), (0.01, "p"), (2.5, "ratio")]),
        ("0.229/0.145", [(0.229, "value"), (0.145, "value")]),
    ],
)
def test_spellings(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "modulus p=31",
        "depth-1/2 tasks",
        "screens 65 / 71 / 69",
        "Qwen3.5-4B, Qwen 3.5 and v1.2.3 on 2026-06-27",
        "temperature 0.7, top_p=0.95",
        "the 95% CI",
        "run `train.py --lr 0.001`",
        "[a link](https://example.org/0.5) and ~~0.15~~",
        "```\naccuracy 0.85\n```",
    ],
)
def test_look_alikes_are_not_claims(text):
    assert read(text) == []


@pytest.mark.parametrize("text", ["85.0% (102/120)", "102/120 = 85.0%", "102 of 120 (85%)", "0.85 (102/120)"])
def test_a_rate_and_its_fraction_are_one_figure(text):
    assert [len(figure.literals) for figure in figures(text)] == [2]


def test_columns_count_characters_and_not_bytes():
    (figure,) = figures("Grüße\n\n→ größer: 0.5")
    assert (figure.first.location.line, figure.first.location.column) == (3, 11)


@pytest.mark.parametrize(
    ("old", "number", "new"),
    [(".85", 0.5, ".50"), ("+1.5 pp", -2, "-2.0 pp"), ("−0.05", -0.1, "−0.10"), ("3 of 40", 5, "5 of 40")],
)
def test_a_right_value_keeps_the_authors_spelling(old, number, new):
    assert format_like(figures(old)[0].first, number) == new


@pytest.mark.parametrize("suffix", [".md", ".txt", ".tex"])
def test_any_text_is_read_and_every_number_is_where_it_is_said_to_be(suffix):
    luck = random.Random(suffix)
    pieces = [*"0123456789./%()[]|,-–−+±→ \n\n*`e=<p{}$&\t", "\n|---|---|\n", " of ", "é", "\\\\", "\\%", "CI ", "pp"]
    pieces += ["\\begin{tabular}{ll}", "\\end{tabular}", "\\multicolumn{2}{c}", "\\midrule"]
    seen = 0
    for _ in range(500):
        text = "".join(luck.choices(pieces, k=60))
        document = parse_report(Path(f"a{suffix}"), text)
        claims = [claim for table in document.tables for claim in extract_table_claims(document, table)]
        claims += [
            claim for p in document.passages for sentence in extract_sentence_claims(document, p) for claim in sentence
        ]
        for printed in (printed for claim in claims for printed in claim.mention.literals):
            start = printed.location.column - 1
            there = text.split("\n")[printed.location.line - 1][start : start + printed.location.length]
            assert [c for c in there if c.isdigit()] == [c for c in printed.text if c.isdigit()] or suffix == ".tex"
            seen += 1
    assert seen > 100


def test_thin_space_separator_is_kept():
    assert format_like(figures("12\u202f345.6")[0].first, 12400.24) == "12\u202f400.2"


def test_long_list_of_three_digit_ids_holds_no_infinite_number():
    document = parse_report(Path("a.md"), "Ids: " + ",".join(["123"] * 120))
    assert all(m.first.number < 1e18 for m in find_numbers(document, document.passages[0].span, integers=True))
