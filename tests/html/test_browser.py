"""The report as a reader meets it, in headless Chromium."""

import pytest
from notes.studies import WRONG, write_run, write_study

import audit
from audit.stats.intervals import wilson

PROSE = "Tuning lifts accuracy from 24/60 for base to 51/60 for tuned. A pilot elsewhere gave 0.4321."
HOSTILE = '</pre></aside><script>document.title="ran"</script><img src=x onerror=alert(1)>\x1b[31m\n::error::x\u202e'

# The contrast ratio of WCAG 2, for the worst piece of text on the page.
LEAST_CONTRAST = """() => {
  const parts = colour => colour.match(/[\\d.]+/g).map(Number);
  const light = colour => parts(colour).slice(0, 3).map(c => c / 255)
    .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  const ground = node => {
    const colour = getComputedStyle(node).backgroundColor;
    return parts(colour)[3] === 0 ? ground(node.parentElement) : colour;
  };
  const worded = node => [...node.childNodes].some(child => child.nodeType === 3 && child.data.trim());
  return Math.min(...[...document.body.querySelectorAll(":not(script)")].filter(worded).map(node => {
    const ratio = light(getComputedStyle(node).color) / light(ground(node));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path / "study", WRONG, PROSE)


def test_every_number_is_marked_and_opens_its_evidence_without_scripts(report, study):
    page = report(study, java_script_enabled=False)
    marks = page.locator(".write-up button").all()
    shown = [(mark.inner_text(), mark.get_attribute("class")) for mark in marks]
    assert shown == [(claim.text, claim.verdict) for claim in audit.check(study).claims]
    assert {verdict for _, verdict in shown} == {"verified", "contradicted", "unchecked"}

    assert page.locator(":popover-open").count() == 0
    page.get_by_role("button", name="90.0%").click()
    card = page.locator(":popover-open").inner_text()
    for fact in ("should be 85.0%", "runs/tuned.json", "0.85 (51/60)", "unsure tuned 51", "claim-mismatch"):
        assert fact in card


def test_the_keyboard_reaches_a_number_its_evidence_and_its_finding(report, study):
    page = report(study)
    page.locator(".finding a").first.press("Enter")
    assert page.locator(":focus").inner_text() == "90.0%"
    page.keyboard.press("Enter")
    assert page.locator(":popover-open").count() == 1
    page.keyboard.press("Escape")
    assert page.locator(":popover-open").count() == 0
    for key in ("Enter", "Tab", "Tab", "Enter"):  # its card again, past Close, and the link to its finding
        page.keyboard.press(key)
    assert "stated 90.0%" in page.locator(".finding:focus").inner_text()


@pytest.mark.parametrize(("scheme", "ground"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(18, 22, 27)")])
def test_all_text_has_contrast_and_no_verdict_needs_colour(report, study, scheme, ground):
    page = report(study, color_scheme=scheme, viewport={"width": 380, "height": 800})
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == ground
    assert page.evaluate(LEAST_CONTRAST) >= 4.5
    signs = page.locator(".write-up button").evaluate_all("all => all.map(b => getComputedStyle(b, '::after').content)")
    assert set(signs) == {'"✓"', '"✗"', '"?"'}
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def drawn_at(row):
    """The ends of a row's interval and its point, read off the drawing against the axis above it."""
    ticks = row.locator("xpath=ancestor::table").locator("thead text").all()
    (first, left), (last, right) = (
        (float(tick.text_content()), (box := tick.bounding_box())["x"] + box["width"] / 2)
        for tick in (ticks[0], ticks[-1])
    )
    line, point = (row.locator(part).evaluate("e => e.getBoundingClientRect()") for part in (".interval", "circle"))
    pixels = line["left"], (point["left"] + point["right"]) / 2, line["right"]
    return [first + (pixel - left) / (right - left) * (last - first) for pixel in pixels]


def test_the_plots_draw_what_the_rows_give(report, study):
    page = report(study)
    low, high = wilson(51, 60)
    assert drawn_at(page.locator("#e1-conditions tr", has_text="tuned")) == pytest.approx([low, 0.85, high], abs=0.01)
    assert (
        page.locator("#e1-groups tr", has_text="tuned").locator("td").all_inner_texts() == ["9/10"] * 3 + ["8/10"] * 3
    )
    shades = [page.locator("#e1-groups tr", has_text=name).locator("td").first for name in ("base", "tuned")]
    assert [cell.get_attribute("class") for cell in shades] == ["shade2", "shade5"]

    row = page.locator("#e1-differences tr", has_text="base → tuned")
    assert "27 wins, 0 losses" in row.inner_text()
    low, high = audit.compare(study / "runs/base.json", study / "runs/tuned.json").paired.interval
    assert drawn_at(row) == pytest.approx([low, 27 / 60, high], abs=0.01)


def test_a_tree_has_an_index_that_sorts_and_leads_to_each_experiment(report, tmp_path):
    for name in ("study_10", "study_2"):
        write_study(tmp_path / name)
    write_study(tmp_path / "study_3", WRONG)
    page = report(tmp_path)
    names = page.locator("#index tbody th")
    page.get_by_role("button", name="Errors").press("Enter")
    assert names.all_inner_texts()[0] == "study_3"
    page.get_by_role("button", name="Errors").press("Enter")
    assert names.all_inner_texts()[-1] == "study_3"
    page.get_by_role("button", name="Experiment").click()
    assert names.all_inner_texts() == ["study_2", "study_3", "study_10"]

    assert not page.locator(".finding").is_visible()
    page.get_by_role("link", name="study_3").click()
    assert page.locator(".finding").is_visible()
    ids = page.locator("[id]").evaluate_all("all => all.map(e => '#' + e.id)")
    assert len(ids) == len(set(ids))
    assert set(page.locator("a").evaluate_all("all => all.map(a => a.hash)")) <= set(ids)


def test_markup_in_responses_names_and_write_ups_stays_text(report, tmp_path):
    prose = "<script>alert(1)</script>\n\nSee <b onclick=x>it</b>, [a link](javascript:alert(1)), ![a plot](plot.png)."
    study = write_study(tmp_path / "<i>study", WRONG, prose)
    write_run(study, "tuned", 51, wrong_answer=HOSTILE)
    write_run(study, '"><img src=x onerror=alert(2)>', 30, summary=0.9, adapter="models/<svg onload=alert(3)>")
    page = report(study)
    assert page.title() == "Audit of <i>study"
    assert page.locator("img, b, i, [onerror], [onclick], [onload], a:not([href^='#'])").count() == 0
    assert page.locator("script").count() == 1
    page.get_by_role("button", name="90.0%").click()
    text = page.locator("body").inner_text()
    spelled = HOSTILE.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")
    for audited in (spelled, '"><img src=x onerror=alert(2)>', "<svg onload=alert(3)>", "<script>alert(1)</script>"):
        assert audited in text
