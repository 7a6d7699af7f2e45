import json
import random
import tracemalloc

import pytest

from audit.scoring.dsl import OPERATORS, DslError, extract_program, parse, parses, passes, rerank
from audit.scoring.dsl.limits import MAX_DEPTH, MAX_SIZE, MAX_STEPS, MAX_TEXT

INPUT = {
    "xs": [6, -4, 10],
    "words": ["b", "a", "b"],
    "text": "banana",
    "empty": [],
    "n": -7,
    "nested": [["x" * 50_000]],
    "record": {"a": 1},
    "nothing": None,
}

VALUES = {
    "(sum xs)": 12,
    "(len text)": 6,
    "(mod n 3)": 2,
    "(add n 0.5)": -6.5,
    '(add text "s")': "bananas",
    "(sub n -2)": -5,
    "(mul n 2)": -14,
    '(mul 2 "ab")': "abab",
    "(abs n)": 7,
    "(max xs)": 10,
    "(min xs)": -4,
    "(prod xs)": -240,
    "(prod empty)": 1,
    "(gcd xs)": 2,
    '(format "N{}" n)': "N-7",
    '(format "{{{:03d}}}" 5)': "{005}",
    '(format "plain" n)': "plain",
    '(contains text "nan")': True,
    '(count_eq words "b")': 2,
    '(count_eq text "an")': 0,
    "(tuple_get xs -1)": 10,
    "(sort xs)": [-4, 6, 10],
    "(first xs)": 6,
    "(last text)": "a",
    "(gt 2 2)": False,
    "(ge 2 2)": True,
    "(lt n 0)": True,
    '(eq 1 "1")': False,
    "(and 1 text xs)": True,
    "(and 0 missing)": False,
    "(or 0 text missing)": True,
    "(or 0 empty)": False,
    "(not empty)": True,
    '(if n "yes" (no_such_operator))': "yes",
    "(if empty missing 2)": 2,
    '(join "-" words)': "b-a-b",
    '(join "," xs)': "6,-4,10",
    '(startswith text "ban")': True,
    '(startswith n "-")': True,
    r'(len "\u00e9\") ")': 4,
    "text": "banana",
}


@pytest.mark.parametrize(("text", "expected"), VALUES.items())
def test_value(text, expected):
    value = parse(text).run(INPUT)
    assert (value, type(value)) == (expected, type(expected))


def test_every_operator_has_an_example():
    assert {text[1:].split()[0] for text in VALUES if text.startswith("(")} == OPERATORS
    assert len(OPERATORS) == 28


@pytest.mark.parametrize("text", ["", "()", ")", "(len text", "(len text))", "a b", '(len "open)', r'"\q"', "9" * 5000])
def test_bad_syntax_does_not_parse(text):
    assert not parses(text)
    assert passes(text, [{"input": INPUT, "expected": 6}]) == 0


@pytest.mark.parametrize(
    "text",
    [
        *["missing", "(eval text)", "((len) text)", '("len" text)', "(len)", "(add 1 2 3)", "(and 1)", "(if 1 2)"],
        *["(mod 1 0)", "(max empty)", "(min empty)", "(gcd empty)", "(first empty)", "(tuple_get xs 3)", "(sum words)"],
        *['(format "{}{}" 1)', '(format "{" 1)', "(format 1 1)", '(format "{name}" 1)'],
        *['(format "{0.__class__}" n)', '(format "{.real}" n)', '(format "{0[0]}" xs)', '(format "{0:{0}}" 5)'],
    ],
)
def test_well_formed_text_can_still_fail_when_run(text):
    assert parses(text)
    with pytest.raises(DslError):
        parse(text).run(INPUT)


@pytest.mark.parametrize(
    "text",
    [
        '(format "{:999999999}" 1)',
        '(format "{:.999999999f}" 1.5)',
        '(format "{:٩٩٩٩٩٩٩٩٩}" 1)',
        '(mod "%999999999d" 1)',
        "(mul text 999999999)",
        "(mul 999999999 xs)",
        '(format "{}" (mul nested 9999))',
        '(join (mul "x" 9999) (mul xs 999))',
        "(prod (mul xs 5000))",
        '(add (mul "x" 60000) (mul "x" 60000))',
    ],
)
def test_large_values_are_refused_before_they_are_made(text):
    tracemalloc.start()
    try:
        with pytest.raises(DslError):
            parse(text).run(INPUT)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_a_value_at_the_limit_is_allowed():
    assert parse(f'(len (mul "x" {MAX_SIZE}))').run({}) == MAX_SIZE


@pytest.mark.parametrize(
    ("build", "limit"),
    [
        (lambda depth: "(abs " * depth + "1" + ")" * depth, MAX_DEPTH),
        (lambda steps: "(and" + " 1" * (steps - 1) + ")", MAX_STEPS),
        (lambda length: "1".ljust(length), MAX_TEXT),
    ],
)
def test_limits_on_the_text(build, limit):
    assert parse(build(limit)).run({}) == 1
    assert not parses(build(limit + 1))


@pytest.mark.parametrize(
    ("response", "program"),
    [
        ("Try (len text), or (sum xs).", "(len text)"),
        ("```lisp\n(add 1\n  2)\n```", "(add 1\n  2)"),
        ("```\r\n(len text```", "(len text"),
        (r'(add ")" "\")") more', r'(add ")" "\")")'),
        ("So: (add (len text) 1\n(len text)\n", "(add (len text) 1"),
        ("\n text \nmore", "text"),
        ("", ""),
    ],
)
def test_extraction(response, program):
    assert extract_program(response) == program


def test_an_error_fails_only_its_own_case():
    cases = [{"input": {"m": m}, "expected": 1} for m in (2, 0, 3, 7)]
    assert passes("(mod 7 m)", cases) == 2


def test_rerank_prefers_passes_then_syntax_then_brevity_then_order():
    assert rerank(["a", "(len text)"], [1, 2]) == 1
    assert rerank(["(", "(len text)"], [0, 0]) == 1
    assert rerank(["(len text)", "(len xs)", "(sum xs)"], [3, 3, 3]) == 1


LEAVES = [*INPUT, "0", "-1", "3", "1e308", "1e999", "99999", "9" * 900, '""', '"{}"', '"{:c}"', '"{!r:>9}"', '"%s"']


def random_program(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(LEAVES)
    arguments = [random_program(rng, depth - 1) for _ in range(rng.choice([1, 1, 2, 2, 2, 3]))]
    return f"({rng.choice(sorted(OPERATORS))} {' '.join(arguments)})"


def test_nothing_but_dsl_error_escapes():
    rng = random.Random(0)
    ran = 0
    for _ in range(20_000):
        text = random_program(rng, rng.randint(1, 3))
        if rng.random() < 0.3:
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(["", "(", ")", '"', "\\", "{", "\0", "\ud800", "```", "²"]) + text[at + 1 :]
        try:
            parse(extract_program(text)).run(INPUT)
            ran += 1
        except DslError:
            pass
    assert 2_000 < ran < 18_000


@pytest.mark.parametrize(
    "study", ["qwen35_4b_unsaturated_frontier_active_bridge", "qwen35_4b_counterexample_directed_dsl"]
)
def test_real_responses_score_as_their_study_stored(shared, study):
    folder = shared("corpus") / study
    results = [json.loads(path.read_bytes()) for path in folder.glob("reports/eval/*.json")]
    assert results
    for result in results:
        records = {
            record["id"]: record for record in map(json.loads, (folder / result["data"]).read_bytes().splitlines())
        }
        for row in result["rows"]:
            record = records[row["id"]]
            programs = [extract_program(candidate["raw"]) for candidate in row["candidates"]]
            visible = [passes(program, record["visible"]) for program in programs]
            stored = [(each["program"], each["valid"], each["visible_passes"]) for each in row["candidates"]]
            assert list(zip(programs, map(parses, programs), visible, strict=True)) == stored
            assert programs[rerank(programs, visible)] == row["selected_program"]
            assert passes(row["selected_program"], record["hidden"]) == row["selected_hidden_passes"]
