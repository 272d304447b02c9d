"""What every reader refuses: archives and endless lines."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import genoprep
from genoprep._internal.base.errors import UserError
from genoprep._internal.base.tables import inputs
from genoprep._internal.base.tables.inputs import open_input


def zipped(member):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(member), "IID\na\n")
    return data.getvalue()


def tarred(form):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w", format=form) as archive:
        archive.addfile(tarfile.TarInfo("people.tsv"))
    return data.getvalue()


ARCHIVES = {
    "a.zip": (zipped("people.tsv"), "zip archive.*unzip"),
    "zip.tsv": (zipped("people.tsv"), "zip archive"),
    "zip.vcf": (zipped("c.vcf"), "zip archive"),
    "a.tar": (tarred(tarfile.GNU_FORMAT), "tar archive.*tar -xf"),
    "a.tar.gz": (gzip.compress(tarred(tarfile.PAX_FORMAT), mtime=0), "tar archive"),
    "a.tgz": (gzip.compress(tarred(tarfile.USTAR_FORMAT), mtime=0), "tar archive"),
    "a.7z": (b"7z\xbc\xaf\x27\x1c\x00\x04", "7z archive"),
    "a.rar": (b"Rar!\x1a\x07\x01\x00", "RAR archive"),
    "a.xlsx": (zipped("[Content_Types].xml"), "Excel workbook.*CSV"),
    "a.xls": (bytes.fromhex("d0cf11e0a1b11ae1") + bytes(16), "Excel workbook"),
    "a.ods": (zipped("mimetype"), "OpenDocument workbook"),
}


@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_is_named(tmp_path, name):
    data, message = ARCHIVES[name]
    (tmp_path / name).write_bytes(data)
    for command in (genoprep.sumstats, genoprep.qc):
        with pytest.raises(UserError, match=message):
            command(tmp_path / name, output=tmp_path / "out.tsv")


@pytest.mark.parametrize("text", ["PK\t1\n", "x" * 256 + "mustard\n", "7z\n", ""])
def test_text_is_no_archive(tmp_path, text):
    (tmp_path / "a").write_text(text)
    with open_input(tmp_path / "a") as handle:
        assert handle.read() == text


@given(
    lines=st.lists(st.sampled_from([0, 3, 49, 50, 51]).map(lambda n: b"x" * n), max_size=4),
    end=st.sampled_from([b"\n", b"\r\n", b"\r"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_the_limit_on_a_line_is_exact(tmp_path, monkeypatch, lines, end, pack):
    monkeypatch.setattr(inputs, "LONGEST_LINE", 50)
    monkeypatch.setattr(inputs, "_PIECE", 16)
    (tmp_path / "a").write_bytes(pack(data := end.join(lines)))
    try:
        with open_input(tmp_path / "a", binary=True) as handle:
            assert handle.read() == data
        assert max(map(len, lines), default=0) <= 50
    except UserError as error:
        assert max(map(len, lines)) > 50 and re.search("longer than the limit of 50 bytes", str(error))


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_compression_is_known_by_the_content(tmp_path, compress):
    (tmp_path / "a.tsv").write_bytes(compress(b"IID\na\n"))
    with open_input(tmp_path / "a.tsv") as handle:
        assert handle.read() == "IID\na\n"
