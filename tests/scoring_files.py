"""Scoring files as the PGS Catalog writes them."""

import numpy as np
import polars as pl


def catalog_table(sample, weights, **columns):
    """A weight for each ALT allele of a `Sample`."""
    chrom, pos, _, ref, alt = zip(*sample.records, strict=True)
    table = {"chr_name": chrom, "chr_position": pos, "effect_allele": alt, "other_allele": ref}
    return pl.DataFrame(table | {"effect_weight": np.broadcast_to(weights, len(pos))} | columns, strict=False)


def write_catalog(path, table, notes=""):
    path.write_text(notes + table.write_csv(separator="\t"))
    return path
