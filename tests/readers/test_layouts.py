import gzip
import json

import pytest
from experiments import ARMS, make_rows, rate, write_csv, write_json, write_jsonl

from audit.errors import AuditError
from audit.evidence.evaluate import evaluate
from audit.evidence.quantity import Quantity
from audit.readers.experiment import open_experiments, open_run
from audit.readers.positions import pinpoint, source_line

ROWS = make_rows("tuned")


def mean_of(name, metric=None):
    _, run = open_run(str(name))
    measure = run.measure(metric or run.outcomes[0])
    return evaluate(Quantity(run.table, measure, run.where)).number


def packed(path):
    target = path.with_name(path.name + ".gz")
    target.write_bytes(gzip.compress(path.read_bytes()))
    return target


WRITERS = {
    "bare list": lambda folder: write_json(folder / "a.json", ROWS),
    "nested deep": lambda folder: write_json(folder / "a.json", {"run": {"eval": {"rows": ROWS}}}),
    "keyed by id": lambda f: write_json(f / "a.json", {r["id"]: {k: r[k] for k in r if k != "id"} for r in ROWS}),
    "jsonl": lambda folder: write_jsonl(folder / "a.jsonl", ROWS),
    "jsonl called json": lambda folder: write_jsonl(folder / "a.json", ROWS),
    "list called jsonl": lambda folder: write_json(folder / "a.jsonl", ROWS),
    "gzipped": lambda folder: packed(write_jsonl(folder / "a.jsonl", ROWS)),
    "csv": lambda folder: write_csv(folder / "a.csv", ROWS),
    "tsv": lambda folder: write_csv(folder / "a.tsv", ROWS, delimiter="\t"),
    "gzipped csv": lambda folder: packed(write_csv(folder / "a.csv", ROWS)),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_container_gives_the_same_roles_and_keeps_locations(tmp_path, kind):
    path = WRITERS[kind](tmp_path)
    _, run = open_run(str(path))
    roles = run.roles
    assert (roles.key, roles.groups, roles.outcomes) == (("id",), ("family",), ("correct",))
    assert (roles.response, roles.gold) == ("response", "expected")
    assert mean_of(path) == rate(ROWS)
    assert ROWS[17]["response"] in source_line(pinpoint(run.table.locate(17, "response")))


SPELLINGS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "old Mac line ends": lambda text: text.replace("\r\n", "\r"),
    "TRUE": lambda text: text.replace("True", "TRUE").replace("False", "FALSE"),
    "yes": lambda text: text.replace("True", "Yes").replace("False", "no"),
    "header case": lambda text: text.replace("id,", " ID ,", 1).replace("correct", "Correct ", 1),
    "title rows": lambda text: "Results of the tuned run\r\nExported today,,,,,,\r\n\r\n" + text,
    "blank rows": lambda text: text.replace("\r\n", "\r\n,,,,,,\r\n\r\n", 5),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "trailing separators": lambda text: text.replace("\r\n", ",\r\n"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_as_people_save_it_gives_the_clean_result(tmp_path, spelling):
    path = write_csv(tmp_path / "a.csv", [{**row, "seconds": row["tokens"] / 8} for row in ROWS])
    path.write_bytes(SPELLINGS[spelling](path.read_bytes().decode()).encode())
    assert open_run(str(path))[1].table.size == len(ROWS)
    assert mean_of(path) == rate(ROWS)
    assert mean_of(path, "seconds") == pytest.approx(sum(row["tokens"] for row in ROWS) / 8 / len(ROWS))


def test_long_wide_and_per_arm_records_name_the_same_runs(tmp_path):
    arms = {arm: make_rows(arm) for arm in ARMS}
    long = write_csv(tmp_path / "long.csv", [{"method": arm, **row} for arm in arms for row in arms[arm]])
    wide = [
        {"id": row["id"], **{f"{arm}_exact": arms[arm][i]["correct"] for arm in arms}} for i, row in enumerate(ROWS)
    ]
    records = write_json(tmp_path / "arms.json", {"arms": [{"name": arm, "rows": rows} for arm, rows in arms.items()]})
    for path in (long, write_jsonl(tmp_path / "wide.jsonl", wide), records):
        assert [mean_of(f"{path}::{arm}") for arm in arms] == [rate(rows) for rows in arms.values()]
    with pytest.raises(AuditError, match="base, tuned, distilled"):
        open_run(str(long))


def test_candidates_nested_in_a_row_are_samples_of_one_item(tmp_path):
    rows = [{"task_id": i, "samples": [{"passed": i % 4 > k} for k in (2, 1)]} for i in range(8)]
    path = write_jsonl(tmp_path / "a.jsonl", rows)
    assert [mean_of(path, f"{how}(samples[].passed)") for how in ("any", "all", "mean")] == [0.5, 0.25, 0.375]


def test_repeated_ids_get_a_composite_key_and_seeds_are_samples(tmp_path):
    rows = [{"task_id": i, "family": f, "seed": s, "passed": i > s} for i in range(6) for f in "ab" for s in (1, 2)]
    roles = open_run(str(write_jsonl(tmp_path / "a.jsonl", rows)))[1].roles
    assert (roles.key, roles.samples, roles.conditions, roles.unique) == (("family", "task_id"), ("seed",), (), True)


def test_answers_stay_text_and_nan_is_a_missing_value(tmp_path):
    path = write_csv(tmp_path / "a.csv", [{"id": 1, "target": "NULL", "prediction": "007", "exact": False}])
    table = open_run(str(path))[1].table
    assert [table.column(name).values[0] for name in ("target", "prediction")] == ["NULL", "007"]
    (tmp_path / "b.jsonl").write_text('{"id": 1, "score": NaN}\n{"id": 2, "score": 0.5}\n')
    assert mean_of(tmp_path / "b.jsonl") == 0.5


def test_settings_come_from_the_file_and_its_sidecar(tmp_path):
    write_json(tmp_path / "a.meta.json", {"sampling": {"temperature": 0.7}})
    run = open_run(str(write_json(tmp_path / "a.json", {"model_id": "org/m", "rows": ROWS})))[1]
    assert (run.setting("model").value, run.setting("temperature").value, run.setting("top_p")) == ("org/m", 0.7, None)


def test_a_recorded_path_is_resolved_by_its_ending_and_never_outside(tmp_path):
    root = tmp_path / "study"
    first, _ = (write_jsonl(root / "data" / folder / "test.jsonl", ROWS) for folder in ("one", "two"))
    (tmp_path / "outside.json").write_text(json.dumps({}))
    (experiment,) = open_experiments([root])
    assert experiment.resolve("C:\\old\\data\\one\\test.jsonl") == first
    assert experiment.resolve("/old/test.jsonl") is None
    assert experiment.resolve("../outside.json") is experiment.resolve(str(tmp_path / "outside.json")) is None


def test_a_tree_is_split_into_experiments_but_an_experiment_is_not(tmp_path):
    for folder in ("lab/first", "lab/nested/second", "lab/first/runs/arm"):
        write_jsonl(tmp_path / folder / "rows.jsonl", ROWS)
        (tmp_path / folder / "README.md").write_text("# Notes\n")
    assert [experiment.root.name for experiment in open_experiments([tmp_path])] == ["first", "second"]


def test_a_folder_of_results_among_experiments_is_one_too(tmp_path):
    for folder in ("first", "second", "third", "fourth"):
        write_jsonl(tmp_path / folder / "rows.jsonl", ROWS)
    assert len(list(open_experiments([tmp_path]))) == 1
    for folder in ("first", "second"):
        (tmp_path / folder / "README.md").write_text("# Notes\n")
    assert len(list(open_experiments([tmp_path]))) == 4
