"""Results as text for people and programs. A renderer makes no judgement."""

from importlib import import_module

from audit.engine.result import Result


def render(result: Result, output_format: str = "text") -> str:
    """What the command prints for `result` with `--format output_format`."""
    text: str = import_module(f"audit.render.{output_format}").render(result)
    return text
