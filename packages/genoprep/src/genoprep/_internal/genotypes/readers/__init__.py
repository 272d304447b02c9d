"""Genotype formats behind one interface."""

import glob
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...base.errors import InputError
from ...base.outputs.manifest import MANIFEST
from ...base.tables.inputs import refuse_archive
from .base import Reader, ReadOptions

_VCF = (".vcf", ".vcf.gz", ".vcf.bgz", ".gvcf", ".gvcf.gz", ".gvcf.bgz", ".bcf")
_ENDINGS = (*_VCF, ".bgen", ".pgen", ".bed")
_RAW = (".txt", ".tsv", ".csv", ".txt.gz", ".tsv.gz", ".csv.gz", ".zip")
_PLINK_TABLES = {".bim": ".bed", ".fam": ".bed", ".pvar": ".pgen", ".pvar.zst": ".pgen", ".psam": ".pgen"}
_SIDE_FILES = (".tbi", ".csi", ".bgi", ".sample", ".info", ".info.gz", ".log", ".md5", ".nosex")


def find_files(names: Iterable[Path]) -> list[Path]:
    """The genotype files that `names` stand for, with chr2 before chr10.

    A name is a file, a genoprep folder, a folder of genotype files, a glob pattern or a PLINK prefix.
    """
    names = list(names)
    # A shell pattern sweeps up indexes and sample tables along with the genotypes.
    names = [name for name in names if not _ends(name, *_SIDE_FILES)] or names
    files = {file.resolve(): file for name in names for file in _expand(name)}
    return sorted(files.values(), key=_natural_order)


def open_readers(paths: Sequence[Path], options: ReadOptions) -> list[Reader]:
    """A reader for each of the files that `find_files` gave, but one for all raw data, which comes last."""
    raw = [path for path in paths if path.is_file() and not _ends(path, *_ENDINGS)]
    readers = [open_reader(path, options) for path in paths if path not in raw]
    if raw:
        from .consumer.reader import ConsumerReader

        readers.append(ConsumerReader(raw, options))
    return readers


def open_reader(path: Path, options: ReadOptions) -> Reader:
    """The reader for a folder, or a file with a known ending. Only that format's libraries are imported."""
    if path.is_dir():
        from .store import StoreReader

        return StoreReader(path, options)
    if _ends(path, *_VCF):
        from .vcf.reader import VcfReader

        return VcfReader(path, options)
    if _ends(path, ".bgen"):
        from .bgen.reader import BgenReader

        return BgenReader(path, options)
    if _ends(path, ".bed"):
        from .plink.bed import BedReader

        return BedReader(path, options)
    from .plink.pgen import PgenReader

    return PgenReader(path, options)


def _expand(name: Path) -> list[Path]:
    if _is_genotypes(name):
        return [name]
    if name.is_dir():
        candidates = list(name.iterdir())
    elif table := next((ending for ending in _PLINK_TABLES if _ends(name, ending)), None):
        candidates = [name.with_name(name.name[: -len(table)] + _PLINK_TABLES[table])]
    else:
        candidates = [Path(f"{name}{ending}") for ending in (".pgen", ".bed")]
        candidates = [file for file in candidates if file.exists()][:1]
        candidates = candidates or [Path(match) for match in glob.glob(str(name))]  # noqa: PTH207
    if files := [file for file in candidates if _is_genotypes(file)]:
        return files
    if not name.exists():
        raise InputError(name, "does not exist.")
    if name.is_file() and not _ends(name, *_RAW) and _is_raw_data(name):
        return [name]
    refuse_archive(name)
    kinds = f"a genoprep folder, files ending in {', '.join(_ENDINGS)}, or raw data of 23andMe or AncestryDNA"
    raise InputError(name, f"is not genotypes. Give {kinds}, with the columns that it came with.")


def _natural_order(path: Path) -> list[int | str]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", str(path)))]


def _is_genotypes(path: Path) -> bool:
    if not path.is_file():
        return (path / MANIFEST).is_file()
    return _ends(path, *_ENDINGS) or (_ends(path, *_RAW) and _is_raw_data(path))


def _is_raw_data(path: Path) -> bool:
    from .consumer.files import is_raw_data

    return is_raw_data(path)


def _ends(path: Path, *endings: str) -> bool:
    return path.name.lower().endswith(endings)
