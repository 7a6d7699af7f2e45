"""Extracts all claims of a document."""

from itertools import groupby

from audit.reports.claims import Claim
from audit.reports.document import Document
from audit.reports.sentence_claims import extract_sentence_claims
from audit.reports.table_claims import extract_table_claims

Line = list[Claim]
"""The claims of one sentence or one table row."""


def extract_lines(document: Document) -> list[Line]:
    """Return the sentences and table rows that hold claims, in document order."""
    lines = [line for passage in document.passages for line in extract_sentence_claims(document, passage)]
    for table in document.tables:
        claims = extract_table_claims(document, table)
        lines += [list(row) for _, row in groupby(claims, key=lambda claim: claim.cell and claim.cell.row)]
    return sorted(lines, key=lambda line: line[0].mention.span)
