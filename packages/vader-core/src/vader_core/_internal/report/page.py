"""The page: one HTML file with its figures inside, and those figures and tables as files."""

import base64
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from ..base.figures import FORMATS, WIDTH, save
from ..base.tables.text import write_tsv
from ..data.trait_rows import by_trait
from .blocks import FigureBlock, Section


def write_page(path: Path, sections: Iterable[Section | None], *, title: str, **details: Mapping) -> Path:
    """Write the page to `path`, and the figures and tables into a folder beside it, which is returned."""
    (folder := path.with_suffix(".figures")).mkdir()
    used, images, saved = Counter[str](), dict[str, Any](), list[dict]()
    tables: dict[str, dict[str, pl.DataFrame]] = {}

    def image(block: FigureBlock) -> dict[str, Any]:
        """`share` is of the column's width, in percent."""
        used[block.name] += 1
        name = block.name + (f"_{used[block.name]}" if used[block.name] > 1 else "")
        if isinstance(figure := block.figure, Path):
            for file in filter(Path.is_file, (figure.with_suffix(f".{suffix}") for suffix in FORMATS)):
                shutil.copyfile(file, folder / f"{name}{file.suffix}")
        else:
            save(figure, folder / name)
        share = 85 if isinstance(figure, Path) else round(100 * figure.get_figwidth() / WIDTH)
        data = base64.b64encode((folder / f"{name}.png").read_bytes()).decode()
        images[name] = block._asdict() | {"name": name, "figure": data, "share": share}
        return images[name]

    for section in filter(None, sections):
        blocks = [image(block) if isinstance(block, FigureBlock) else block for block in section.blocks]
        saved.append(vars(section) | {"blocks": blocks, "number": len(saved) + 1})
        section.blocks.clear()  # a drawn figure holds its pixels
        for name, table in section.tables.items():
            tables.setdefault(name, {})[section.trait] = table
    for name, each in tables.items():
        write_tsv(each[""] if "" in each else by_trait(each), folder / f"{name}.tsv")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        title=title,
        sections=saved,
        cover=None if any(each["trait"] for each in saved) else images.get("manhattan"),
        folder=folder.name,
        version=version("vader-core"),
        **details,
    )
    path.write_text(page, encoding="utf-8", errors="replace")  # a file's name need not be Unicode
    return folder
