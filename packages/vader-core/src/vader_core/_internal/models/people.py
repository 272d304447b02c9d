"""A run's `people.tsv`: whom the model has seen, and who is tied to them. It names nobody."""

from hashlib import blake2b
from itertools import chain

import numpy as np
import polars as pl

from ..base.burdens import IS_BURDEN
from ..base.kinship.calls import pack_informative, spread
from ..base.kinship.measure import Measure
from ..base.people.hashes import HASHES, hash_people, recognise
from ..base.stored import MISSING, SCALE, release
from ..base.threads import default_threads, ordered_map
from ..data.dataset import Dataset, select_variants
from ..data.split import Split

KNOWN = {"split": pl.String, "kin": pl.String}
PEOPLE = HASHES | KNOWN | {"digest": pl.String}

_MOST_VARIANTS = 512
_LEAST_BITS = 64  # of chance against two people's match: then nobody can guess the calls behind a digest
_LEAST_CALLED = 0.9
_SAMPLE = 300
_BLOCK = 512  # people


def record_people(data: Dataset, variants: pl.DataFrame, split: Split) -> pl.DataFrame:
    """`variants` are the run's, with their `sd`. A fit without phenotypes has seen nobody."""
    if not len(split.validation):
        return pl.DataFrame(schema=PEOPLE)
    parts = np.full(len(data.ids), "", object)
    training, validation = split.seen or (split.train.rows, split.validation.rows)
    parts[training], parts[validation] = "train", "validation"
    labels = split.ties.labels if split.ties else np.full(len(parts), "")
    people = pl.DataFrame({"IID": data.ids, "split": parts.tolist(), "kin": labels.tolist()}).with_row_index(
        "row"
    )
    people = hash_people(people.filter((parts != "") | (labels != "")))
    digests = pl.Series([None] * len(parts), dtype=pl.String)
    if _are_distinctive(marked := _marked(data, variants), np.flatnonzero(parts == "train")):
        digests = _digests(marked, people["salt"][0])
    seen = pl.when(pl.col("split") != "").then(digests.gather(people["row"]))
    return people.select(*HASHES, pl.col(*KNOWN).replace("", None), digest=seen)


def recognise_ids(people: pl.DataFrame, ids: list[str]) -> pl.DataFrame:
    """`IID`, `split` and `kin` for each of `ids`."""
    known = recognise(people.drop("digest"), ids)
    return pl.DataFrame({"IID": ids}, {"IID": pl.String}).join(known, "IID", "left", maintain_order="left")


def recognise_people(people: pl.DataFrame, data: Dataset, variants: pl.DataFrame) -> pl.DataFrame:
    """As `recognise_ids`. Whoever has the very calls of someone seen, under another ID, is a copy too."""
    known, seen = recognise_ids(people, data.ids), people["digest"].drop_nulls()
    if seen.is_empty():
        return known
    same = _digests(_marked(data, variants), people["salt"][0]).is_in(seen.implode())
    return known.with_columns(
        kin=pl.when(same & known["split"].is_null()).then(pl.lit("copy")).otherwise("kin")
    )


def could_match(data: Dataset, variants: pl.DataFrame) -> bool:
    """Whether `data` has every variant of the digests, without which no copy would match one."""
    sample = _marked(data, variants).dosages[:_SAMPLE]
    return bool((sample != MISSING).any(axis=0).all())


def _marked(data: Dataset, variants: pl.DataFrame) -> Dataset:
    """With the variants that go into a digest."""
    varying = variants.filter(pl.col("sd") > 0)
    varying = varying.filter(~IS_BURDEN | IS_BURDEN.all())
    return select_variants(data, varying.gather_every(max(1, -(-len(varying) // _MOST_VARIANTS))))


def _are_distinctive(marked: Dataset, rows: np.ndarray) -> bool:
    measure = Measure(pack_informative(marked.dosages[rows[spread(len(rows), _SAMPLE)]]), is_king=True)
    return bool(measure.log_chance[0] < -_LEAST_BITS * np.log(2))


def _digests(marked: Dataset, salt: str) -> pl.Series:
    """Of each person's dosages, rounded to calls. Null for one who lacks many."""

    def of_people(start: int) -> list[str | None]:
        stored = marked.dosages[start : start + _BLOCK]
        release(marked.dosages.array)  # type: ignore[attr-defined]
        calls = np.add(stored > SCALE // 2, stored > 3 * SCALE // 2, dtype=np.uint8, order="C")
        calls += stored == MISSING
        return [
            blake2b(own.data, key=salt.encode(), digest_size=10).hexdigest() if enough else None
            for own, enough in zip(calls, (calls < 3).mean(axis=1) >= _LEAST_CALLED, strict=True)
        ]

    parts = ordered_map(of_people, range(0, len(marked.ids), _BLOCK), default_threads())
    return pl.Series(list(chain.from_iterable(parts)), dtype=pl.String)
