"""How a feature is declared, and the calls that many of them spell alike."""

from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote

from clients import Calls
from stage import Stage

Prepare = Callable[[Stage, int], Calls]


class Feature(NamedTuple):
    name: str
    usual: int
    counts: str
    prepare: Prepare


FEATURES: list[Feature] = []


def feature(name: str, usual: int = 0, counts: str = "") -> Callable[[Prepare], None]:
    return lambda prepare: FEATURES.append(Feature(name, usual, counts, prepare))


def listing(kind: str, entity: str, expect: str, *, paged: bool = False, mcp: bool = True) -> Calls:
    """A listing that has the same name everywhere."""
    method = kind.replace("-", "_")
    return Calls(
        expect,
        binary=f"{kind} {entity}" + " --limit 50" * paged,
        http=f"GET entities/{entity}/{kind}",
        mcp=(f"list_{method}", {"entity": entity}) if mcp else None,
        python=lambda handle: getattr(handle, method)(entity),
        typescript=f"handle.{kind.replace('-u', 'U')}('{entity}')",
    )


def verb(name: str, subject: str, expect: str, *, of: str = "entities", method: str = "POST") -> Calls:
    """A call that takes only an id, and has the same name everywhere."""
    return Calls(
        expect,
        binary=f"{name} {subject}",
        http=f"{method} {of}/{quote(subject, safe='')}/{name}",
        python=lambda handle: getattr(handle, name)(subject),
        typescript=f"handle.{name}('{subject}')",
    )
