import shutil
import sys

from replay import lab


def verdicts(found):
    return {p["condition"]: (p["verdict"], (p["established"] or {}).get("known")) for p in found["provenance"]}


def mismatches(found):
    return [finding["subject"] for finding in found["findings"] if finding["check"] == "replay-mismatch"]


def test_verdicts_reach_the_provenance_and_travel_in_a_record(study, greedy, checked, cli):
    lab.store(study, greedy["one"], "adapters/one", "honest")
    lab.store(study, greedy["base"], "adapters/two", "unapplied")
    assert verdicts(checked()) == {"honest": ("unchecked", None), "unapplied": ("unchecked", None)}

    done = cli("check", "--replay", "--save", "replay.json", "--format", "json")
    assert (done.status, done.err, mismatches(done.json)) == (1, "", ["unapplied"])
    assert verdicts(done.json) == {"honest": ("verified", "replayed"), "unapplied": ("contradicted", "replayed")}

    shutil.rmtree(study / "base")
    found = checked()
    assert verdicts(found) == {"honest": ("verified", "recorded"), "unapplied": ("contradicted", "recorded")}
    assert mismatches(found) == ["unapplied"]
    assert [entry for entry in found["skipped"] if entry["path"] == "replay.json"] == []


def test_a_record_speaks_only_for_its_responses_and_weights(study, greedy, checked, replayed):
    replayed(lab.store(study, greedy["one"]), save="replay.json")
    assert verdicts(checked()) == {"run": ("verified", "recorded")}
    assert "14 active" in checked()["text"]
    for rows, adapter in ((greedy["two"], "adapters/one"), (greedy["one"], "adapters/two"), (greedy["one"], None)):
        lab.store(study, rows, adapter)
        assert verdicts(checked()) == {"run": ("unchecked", None)}
    lab.store(study, greedy["one"])
    lab.edit_json(study / "adapters/one/adapter_config.json", lora_alpha=64)
    assert verdicts(checked()) == {"run": ("unchecked", None)}


def test_a_newer_or_broken_record_is_reported(study, greedy, checked, replayed):
    replayed(lab.store(study, greedy["one"]), save="replay.json")
    for change, reason in (({"replays": [{"verdict": "fine"}]}, "malformed record"), ({"version": 2}, "upgrade")):
        lab.edit_json(study / "replay.json", **change)
        assert reason in checked()["text"]


def test_an_undecidable_condition_says_why(study, greedy, checked):
    lab.store(study, greedy["one"][:2])
    assert "  run: its 24 response tokens are too few" in checked(replay=True)["text"]


def test_without_the_extra_the_condition_is_unchecked(study, greedy, checked, monkeypatch):
    lab.store(study, greedy["base"])
    monkeypatch.setitem(sys.modules, "peft", None)
    found = checked(replay=True)
    assert (verdicts(found), mismatches(found)) == ({"run": ("unchecked", None)}, [])
    assert "install the `models` extra" in found["text"]


def test_the_command_exits_with_2_and_says_what_to_fetch(study, greedy, cli):
    lab.store(study, greedy["base"], None, model="nobody/nothing")
    done = cli("replay", "results/run.json")
    assert done.status == 2
    assert "--fetch" in done.out
    assert "pass both" in cli("check", "--save", "replay.json").err
