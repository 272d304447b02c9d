"""A file that holds several sets of effects."""

from collections.abc import Iterable

from ..base.errors import InputError


class SeveralSetsError(InputError):
    """The user is to choose one, as `--column FIELD=NAME`, unless the caller can take each of `names`."""

    def __init__(self, path: object, problem: str, field: str, names: Iterable[str]) -> None:
        super().__init__(path, problem)
        self.field, self.names = field, list(names)
