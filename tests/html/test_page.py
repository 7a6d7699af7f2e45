"""What can be said of the report without a browser."""

import json
import re
from html import unescape
from pathlib import Path

import pytest
from notes.studies import TABLE, WRONG, write_run, write_study

import audit
from audit.render import render
from audit.render.html.plots import Axis
from audit.render.html.provenance import module_maps
from audit.weights.identity import Provenance, Weights


def page_of(folder):
    return render(audit.check(folder, exhibits=True), "html")


def marks(page):
    return [unescape(text) for text in re.findall(r'<button class="\w+" id="[^>]*>([^<]*)</button>', page)]


def test_the_command_writes_the_same_page_every_time_and_keeps_its_status(cli, tmp_path):
    write_run(write_study(tmp_path / "study", WRONG), "tuned", 51, wrong_answer="\n::error::x ##[error] \x1b[2J")
    printed = cli("check", "study", "--format", "html")
    assert printed.status == cli("check", "study", "--format", "html", "--output", "page.html").status == 1
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == printed.out
    assert "::error::x ##[error] \\x1b[2J" in unescape(printed.out)
    assert not re.search(r"^\s*::|##\[|\x1b", printed.out, re.MULTILINE)
    assert str(tmp_path) not in printed.out


def test_a_page_without_any_check_says_that_it_is_no_pass(tmp_path):
    (tmp_path / "README.md").write_text("Accuracy was 0.85.")
    assert "No number in the write-ups could be checked (1 of 1: " in page_of(tmp_path)


def test_a_result_without_exhibits_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(audit.AuditError, match="exhibits=True"):
        render(audit.check(write_study(tmp_path)), "html")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_marks_land_on_their_numbers_whatever_stands_around_them(tmp_path, newline):
    prose = "Größe 😀 &amp; **0.41**, `0.42`, 43.5\\%, [0.44](x) and −0.45.\n\n> 1. *nested 0.46*\n\n    code 0.47"
    text = "\ufeff" + TABLE.format(tuned=WRONG) + "\n" + prose
    (write_study(tmp_path) / "README.md").write_bytes(text.replace("\n", newline).encode())
    page = page_of(tmp_path)
    assert marks(page)[-6:] == ["0.41", "0.42", "43.5%", "0.44", "−0.45", "0.46"]
    words = unescape(re.sub(r"<[^>]*>", "", page))
    assert "Größe 😀 & 0.41, 0.42, 43.5%, 0.44 and −0.45." in words


def test_other_formats_are_shown_as_written_with_their_marks(tmp_path):
    write_study(tmp_path).joinpath("README.md").unlink()
    (tmp_path / "paper.tex").write_text("The \\emph{tuned} accuracy is 85.0\\% <b>.")
    cell = {"cell_type": "markdown", "source": ["Größe\n", "The base accuracy is 0.40."]}
    (tmp_path / "report.ipynb").write_text(json.dumps({"cells": [cell]}))
    page = page_of(tmp_path)
    assert sorted(marks(page)) == ["0.40", "85.0%"]
    assert "</button> &lt;b&gt;." in page
    assert "Größe\nThe base accuracy is <button" in page


@pytest.mark.parametrize("numbers", [[0.0], [-0.3, -0.1], [3, 1234.5], [1e-7, -1e-7], [-1e12, 7], [float("nan"), 2]])
def test_an_axis_holds_zero_and_every_number(numbers):
    for axis in (Axis.around(numbers), Axis.of_differences(numbers)):
        assert 0 in axis.ticks and len(axis.ticks) <= 8
        assert not any(number < axis.low or number > axis.high for number in numbers)


def test_the_module_map_shows_the_layers_that_an_adapter_missed():
    modules = ("model.layers.0.mlp.up_proj", "model.layers.2.mlp.up_proj", "model.layers.1.attn.q_proj", "lm_head")
    weights = Weights(None, "receipt", modules=modules)
    (found,) = module_maps([Provenance(name, Path(), weights, weights, "verified", "") for name in "ab"])
    assert (found.conditions, found.outside) == (["a", "b"], ["lm_head"])
    assert found.stacks == {"layers": (range(3), {"attn.q_proj": {1}, "mlp.up_proj": {0, 2}})}


def test_a_write_up_without_comparisons_gets_each_condition_against_the_base(tmp_path):
    (study,) = audit.check(write_study(tmp_path), exhibits=True).experiments
    shown = [(found.treatment, found.scores, found.location) for found in study.exhibits.contrasts]
    assert shown == [("few_shot", "24/60 → 33/60", None), ("tuned", "24/60 → 51/60", None)]


def test_an_adapter_that_is_absent_is_shown_as_unchecked(tmp_path):
    write_run(write_study(tmp_path), "tuned", 51, model_id="org/model", adapter="adapters/tuned")
    table = page_of(tmp_path).partition('<table class="provenance">')[2].partition("</table>")[0]
    assert all(fact in table for fact in ("org/model", "adapters/tuned", 'class="unchecked"'))
