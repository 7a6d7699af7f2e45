from dataclasses import replace
from pathlib import Path

import pytest

from audit import LinkBasis, LinkEvidence, Location, Statement, decide_severity
from audit.evidence.statement import Printed

CORROBORATED = LinkEvidence(is_probable=True, labels_accounted_for=True, neighbors_agree=True)
DOWNGRADES = [
    {"labels_accounted_for": False},
    {"neighbors_agree": False},
    {"has_alternative": True},
    {"is_last_digit_error": True},
    {"is_in_dated_log": True},
]


def test_corroborated_mismatch_is_error():
    assert decide_severity(CORROBORATED) == "error"


@pytest.mark.parametrize("downgrade", DOWNGRADES, ids=str)
def test_each_missing_condition_downgrades_inferred_link_to_warning(downgrade):
    assert decide_severity(replace(CORROBORATED, **downgrade)) == "warning"


@pytest.mark.parametrize("basis", [basis for basis in LinkBasis if basis is not LinkBasis.INFERRED])
@pytest.mark.parametrize("downgrade", DOWNGRADES, ids=str)
def test_established_link_is_never_downgraded(basis, downgrade):
    assert decide_severity(LinkEvidence(basis=basis, **downgrade)) == "error"


def test_improbable_mismatch_is_not_reported():
    assert decide_severity(replace(CORROBORATED, is_probable=False)) is None


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        (CORROBORATED, ("contradicted", "error")),
        (LinkEvidence(is_probable=True), ("unchecked", "warning")),
        (LinkEvidence(), ("unchecked", None)),
    ],
)
def test_mismatch_verdict_follows_severity(link, expected):
    mismatch = Statement(Printed(Location(Path("README.md")), "0.71", 0.71, 2)).as_mismatch("0.75", link)
    assert (mismatch.verdict, mismatch.severity) == expected
