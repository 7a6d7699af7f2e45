"""A small prefix language over JSON values, in which models write programs that are then scored on cases."""

from audit.scoring.dsl.limits import DslError
from audit.scoring.dsl.program import OPERATORS, Program, parse, parses, passes, rerank
from audit.scoring.dsl.syntax import extract_program

__all__ = ["OPERATORS", "DslError", "Program", "extract_program", "parse", "parses", "passes", "rerank"]
