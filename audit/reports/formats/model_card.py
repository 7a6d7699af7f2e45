"""The `model-index` in a model card's front matter, as a table of data set, metric and value."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from audit.errors import UnreadableError
from audit.evidence.location import Location
from audit.reports.document import Span, Table


def model_index_tables(path: Path, text: str, front_matter: Span) -> Iterator[Table]:
    start = text.index("\n", front_matter.start) + 1
    body = text[start : text.rindex("\n", start, front_matter.end - 1)]
    try:
        root = yaml.compose(body, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = Location(path, mark.line + 2 if mark else 1)
        raise UnreadableError(
            place, f"its front matter is not valid YAML: {getattr(error, 'problem', error)}"
        ) from error

    def span(node: yaml.Node | None) -> Span:
        if not isinstance(node, yaml.ScalarNode):
            return Span(0, 0)
        quotes = node.style in ("'", '"')
        return Span(start + node.start_mark.index + quotes, start + node.end_mark.index - quotes)

    for model in _items(_member(root, "model-index")):
        rows = [[Span(0, 0)] * 6]
        for result in _items(_member(model, "results")):
            data = [span(_member(_member(result, "dataset"), key)) for key in ("name", "config", "split")]
            for metric in _items(_member(result, "metrics")):
                rows.append([*data, *(span(_member(metric, key)) for key in ("type", "name", "value"))])
        if len(rows) > 1:
            yield Table(rows, caption=text[slice(*span(_member(model, "name")))])


def _member(node: yaml.Node | None, key: str) -> yaml.Node | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((value for name, value in pairs if name.value == key), None)


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    """An alias repeats a node, and its numbers stand in the file only once."""
    return list(dict.fromkeys(node.value)) if isinstance(node, yaml.SequenceNode) else []
