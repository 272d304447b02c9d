"""Salted hashes of IDs: enough to recognise a person, without naming anyone."""

from collections.abc import Iterable, Sequence

import polars as pl

HASHES = {"salt": pl.String, "hash": pl.String}


def hash_people(people: pl.DataFrame) -> pl.DataFrame:
    """`people` with `salt` and `hash` in place of `IID`, in an order that says nothing.

    The salt is a digest of the whole list, so a rerun gives the same table and no two lists share hashes.
    """
    ids = people["IID"].to_list()
    [salt] = _digests(["\n".join(sorted(ids))], 8)
    return people.select(pl.lit(salt).alias("salt"), _hashes(ids, salt), pl.exclude("IID")).sort("hash")


def recognise(hashed: pl.DataFrame, ids: Sequence[str]) -> pl.DataFrame:
    """`IID`, then the other columns of `hashed`, for those of `ids` who are in it, in their order."""
    people = pl.DataFrame({"IID": pl.Series(ids, dtype=pl.String)}).with_row_index()
    asked = [
        people.with_columns(_hashes(ids, salt), salt=pl.lit(salt))
        for salt in hashed["salt"].drop_nulls().unique(maintain_order=True)
    ]
    found = pl.concat(asked or [people.clear().with_columns(hashed.select(*HASHES))])
    found = found.join(hashed, on=list(HASHES), maintain_order="left").unique("index", keep="first")
    return found.sort("index").drop("index", *HASHES)


def _hashes(ids: Sequence[str], salt: str) -> pl.Series:
    return pl.Series("hash", _digests((f"{salt}\n{each}" for each in ids), 10), pl.String)


def _digests(texts: Iterable[str], size: int) -> list[str]:
    from hashlib import blake2b  # which loads OpenSSL

    return [blake2b(text.encode(), digest_size=size).hexdigest() for text in texts]
