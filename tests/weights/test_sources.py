"""Shards, pickles, damaged files, and a Hub that is served from a folder on loopback."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch

from audit.errors import AuditError
from weights import tiny

COMMIT = "a" * 40


@pytest.fixture
def sharded(tmp_path, shop):
    return tiny.save(tmp_path / "sharded", shop.honest, max_shard_size="60KB")


def test_shards(sharded, shop, report):
    assert len(list(sharded.glob("*.safetensors"))) > 2
    assert report(sharded, shop.base, [shop.adapter])["verified"]


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda content: content[:-1], "cut off"),
        (lambda content: content[:20], "cut off inside its header"),
        (lambda content: b"", "cut off"),
        (lambda content: None, "shard is missing"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "git lfs pull"),
        (lambda content: b"<!DOCTYPE html>", "not a safetensors file"),
        (lambda content: content.replace(b'"shape":[', b'"shape":[9', 1), "malformed"),
    ],
)
def test_a_damaged_shard_is_never_a_pass(sharded, shop, cli, damage, says):
    shard = sorted(sharded.glob("*.safetensors"))[1]
    content = damage(shard.read_bytes())
    shard.unlink() if content is None else shard.write_bytes(content)
    finished = cli("weights", sharded, "--base", shop.base, "--adapter", shop.adapter, "--quick")
    assert (finished.status, finished.out) == (2, "")
    assert shard.name in finished.err
    assert says in finished.err


def test_an_index_cannot_lead_out_of_its_folder(sharded, shop, report):
    (sharded / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"x": "../model.safetensors"}}))
    with pytest.raises(AuditError, match="same folder"):
        report(sharded, shop.base)


class NotATensor:
    pass


def test_pickles_are_read_only_on_request_and_only_for_tensors(tmp_path, shop, report):
    torch.save(shop.honest.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(AuditError, match="--allow-pickle"):
        report(tmp_path, shop.base, [shop.adapter])
    assert report(tmp_path, shop.base, [shop.adapter], allow_pickle=True)["verified"]
    torch.save({"weight": NotATensor()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(AuditError, match="weights-only loader"):
        report(tmp_path, shop.base, allow_pickle=True)


class Hub(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_HEAD(self):
        self.answer(send=False)

    def do_GET(self):
        self.answer(send=True)

    def answer(self, send):
        _, _, model, _, revision, name = [*self.path.split("/"), "", "", ""][:6]
        path = self.server.folder / model / name
        headers, status, content = {"X-Repo-Commit": COMMIT}, 200, b""
        if revision not in ("main", "v1", COMMIT):
            status, headers = 404, {"X-Error-Code": "RevisionNotFound"}
        elif not path.is_file():
            status, headers = (
                404,
                {} if "adapter" in name else headers | {"X-Error-Code": "EntryNotFound"},
            )  # as mirrors and the Hub do
        else:
            content = path.read_bytes()
            headers["ETag"] = f'"{hashlib.sha256(content).hexdigest()}"'
            if "Range" in self.headers and self.server.ranges:
                first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
                status, headers["Content-Range"] = 206, f"bytes {first}-{last}/{len(content)}"
                content = content[first : last + 1]
        self.send_response(status)
        for header in (headers | {"Content-Length": len(content)}).items():
            self.send_header(*header)
        self.end_headers()
        if send:
            self.server.sent.append(len(content))
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, shop, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.folder, server.sent, server.ranges = shop.folder, [], True
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    yield server
    server.shutdown()
    server.server_close()


def test_quick_reads_ranges_and_downloads_no_weights(tmp_path, hub, shop, cli):
    arguments = ("--base", shop.base, "--adapter", shop.adapter, "--quick", "--format", "json")
    remote = cli("weights", "org/correct@v1", *arguments, "--save", "record.json")
    assert remote.json["modules"] == cli("weights", shop.folder / "correct", *arguments).json["modules"]
    assert remote.json["target"]["revision"] == COMMIT
    content = (shop.folder / "correct/model.safetensors").read_bytes()
    assert sum(hub.sent) < 0.8 * len(content)
    assert not list((tmp_path / "hf").rglob("*.safetensors"))
    hashes = json.loads((tmp_path / "record.json").read_text())["target"]["sha256"]
    assert hashes == {"model.safetensors": hashlib.sha256(content).hexdigest()}


def test_a_full_read_fills_the_cache_for_offline_use(hub, cli, monkeypatch):
    arguments = ("weights", "org/correct", "--base", "org/base", "--adapter", "org/adapter")
    assert cli(*arguments).status == 0
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    hub.sent.clear()
    assert (cli(*arguments).status, hub.sent) == (0, [])
    absent = cli("weights", "org/elsewhere", "--base", "org/base")
    assert absent.status == 2
    assert "only the local Hub cache" in absent.err


def test_hub_failures_are_never_a_pass(hub, shop, cli):
    def failure(name):
        finished = cli("weights", name, "--base", shop.base, "--quick")
        assert (finished.status, finished.out) == (2, "")
        return finished.err

    assert "no such revision" in failure("org/base@v9")
    hub.ranges = False
    assert "does not answer range requests" in failure("org/base")
    hub.shutdown()
    hub.server_close()
    assert "cannot be reached" in failure("org/correct")


def test_check_downloads_only_with_fetch(tmp_path, hub, shop, cli):
    study = tmp_path / "study"
    shutil.copytree(shop.folder / "correct", study / "merged")
    shutil.copytree(shop.adapter, study / "adapter")
    rows = [{"id": number, "correct": number % 2 == 0} for number in range(10)]
    result = {"base_model": "org/base", "adapter": "adapter", "merged": "merged", "rows": rows}
    (study / "result.json").write_text(json.dumps(result))
    assert "--fetch" in cli("check", study).out
    assert hub.sent == []
    assert cli("check", study, "--fetch", "--format", "json").json["provenance"][0]["verdict"] == "verified"
