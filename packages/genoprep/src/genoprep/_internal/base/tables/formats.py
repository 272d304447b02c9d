"""How a table is laid out, by its first lines: separator, titles, header and row names."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from ..errors import InputError
from ..records import record
from ..sources import TableSource
from .inputs import LONGEST_LINE
from .text import MISSING_TEXT, NUMBER, plain_name

HAS_CELL = r'[^\s;,|"]'  # or else the line is an empty row
_SEPARATORS = ["\t", ";", ",", "|", None]  # None stands for runs of spaces and tabs
_HASH_BUT_NO_ERROR_CELL = r'"?#(?!N/?A|VALUE!|DIV/0!|REF!|NAME\?|NUM!|NULL!)|sep='
_SOME_ROWS = 20
_OUTER_CELLS = 500  # at each end of a line, among which names are looked for

# Under the wrong separator, a wide table's whole line is one cell.
csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


@record()
class Vocabulary:
    """What a reader knows of its tables beforehand.

    `count` says how many of a line's cells are known names of columns. A person's ID can be anything, but in
    a table `of_variants` no ID is a bare number or starts with #, and every row is one line and has a digit.
    """

    count: Callable[[list[str]], int]
    of_variants: bool = False

    @classmethod
    def of(cls, *names: str) -> "Vocabulary":
        known = set(map(plain_name, names))
        return cls(lambda cells: len(known.intersection(map(plain_name, cells))))

    def is_comment(self, line: str) -> bool:
        return bool(re.match(_HASH_BUT_NO_ERROR_CELL if self.of_variants else r'##|"?# |sep=', line))


NO_NAMES = Vocabulary(lambda _: 0)


@record()
class TableFormat:
    path: TableSource
    vocabulary: Vocabulary
    separator: str | None  # None stands for runs of spaces and tabs
    width: int
    names: list[str] | None = None  # the name of a column of row names is empty
    skip: int = 0  # the lines above the first row
    notes: str = ""  # the lines above the header


def find_format(
    path: TableSource, lines: Sequence[str], vocabulary: Vocabulary, separator: str | None = ""
) -> TableFormat:
    """The format of the table that begins with `lines`. A `separator` that is given is the only one tried."""
    filled = [i for i, line in enumerate(lines) if not line.startswith("##") and re.search(HAS_CELL, line)]
    body = [i for i in filled if not vocabulary.is_comment(lines[i])]
    separators = [separator]
    if separator == "":
        separators = list(dict.fromkeys([_find_separator([lines[i] for i in body[-200:]]), *_SEPARATORS]))
    found = _find_header(lines, filled if vocabulary.of_variants else body, body, vocabulary, separators)
    top, separator = found or (None, separators[0])
    rows = {i: split_line(lines[i], separator) for i in body if top is None or i > top}
    form = TableFormat(path, vocabulary, separator, 0)
    if top is None and rows:
        top, width = (_guess_for_variants if vocabulary.of_variants else _guess_for_people)(form, lines, rows)
        if width:
            return replace(form, width=width, skip=top, notes="\n".join(lines[:top]))
    if top is None:
        return form
    header = split_line(lines[top], separator)
    row_names = [""] * _lacks_first_name(form, header, [row for i, row in rows.items() if i > top])
    names = [*row_names, *_trimmed(header)]
    return replace(form, width=len(names), names=names, skip=top + 1, notes="\n".join(lines[:top]))


def split_line(line: str, separator: str | None) -> list[str]:
    """The cells of one line, unquoted and stripped."""
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    text = line.strip().replace("\t", " ") if separator is None else line.rstrip("\r\n")
    return [c.strip() for c in next(csv.reader([text], delimiter=separator or " ", skipinitialspace=True))]


def are_numbered(names: Sequence[str], *stems: str) -> bool:
    """Whether these are what R, pandas and polars call columns that had no names, or `stems` from 1 on."""
    styles = [("", 0), ("column_", 0), *((stem, 1) for stem in ("V", "column_", *stems))]
    return bool(names) and any(
        all(name == f"{stem}{i}" for i, name in enumerate(names, first)) for stem, first in styles
    )


def _find_separator(lines: Sequence[str]) -> str | None:
    """The separator that cuts most of `lines` into one number of cells, above one."""

    def agreement(separator: str | None) -> float:
        cut = (line for line in lines if separator is None or separator in line)
        widths = Counter(len(split_line(x, separator) if '"' in x else x.split(separator)) for x in cut)
        return max((n for width, n in widths.items() if width > 1), default=0) / max(len(lines), 1)

    # A title or a note has spaces too, so an explicit separator wins if it explains half the lines.
    shares = [agreement(separator) for separator in _SEPARATORS[:-1]]
    if max(shares) >= 0.5:
        return _SEPARATORS[shares.index(max(shares))]
    return None if agreement(None) >= 0.5 else "\t"


def _find_header(
    lines: Sequence[str],
    candidates: list[int],
    body: list[int],
    vocabulary: Vocabulary,
    separators: list[str | None],
) -> tuple[int, str | None] | None:
    """The line with the most known names among those that fit the rows, and its separator.

    The first of `separators` is that of the rows. It takes two names to speak for another.
    """

    @cache
    def cells(i: int, separator: str | None) -> list[str]:
        return split_line(lines[i], separator)

    def width(i: int, separator: str | None) -> int:
        return len(_trimmed(cells(i, separator)))

    @cache
    def count(i: int, separator: str | None) -> int:
        row = cells(i, separator)
        return vocabulary.count(row[:_OUTER_CELLS] + row[_OUTER_CELLS:][-_OUTER_CELLS:])

    def fits(i: int, below: list[int], separator: str | None) -> bool:
        """Whether most rows are as wide as the line, or have row names too, unless a header comes between."""
        n_names = width(i, separator)
        wider = n_names + 1 if below and not count(below[0], separator) else None
        rows = [(width(j, separator), len(cells(j, separator))) for j in below[-_SOME_ROWS:]]
        return 2 * sum(least <= n_names <= most or most == wider for least, most in rows) >= len(rows) > 0

    def is_row(j: int, header: int, separator: str | None) -> bool:
        is_as_wide = width(j, separator) - width(header, separator) in (0, 1)
        return is_as_wide and _has_digit(lines[j]) and not count(j, separator)

    usual, best, found = separators[0], (False, False, 0, False), None
    for i in candidates:
        if found and i in body and is_row(i, *found):
            break
        separator = next((s for s in separators if (s is None or s in lines[i]) and count(i, s) > 1), usual)
        if not count(i, separator):
            continue
        below = [j for j in body if j > i]
        # Some files part the header with tabs and the rows with spaces, or mix the two.
        if separator == "\t" and None in separators and not fits(i, below, "\t") and fits(i, below, None):
            separator = None
        fitting, n_names = fits(i, below, separator), count(i, separator)
        is_list = all(width(j, separator) == 1 for j in below[-2:])
        if below and not fitting and (is_list or (vocabulary.of_variants and n_names < 2)):
            continue  # a title
        if found and any(is_row(j, i, separator) for j in body if found[0] < j < i):
            break  # the header of a joined file
        if (merit := (fitting and separator == usual, fitting, n_names, lines[i][0] != "#")) > best:
            best, found = merit, (i, separator)
    return found


def _guess_for_people(form: TableFormat, lines: Sequence[str], rows: dict[int, list[str]]) -> tuple[int, int]:
    """Where a table without a known name begins, and its width if that line is no header, or else 0.

    Only a first line that leaves room for row names is surely a header.
    """
    first, *body = rows.values()
    from_write_table = _lacks_first_name(form, first, body) and not any(re.match(NUMBER, c) for c in first)
    if from_write_table or (not first[0] and _lacks_first_name(form, first[1:], body)):
        return min(rows), 0
    return min(rows), max(len(_trimmed(row)) for row in rows.values())


def _guess_for_variants(_: TableFormat, lines: Sequence[str], rows: dict[int, list[str]]) -> tuple[int, int]:
    """As `_guess_for_people`. Here titles and headers show by their shape."""
    rows = {i: _trimmed(row) for i, row in rows.items()}
    width = Counter(map(len, reversed(rows.values()))).most_common(1)[0][0]

    def is_title(i: int) -> bool:
        if width == 1:
            return len(lines[i].split()) > 1 or len(rows[i]) > 1
        return len(rows[i]) != width and (" " in rows[i][0] or not _has_digit(rows[i][0]))

    top = next((i for i in rows if not is_title(i)), min(rows))
    return top, 0 if _names_columns(rows[top], [rows[i] for i in rows if i > top][:5]) else width


def _names_columns(first: list[str], following: list[list[str]]) -> bool:
    """Whether a row has no digits where all the next have, or words above their numbers."""
    if not following or any(len(row) != len(first) for row in following):
        return False
    if not _has_digit("".join(first)):
        return all(_has_digit("".join(row)) for row in following)
    numeric = [i for i in range(len(first)) if all(re.match(NUMBER, row[i]) for row in following)]
    is_word = [re.match(r"[^\W\d]", cell) and cell.lower() not in MISSING_TEXT for cell in first]
    return bool(numeric) and all(is_word[i] for i in numeric) and not _has_digit(first[0])


def _lacks_first_name(form: TableFormat, header: list[str], rows: Sequence[list[str]]) -> bool:
    """Whether the rows have a cell more than `header`, and each its own first cell, as from write.table."""
    rows = [row for row in rows if row != header]
    header = _trimmed(header) if form.vocabulary.of_variants else header
    wider = [row for row in rows if len(row) == len(header) + 1]
    # One odd row is left for the message that names its line, and a bare separator at the end is no cell.
    if 2 * len(wider) <= len(rows) or not any(row[-1] for row in wider) or not (header and header[0]):
        return False
    firsts = [row[0] for row in wider]
    are_distinct = len(set(firsts)) == len(firsts)
    if not form.vocabulary.of_variants:
        return all(header) and all(firsts) and (are_distinct or firsts.count("1") > 1)  # joined files recount
    # If the first column is headed as IDs and seems to hold them, the extra cell may as well be the last.
    are_ids = form.vocabulary.count(header[:1]) and any(row[0] not in row[1:] for row in wider)
    if not are_distinct or (are_ids and not all(re.fullmatch(r"\d+(\.\d+)?", first) for first in firsts)):
        problem = f"has one cell more in every row than its header has names ({len(header)})."
        cure = "Add the missing name; if the first cell is a row name, in front."
        raise InputError(form.path, f"{problem} {cure}")
    return True


def _trimmed(cells: list[str]) -> list[str]:
    """Without empty cells at the end."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return cells[:width]


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
