"""Paths as result files record them, which may be those of another machine."""

import re


def path_steps(recorded: str) -> tuple[str, ...]:
    return tuple(step for step in re.split(r"[\\/]", recorded) if step not in ("", "."))


def named_steps(recorded: str) -> list[str]:
    """The steps that name a file or folder, so without `..`."""
    return [step for step in path_steps(recorded) if step != ".."]


def ends_alike(one: str, other: str) -> bool:
    """Whether one path is the ending of the other, as a relative path is of the absolute one."""
    ours, theirs = named_steps(one), named_steps(other)
    shared = min(len(ours), len(theirs))
    return shared > 0 and ours[-shared:] == theirs[-shared:]


def may_be_same(one: str, other: str) -> bool:
    """Whether two paths or names mean one thing, or may do so as seen from two machines."""
    ours, theirs = named_steps(one), named_steps(other)
    if not (ours and theirs) or ends_alike(one, other):
        return True
    elsewhere = ours[0] != theirs[0] and all(re.match(r"[\\/~]|\.\.|\w:", path) for path in (one, other))
    return elsewhere and ours[-2:] == theirs[-2:]
