"""What each number was linked to before a change, in a form that can be resolved in another version of the files."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from audit.changes.addresses import Address, AddressResolver, Resolved
from audit.changes.agreement import agrees_with_values, convert_count_to_rate, infer_scale
from audit.changes.mentions import Mention, ReportLayout
from audit.evidence.location import Location
from audit.evidence.statement import Source, Statement, Verdict


@dataclass(frozen=True, slots=True)
class Anchor:
    verdict: Verdict
    is_bound: bool = False
    files: tuple[str, ...] = ()
    """The file of its source and of its baseline, by their names after the change."""
    addresses: tuple[Address, ...] = ()
    """The source and the baseline of a verified number. Empty if its value cannot be reproduced from them."""
    scale: float = 1.0
    """The factor from the stored unit to the printed one."""


@dataclass(frozen=True)
class AnchoredReport:
    layout: ReportLayout
    anchors: Mapping[Mention, Anchor]
    """One for each number that is a claim."""


def list_sources(claim: Statement) -> list[Source]:
    return [source for source in (claim.source, claim.baseline) if source]


def build_anchored_report(
    layout: ReportLayout,
    claims: Mapping[Location, Statement],
    bound_locations: Collection[Location],
    resolver: AddressResolver,
    renames: Mapping[str, str],
) -> AnchoredReport:
    """Return `layout` with the link of each of its `claims`. `renames` maps file names to those after the change."""
    anchors = {}
    for mention in layout.iter_mentions():
        own_claims = [claims[printed.location] for printed in mention.literals if printed.location in claims]
        if own_claims:
            anchor = _build_anchor(mention, own_claims, resolver, renames)
            anchors[mention] = replace(anchor, is_bound=mention.first.location in bound_locations)
    return AnchoredReport(layout, anchors)


def _build_anchor(
    mention: Mention, claims: Sequence[Statement], resolver: AddressResolver, renames: Mapping[str, str]
) -> Anchor:
    """`claims` holds the statements on the spellings of `mention`."""
    claim = min(claims, key=lambda claim: (not claim.severity, claim.verdict != "verified", bool(claim.printed.total)))
    sources = list_sources(claim)
    names = (resolver.get_name(source.location.path) for source in sources)
    anchor = Anchor(claim.verdict, files=tuple(renames.get(name, name) for name in names))
    if claim.verdict != "verified" or not sources:
        return anchor
    resolved: list[Resolved] = []
    for address in map(resolver.get_address, sources):
        if not (address and (found := resolver.try_resolve(address))):
            return anchor
        resolved.append(found)
    values = convert_count_to_rate([found.value for found in resolved], mention.literals)
    scale = infer_scale(claim.printed, values)
    # A number can be held only to a source that this package finds it to agree with, in every spelling.
    if scale is None or not all(agrees_with_values(printed, values, scale) for printed in mention.literals):
        return anchor
    return replace(anchor, addresses=tuple(_rename_address(found.address, renames) for found in resolved), scale=scale)


def _rename_address(address: Address, renames: Mapping[str, str]) -> Address:
    return replace(address, file=renames.get(address.file, address.file))
