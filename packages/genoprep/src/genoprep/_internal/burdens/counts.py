"""Some people's rows of the table of burdens."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ..base.tables.text import tsv_bytes

UNKNOWN = np.iinfo(np.uint16).max


class Counts(NamedTuple):
    ids: pl.Series
    names: pl.Series
    copies: np.ndarray  # sets × people

    def frame(self) -> pl.DataFrame:
        table = pl.DataFrame(dict(zip(self.names, self.copies.astype(np.int32), strict=True)))
        return table.select(pl.when(pl.all() != UNKNOWN).then(pl.all())).insert_column(0, self.ids)

    def header(self) -> pl.DataFrame:
        return pl.DataFrame(schema=dict.fromkeys([self.ids.name, *self.names], pl.Int32))

    def lines(self) -> bytes:
        """As `frame` would be written. Its cost for each column would outweigh that of a few people."""
        most = int(self.copies.max(initial=0, where=self.copies != UNKNOWN))
        cells = np.array([*(b"\t%d" % count for count in range(most + 1)), b"\tNA"])
        rows = cells.astype("S4" if most < 1000 else "S8").take(self.copies.T.copy(), mode="clip")
        ids = tsv_bytes(self.ids.to_frame(), header=False).split(b"\n")[:-1]
        return b"".join(
            name + row.tobytes().translate(None, b"\0") + b"\n" for name, row in zip(ids, rows, strict=True)
        )
