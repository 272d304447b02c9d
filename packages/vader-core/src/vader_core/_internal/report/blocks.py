"""What a section of the report is made of."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl
from matplotlib.figure import Figure

from .formatting import NOTHING, Column, by_type

Columns = dict[str, Column | str]


class FigureBlock(NamedTuple):
    name: str  # of its files
    title: str
    caption: str
    figure: Figure | Path  # or a PNG that another command drew


class TableBlock(NamedTuple):
    title: str
    caption: str
    headings: list[str]
    classes: list[str]
    rows: list[list[str]]


class CheckRow(NamedTuple):
    outcome: str
    title: str
    findings: list[str]


@dataclass
class Section:
    title: str
    summary: str = ""  # in a sentence, which also stands at the top of the page
    blocks: list[FigureBlock | TableBlock | str] = field(default_factory=list)  # text is a warning
    facts: dict[str, str] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)  # computed here, and saved with the figures
    meanings: dict[str, str] = field(default_factory=dict)  # what its numbers mean, by their names
    checks: list[CheckRow] = field(default_factory=list)
    opens: bool = False  # whether it comes before the summary of the others
    trait: str = ""  # in a report of several

    def warn(self, text: str) -> None:
        self.blocks.append(text)

    def add_figure(self, name: str, title: str, caption: str, figure: Figure | Path) -> None:
        self.blocks.append(FigureBlock(name, title, caption, figure))

    def add_table(
        self, title: str, caption: str, table: pl.DataFrame, columns: Mapping[str, Column | str]
    ) -> None:
        """`columns` by their headings, without those that `table` lacks or leaves empty.

        One that is only named is written as its type suggests.
        """
        every = {key: by_type(c, table) if isinstance(c, str) else c for key, c in columns.items()}
        shown = {key: c for key, c in every.items() if c.name in table and table[c.name].count()}
        rows = [
            [NOTHING if r[c.name] is None else c.write(r) for c in shown.values()] for r in table.to_dicts()
        ]
        self.blocks.append(TableBlock(title, caption, list(shown), [c.css for c in shown.values()], rows))
