"""One self-contained page for `audit check`. Audited text is escaped, and the page may load nothing."""

import base64
import hashlib
from collections import Counter
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from audit.engine.check import CheckResult
from audit.render.html.escaping import visible
from audit.render.html.page import Section, excerpt
from audit.render.html.provenance import module_maps, provenance_rows
from audit.spelling import counted, figure, span


def render(result: CheckResult) -> str:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else visible(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"counted": counted, "excerpt": excerpt, "figure": figure, "span": span}
    environment.filters |= {"digest": _digest, "module_maps": module_maps, "provenance_rows": provenance_rows}
    return environment.get_template("page.html").render(
        result=result,
        sections=[Section(f"e{number}", experiment) for number, experiment in enumerate(result.experiments, 1)],
        verdicts=Counter(claim.verdict for claim in result.claims),
        severities=Counter(finding.severity for finding in result.findings),
        style=_asset("page.css"),
        script=_asset("page.js"),
    )


def _asset(name: str) -> Markup:
    return Markup((files(__name__) / "templates" / name).read_text("utf-8"))


def _digest(asset: str) -> str:
    """What lets the page's own style and script through its content security policy, and nothing else."""
    return "sha256-" + base64.b64encode(hashlib.sha256(asset.encode()).digest()).decode()
