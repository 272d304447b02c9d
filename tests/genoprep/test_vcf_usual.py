"""The vector kernels for usual records, against a regular expression and `float`."""

import random
import re
from itertools import product

import numpy as np
import pytest

from genoprep._internal.genotypes.readers.vcf.plan import DS, GT, NONE, Plan
from genoprep._internal.genotypes.readers.vcf.usual import DECLINED, make_room, read_usual

pytestmark = pytest.mark.slow

FORMATS = ["GT:DS", "DS", "GT:DS:HDS:GP", "GT:HDS:GP:DS", "GT:HDS:DS:GP", "DS:AD", "AD:DS"]
ODD_CALLS = [b"0", b".", b"./.", b"0|2", b"0|.", b"10|1", b"0|10", b"0}1", b"0.1", b"0|1|1", b"", b"\xb0|0"]


def read(keys, cells):
    line = b"\t".join(cells)
    data = np.frombuffer(b"0|0:1:\t" + line + b"\t" + b"0|0:1\t" * 40, np.uint8)
    known = {"field": DS, "place": keys.index("DS"), "ploidy_field": GT if "GT" in keys else NONE}
    known |= {"n_keys": len(keys), "start": 7, "stop": 7 + len(line)}
    plan, values = Plan(**dict.fromkeys(Plan._fields, 0) | known), np.empty(len(cells), np.float32)
    n_left = read_usual((data.ctypes.data, len(data)), plan, *make_room(len(line)), values)
    assert bool(n_left) == (values == DECLINED).any()
    return values


def plainly(keys, cell):
    fields = dict(zip(keys, texts := cell.split(b":"), strict=False))
    usual = len(texts) <= len(keys) and re.fullmatch(rb"[01][|/][01]", fields.get("GT", b"0|0"))
    usual = usual and re.fullmatch(rb"\d(\.\d{0,6})?", fields.get("DS", b"")) and float(fields["DS"]) <= 2
    return np.float32(float(fields["DS"]) if usual else DECLINED)


def cell(rng, keys, **given):
    fields = {key: b"0,1" * rng.randrange(8) for key in keys}
    fields["GT"] = rng.choice([b"0|0", b"0|1", b"1/0", b"1/1"])
    fields["DS"] = b"%.*f" % (rng.randrange(7), 2 * rng.random())
    return b":".join((fields | given)[key] for key in keys)


@pytest.mark.parametrize("keys", FORMATS)
def test_odd_cells_are_declined_and_no_others(keys):
    keys, rng = keys.split(":"), random.Random(0)
    short = [bytes(text) for n in range(5) for text in product(b"029./-e\xff", repeat=n)]
    spoilt = [
        text[:at] + bytes([byte]) + text[at + 1 :]
        for text, at, byte in product([b"1.234567", b"2.000000"], range(9), set(range(256)) - {*b"\t:"})
    ]
    cells = [cell(rng, keys, DS=text) for text in short + spoilt]
    cells += [cell(rng, keys, GT=text) for text in ODD_CALLS * 9] + [cell(rng, keys) for _ in range(2000)]
    rng.shuffle(cells)
    np.testing.assert_array_equal(read(keys, cells), [plainly(keys, own) for own in cells])


@pytest.mark.parametrize("keys", FORMATS)
def test_cells_of_other_shapes_are_never_misread(keys):
    keys, rng = keys.split(":"), random.Random(1)
    for _ in range(400):
        cells = [cell(rng, keys) for _ in range(rng.choice([1, 2, 7, 8, 9, 30]))]
        for i in rng.choices(range(len(cells)), k=rng.randrange(1, 3)):
            fields = cells[i].split(b":")
            at = rng.randrange(len(fields) + 1)
            fields[at : at + rng.randrange(3)] = rng.choice([[], [b"1"], [b""], [b"1" * rng.randrange(200)]])
            cells[i] = b":".join(fields)
        values = read(keys, cells)
        expected = np.array([plainly(keys, own) for own in cells])
        assert ((values == expected) | (values == DECLINED)).all(), cells
