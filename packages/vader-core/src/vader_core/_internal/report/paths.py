"""Paths as a page that is passed on may show them: with nothing of the machine that they are from."""

import re
from collections import Counter
from collections.abc import Iterable

_ROOT = r"(?:~?/|[A-Za-z]:[\\/]|\\\\)"
_SEPARATOR = r"[\\/]+"
# A folder's name may hold single spaces, if the path goes on after it.
_IN_TEXT = re.compile(
    rf"(?<![^\s'\"`“(=]){_ROOT}(?:[^\s\\/'\"`]+(?: [^\s\\/'\"`]+)??{_SEPARATOR})*(?=[^\s\\/])"
)


def short_paths(names: Iterable[str]) -> dict[str, str]:
    """Each absolute path among `names`, with its last part or as many more as tell it from the others."""
    parts = {name: [*filter(None, re.split(_SEPARATOR, name))] for name in names}

    def tail(name: str, count: int) -> str:
        return "/".join(parts[name][-count:])

    short: dict[str, str] = {}
    for count in range(1, max(map(len, parts.values()), default=0) + 1):
        tails = Counter(tail(name, count) for name in parts)
        for name in parts.keys() - short.keys():
            if re.match(_ROOT, name) and (tails[tail(name, count)] == 1 or count == len(parts[name])):
                short[name] = tail(name, count)
    return short


def without_paths(text: str, known: Iterable[str] = ()) -> str:
    """A message with only the last part of each absolute path. Those that are `known` may hold anything."""
    for path, short in sorted(short_paths(known).items(), key=lambda item: -len(item[0])):
        text = text.replace(path, short)
    return _IN_TEXT.sub("", text)
