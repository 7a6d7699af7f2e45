"""A run: the rows of one condition, with the settings that they were made under."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from audit.errors import AuditError
from audit.evidence import names
from audit.evidence.column import Indexes
from audit.evidence.location import shown
from audit.evidence.quantity import Measure, parse_measure, parse_where
from audit.evidence.roles import Roles
from audit.evidence.stored import ResultFile, Rows, Setting, Settings, find_setting
from audit.evidence.table import ItemTable, Where

_GENERIC_WORDS = names.vocabulary(
    "result results eval evals output outputs predictions rows row records details metrics scores samples summary "
    "generations per item items"
)

_SETTING_NAMES = names.CONDITIONS.union(*names.SETTINGS.values())


@dataclass(frozen=True, eq=False)
class Run:
    condition: str
    source: Rows
    where: Where = ()
    arm: str | None = None
    """In a table with an outcome field for each arm, the part of the fields' names that means this one."""

    @property
    def table(self) -> ItemTable:
        return self.source.table

    @property
    def roles(self) -> Roles:
        return self.source.roles

    @property
    def path(self) -> Path:
        return self.table.location.path

    @cached_property
    def rows(self) -> Indexes:
        return self.table.rows(self.where)

    @cached_property
    def settings(self) -> Settings:
        """The file's settings, and the settings that are stored in every row."""
        constant = {}
        for name, column in self.table.columns.items():
            if (
                names.leaf(name) in _SETTING_NAMES
                and column.owners is None
                and column.kind != "nested"
                and len(self.rows)
            ):
                codes = column.codes[self.rows]
                if (codes == codes[0]).all():
                    constant[name] = Setting(column.values[self.rows[0]], self.table.locate(self.rows[0], name))
        return {**self.source.settings, **constant}

    def setting(self, *wanted: str) -> Setting | None:
        """A setting by name or synonym (`names.SETTINGS`). None is unknown: neither equal nor different."""
        return find_setting(self.settings, *wanted)

    @property
    def outcomes(self) -> tuple[str, ...]:
        return _fields_of_arm(self.source, self.arm) if self.arm else self.roles.outcomes

    def measure(self, text: str) -> Measure:
        """Read a metric's text form. For an arm of a wide table, `exact` means that arm's `..._exact` field."""
        if self.arm and not self.table.find(text):
            for field in self.outcomes:
                rest = f"_{names.plain(field)}_".replace(f"_{names.plain(self.arm)}_", "_").strip("_")
                if rest and rest == names.plain(text):
                    return Measure(field)
        return parse_measure(text, self.table)


@lru_cache(maxsize=1 << 8)
def file_stem(path: Path) -> str:
    return Path(path.stem if path.suffix.lower() == ".gz" else path.name).stem


def runs_in(file: ResultFile) -> list[Run]:
    """One run for each condition of each table of items."""
    stem = file_stem(file.path)
    name = file.path.parent.name if _GENERIC_WORDS.issuperset(names.split_words(stem)) else stem
    runs = []
    several = sum(bool(rows.roles.outcomes) for rows in file.item_tables) > 1
    for rows in file.item_tables:
        own = [level for _, level in rows.labels] or [rows.table.name] * several
        for levels in rows.table.grouped(rows.roles.conditions).levels:
            where = tuple(zip(rows.roles.conditions, levels, strict=True))
            prefix = own if rows.labels or not where else []
            runs.append(Run("/".join([*prefix, *levels]) or name, rows, where))
    return runs


def select_run(file: ResultFile, condition: str | None = None) -> Run:
    """The run that `FILE` or `FILE::CONDITION` names: by its name, by `FIELD=LEVEL,...`, or as a wide table's arm."""
    runs = runs_in(file)
    runs = [run for run in runs if run.outcomes] or runs
    if not runs:
        raise AuditError(f"{shown(file.path)} holds no per-item rows" + "".join(f"; {why}" for why in file.unchecked))
    main = max((run.source for run in runs), key=lambda rows: (rows.roles.unique, rows.table.size))
    if condition is None:
        found = runs if any(run.where or run.source.labels for run in runs) else _main_table(runs)
    else:
        found = _runs_called(runs, condition)
    if len(found) == 1:
        return found[0]
    if condition and "=" in condition:
        return Run(condition, main, parse_where(condition.split(","), main.table))
    if condition and not found and len(runs) == 1 and _fields_of_arm(main, condition):
        return replace(runs[0], condition=condition, arm=condition)
    offered = ", ".join([run.condition for run in found or runs][:20] + ["..."] * (len(found or runs) > 20))
    problem = f"has no condition `{condition}`" if condition and not found else "holds several conditions"
    raise AuditError(f"{shown(file.path)} {problem}; write FILE::CONDITION with one of: {offered}")


def _main_table(runs: list[Run]) -> list[Run]:
    """Beside the table with a row for each item, a file may log steps or actions."""
    return [run for run in runs if run.roles.unique] or runs


def _runs_called(runs: list[Run], condition: str) -> list[Run]:
    return (
        [run for run in runs if run.condition == condition]
        or [run for run in runs if names.plain(run.condition) == names.plain(condition)]
        or [run for run in runs if f"/{condition}/" in f"/{run.condition}/"]
    )


def _fields_of_arm(rows: Rows, arm: str) -> tuple[str, ...]:
    if (column := rows.table.find(arm)) and column.numeric:
        return (column.name,)
    numeric = [name for name, column in rows.table.columns.items() if column.numeric]
    found = [name for name in numeric if f"_{names.plain(arm)}_" in f"_{names.plain(name)}_"]
    return tuple([name for name in found if name in rows.roles.outcomes] or found)
