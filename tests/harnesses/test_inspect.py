import json
import struct
import zipfile
import zlib
from compression import zstd

import pytest
from experiments import write_json
from scipy import stats

import audit
from harnesses.outputs import found, inspect_log, inspect_sample, message, write_eval

EPOCHS = {1: "CCC", 2: "CIC", 3: "III", 4: "IIC"}


def epochs(metrics, **options):
    samples = [
        inspect_sample(item, "Yes." if value == "C" else "No.", "yes", value, epoch=epoch)
        for item, values in EPOCHS.items()
        for epoch, value in enumerate(values, 1)
    ]
    return inspect_log(samples, metrics, **options)


@pytest.mark.parametrize(
    ("reducer", "items"),
    [
        (None, [1, 2 / 3, 0, 1 / 3]),
        ("max", [1, 1, 0, 1]),
        ("mode", [1, 1, 0, 0]),
        ("median", [1, 1, 0, 0]),
        ("at_least_3", [1, 0, 0, 0]),
        ("pass_at_2", [1, 1, 0, 2 / 3]),
    ],
)
def test_epochs_are_reduced_for_each_item_first(tmp_path, reducer, items):
    metrics = {"accuracy": sum(items) / 4, "stderr": stats.sem(items), "var": stats.tvar(items)}
    result = audit.check(write_eval(tmp_path / "log.eval", epochs(metrics, reducer=reducer)))
    assert (found(result), result.experiments[0].summaries_recomputed) == ([], 4)
    assert [(outcome.n, outcome.mean) for outcome in result.results] == [(4, pytest.approx(0.5))]


def test_an_error_that_takes_epochs_for_items_is_wrong(tmp_path):
    log = epochs({"accuracy": 0.5, "stderr": stats.sem([1, 0] * 6)})
    assert "(stderr)" in message(audit.check(write_json(tmp_path / "log.json", log)), "summary-mismatch")


def test_a_users_own_metric_or_reducer_is_unchecked(tmp_path):
    own_metric = epochs({"accuracy": 0.9})
    own_metric["eval"]["scorers"] = [{"name": "match", "metrics": [{"name": "mine/accuracy"}]}]
    for log in (own_metric, epochs({"accuracy": 0.9}, reducer="vote")):
        result = audit.check(write_json(tmp_path / "log.json", log))
        assert not found(result)
        assert any("accuracy not recomputed" in skipped.reason for skipped in result.skipped)


def test_every_kind_of_value_and_unscored_is_not_wrong(tmp_path):
    values = ["C", "P", "N", True, 0.25, "no", float("nan")]
    samples = [inspect_sample(n, "text", "gold", {"style": value}, scorer="judge") for n, value in enumerate(values)]
    log = inspect_log(samples, {"mean": 2.75 / 6}, scorer="judge")
    log["results"]["scores"][0]["name"] = "style"
    result = audit.check(write_json(tmp_path / "log.json", log))
    assert (found(result), result.experiments[0].summaries_recomputed, result.results[0].n) == ([], 2, 6)


def test_a_log_of_version_1(tmp_path):
    log = epochs({"accuracy": 0.5})
    log |= {"version": 1, "results": {"scorer": {"name": "match"}, "metrics": log["results"]["scores"][0]["metrics"]}}
    for sample in log["samples"]:
        sample["score"] = sample.pop("scores")["match"]
    (experiment,) = audit.check(write_json(tmp_path / "log.json", log)).experiments
    assert (found(experiment), experiment.summaries_recomputed, experiment.responses_rescored) == ([], 1, 12)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_of_members_with_one_name_the_last_counts(tmp_path):
    path = write_eval(tmp_path / "log.eval", epochs({"accuracy": 0.5}), [inspect_sample(1, "", "yes", None)])
    assert not found(audit.check(path))


@pytest.mark.parametrize(
    ("scorer", "params", "right", "wrong", "target"),
    [
        ("match", {"location": "begin"}, "Paris, I think", "Not Paris", "paris"),
        ("match", {"numeric": True}, "It costs $1,200.00.", "It costs 1,300", "1200"),
        ("includes", {}, "in PARIS today", "in Rome", "Paris"),
        ("pattern", {"pattern": r"is (\w+)"}, "It is Paris", "Paris is not", "paris"),
        ("choice", {}, "Because.\nANSWER: B", "ANSWER: C", "B"),
        ("exact", {}, "The Hague!", "Hague city", "hague"),
    ],
)
def test_built_in_scorers_are_repeated(tmp_path, scorer, params, right, wrong, target):
    cases = [(right, "C"), (wrong, "I"), (wrong, "C"), (right, "I")]
    samples = [inspect_sample(n, text, target, value, scorer=scorer) for n, (text, value) in enumerate(cases)]
    result = audit.rescore(write_json(tmp_path / "log.json", inspect_log(samples, {}, scorer=scorer, params=params)))
    assert (result.responses, [changes[0].item for changes in result.changed]) == (4, ["2", "3"])


def write_zstd(path, members, declared=None):
    """`zipfile` writes only one frame, so the packed bytes are stored and the headers are then set to match."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, zstd.compress(content[:20]) + zstd.compress(content[20:]))
    packed, at = bytearray(path.read_bytes()), -1
    for content in members.values():
        at = packed.index(b"PK\x01\x02", at + 1)
        struct.pack_into("<H", packed, at + 10, 93)
        struct.pack_into("<I", packed, at + 16, zlib.crc32(content))
        struct.pack_into("<I", packed, at + 24, declared or len(content))
    path.write_bytes(packed)
    return path


def test_zstandard_members(tmp_path):
    log = epochs({"accuracy": 0.5})
    members = {f"samples/{n}.json": json.dumps(sample).encode() for n, sample in enumerate(log.pop("samples"))}
    result = audit.check(write_zstd(tmp_path / "log.eval", members | {"header.json": json.dumps(log).encode()}))
    assert (found(result), result.experiments[0].responses_rescored) == ([], 12)


@pytest.mark.parametrize(("declared", "reason"), [(3 << 30, "unpacks past the limit of 2 GiB"), (10, "is damaged")])
def test_an_archive_past_the_limit_is_refused_whatever_size_it_declares(tmp_path, cli, declared, reason):
    done = cli("check", write_zstd(tmp_path / "log.eval", {"header.json": b" " * 10**6}, declared), "--format", "json")
    (finding,) = done.json["findings"]
    assert (done.status, finding["check"]) == (2, "unreadable-evidence")
    assert reason in finding["message"]


def test_a_cut_off_archive_is_unreadable(tmp_path):
    path = write_eval(tmp_path / "log.eval", epochs({}))
    path.write_bytes(path.read_bytes()[:-200])
    assert "cut off" in message(audit.check(path), "unreadable-evidence")
