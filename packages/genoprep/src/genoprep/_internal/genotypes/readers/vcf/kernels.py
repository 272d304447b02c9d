"""Compiled parsing of the samples of text records.

A kernel either gives what `dosage.count_alleles` and `dosage.failed_calls` give, or declines the record.
It takes no decision on anything doubtful or malformed.
Within a row, a haploid person's dosage is marked by its sign.
"""

import numpy as np

from ....base.jit import kernel
from ....compute.simd import WIDTH, Text, byte_at, count_bits, drop_lowest, lowest_bit, matches, word_at
from .dosage import LEAST_SUM, UNSCALED_SUM
from .plan import DS, GP, GT, HDS, NONE, Plan
from .usual import DECLINED, make_room, read_usual

TAB, COMMA, MINUS, DOT, SLASH, ZERO, COLON, LOWER_E, BAR = b"\t,-./0:e|"
_PASS = int.from_bytes(b"PASS", "little")
_TENTHS = 10.0 ** -np.arange(32)


@kernel
def decode_rows(
    data: np.ndarray,
    plans: np.ndarray,
    n_samples: int,
    people: np.ndarray,
    dosages: np.ndarray,
    haploid: np.ndarray,
    done: np.ndarray,
) -> None:
    """Fill the rows of `dosages` and `haploid` that `plans` describe, and mark those that are `done`."""
    text = (np.int64(data.ctypes.data), len(data))
    everybody = len(people) == n_samples
    scratch = np.empty(n_samples, np.float32)
    edges, longest = np.empty(n_samples + 2 * WIDTH, np.int64), 0
    for row in range(len(plans)):
        longest = max(longest, plans[row].stop - plans[row].start)
    bits, cells = make_room(longest)
    for row in range(len(plans)):
        plan, target = plans[row], dosages[row]
        values = target if everybody else scratch
        if plan.field == NONE:
            continue
        n_haploid, n_left, checked = 0, n_samples, _last_check(plan) != NONE
        if not checked and _read_even_calls(data, plan, values):
            n_left = 0
        elif plan.field == DS and plan.n_alts == 1 and plan.ploidy_field in (GT, NONE):
            ending, data[plan.stop] = data[plan.stop], TAB
            n_left = read_usual(text, plan, bits, cells, values)
            data[plan.stop] = ending
        else:
            values[:] = DECLINED
        if n_left or checked:
            if _find_edges(text, plan.start, plan.stop, n_samples, edges) != n_samples:
                continue
            n_haploid = _read_cells(text, plan, edges, values) if n_left else 0
            if n_haploid < 0:
                continue
            if checked:
                _drop_failed(text, plan, edges, values)
        if not everybody:
            for i in range(len(target)):
                target[i] = values[people[i]]
        if n_haploid:
            haploid[row] = _unmark_haploids(target)
        done[row] = True


@kernel
def _read_even_calls(data: np.ndarray, plan: Plan, values: np.ndarray) -> bool:
    """A record of nothing but diploid calls is four bytes a person. This loop is vectorized."""
    n = len(values)
    if plan.field != GT or plan.stop - plan.start != 4 * n - 1:
        return False
    allele, top = np.int32(plan.allele), np.int32(min(plan.n_alts, 9))
    start, faults, split = plan.start - 1, np.int32(0), plan.may_be_split != 0
    cells = data[start : start + 4 * n].view(np.int32)
    for i in range(n):
        cell = cells[i]
        first, mark = np.int32((cell >> 8 & 0xFF) - ZERO), np.int32(cell >> 16 & 0xFF)
        second = np.int32((cell >> 24 & 0xFF) - ZERO)
        lacks_first, lacks_second = first == DOT - ZERO, second == DOT - ZERO
        sound = (np.int32(cell & 0xFF) == TAB) & ((mark == BAR) | (mark == SLASH))
        sound &= lacks_first | (np.uint32(first) <= np.uint32(top))
        sound &= lacks_second | (np.uint32(second) <= np.uint32(top))
        sound &= not (split & (lacks_first != lacks_second))
        faults = np.int32(faults | (not sound))
        count = np.float32(first == allele) + np.float32(second == allele)
        values[i] = np.float32(np.nan) if lacks_first | lacks_second else count
    return not faults


@kernel
def _find_edges(text: Text, start: int, stop: int, most: int, edges: np.ndarray) -> int:
    """The number of cells, or more than `most`. Cell i lies between `edges[i]` and `edges[i + 1]`."""
    edges[0] = start - 1
    n, ahead = 1, matches(text, start, TAB)
    for at in range(start, stop, WIDTH):
        tabs, ahead = ahead, matches(text, at + WIDTH, TAB)  # early, so that it waits for no store
        if stop - at < WIDTH:
            tabs &= ~(-1 << stop - at)
        found, slot = count_bits(tabs), n
        while tabs:  # a few at a time, even past the last, so that the branch is predictable
            for k in range(6):
                edges[np.uint64(slot + k)] = at + lowest_bit(tabs)
                tabs = drop_lowest(tabs)
            slot += 6
        n += found
        if n > most:
            return n
    edges[n] = stop
    return n if start < stop else 0


@kernel
def _read_cells(text: Text, plan: Plan, edges: np.ndarray, values: np.ndarray) -> int:
    """Read the DECLINED cells one by one. Returns how many are haploid, or -1 to decline the record."""
    field, allele, n_alts, ploidy_field = plan.field, plan.allele, plan.n_alts, plan.ploidy_field
    if n_alts > 1 and (field in (HDS, GP) or ploidy_field in (HDS, GP)):
        return -1
    n_haploid = 0
    for i in range(len(values)):
        if values[i] != DECLINED:
            continue
        start, stop = edges[i] + 1, edges[i + 1]
        if _count_colons(text, start, stop) >= plan.n_keys:
            return -1
        ploidy, called = 2, np.nan
        if ploidy_field == GT:
            ploidy, called = _call(text, start, stop, allele, n_alts)
            half = np.isnan(called) and (byte_at(text, start) != DOT or byte_at(text, start + 2) != DOT)
            if half and ploidy == 2 and field == GT and plan.may_be_split:
                return -1
        elif ploidy_field != NONE and field == DS:
            count = _numbers(text, _field_start(text, start, stop, plan.ploidy_place), stop, 0)[0]
            ploidy = count - (ploidy_field == GP) if count > 0 else count
        if not 0 <= ploidy <= 2:
            return -1
        value = called
        if field != GT:
            at = _field_start(text, start, stop, plan.place)
            count, own, total, highest = _numbers(text, at, stop, allele - 1 if field == DS else 0)
            if count == 0:
                value = called if at > stop or plan.calls_fill_in else np.nan
            elif count < 0 or ploidy == 0:
                return -1
            elif field == DS:
                scale = plan.scale if ploidy == 1 else 1
                value = own * scale if count == n_alts and scale and highest * scale <= 2 else DECLINED
            elif field == HDS:
                sound = count <= 2 and highest <= 1 and (ploidy_field != GT or count == ploidy)
                ploidy, value = count, total * 2 / count if sound else DECLINED
            else:
                last = _numbers(text, at, stop, count - 1)[1]
                norm = 1 if abs(total - 1) < UNSCALED_SUM + 1e-6 else total
                ploidy = count - 1
                value = min((total - own + last) / norm, 2) if total else np.nan
                short = norm < 1 and (plan.may_be_split or 0 < total < LEAST_SUM)
                if not 2 <= count <= 3 or highest > 1 or short:
                    return -1
        if value == DECLINED:
            return -1
        values[i] = -value if ploidy == 1 else value
        n_haploid += ploidy == 1
    return n_haploid


@kernel
def _last_check(plan: Plan) -> int:
    """The place of the last field that can fail a call. An array's `max` would have numba import scipy."""
    return int(max(plan.filter, plan.depth, plan.allele_depths, plan.least_depth, plan.quality))


@kernel
def _drop_failed(text: Text, plan: Plan, edges: np.ndarray, values: np.ndarray) -> None:
    """Make the failed calls missing, in one walk over the fields of each cell."""
    last_place = _last_check(plan)
    for i in range(len(values)):
        at, stop = edges[i] + 1, edges[i + 1]
        depth, carrier, failed = -1, plan.ploidy_field != GT, False
        for place in range(last_place + 1):
            if at > stop:
                break
            sign, end = _sign(text, at, stop)
            if place == plan.depth or place == plan.allele_depths:
                depth = max(depth, sign)
            elif place == plan.least_depth or (place == plan.quality and not carrier):
                failed |= sign == 0
            elif place == plan.filter:
                passed = end - at == 4 and word_at(text, at) & 0xFFFF_FFFF == _PASS
                failed |= not (passed or end == at or (end - at == 1 and byte_at(text, at) == DOT))
            elif place == 0:
                carrier |= sign > 0
            at = end + 1
        if failed or depth == 0:
            values[i] = np.nan


@kernel
def _sign(text: Text, at: int, stop: int) -> tuple[int, int]:
    """A field as `Record.signs` judges it, and where it ends."""
    sign = -1
    while at < stop and byte_at(text, at) != COLON:
        digit = byte_at(text, at) - ZERO
        sign = max(sign, min(digit, 1) if 0 <= digit <= 9 else -1)
        at += 1
    return sign, at


@kernel
def _count_colons(text: Text, start: int, stop: int) -> int:
    count = 0
    for at in range(start, stop, WIDTH):
        within = ~(-1 << stop - at) if stop - at < WIDTH else -1
        count += count_bits(matches(text, at, COLON) & within)
    return count


@kernel
def _field_start(text: Text, at: int, stop: int, place: int) -> int:
    """Where a cell's field begins; beyond `stop` if the cell ends before it."""
    while place and at <= stop:
        place -= byte_at(text, at) == COLON
        at += 1
    return at


@kernel
def _call(text: Text, at: int, stop: int, allele: int, n_alts: int) -> tuple[int, float]:
    """The ploidy of a GT (0 for a lone `.`, -1 to decline) and its dosage."""
    copies = 0.0
    for ploidy in (1, 2):
        if byte_at(text, at) == DOT:
            copies, at = np.nan, at + 1
        else:
            number, end = _integer(text, at, 0)
            if not 0 < end - at <= 3 or number > n_alts:
                break
            copies, at = copies + (number == allele), end
        if at == stop or byte_at(text, at) == COLON:
            return (0 if ploidy == 1 and np.isnan(copies) else ploidy), copies * (3 - ploidy)
        if byte_at(text, at) != BAR and byte_at(text, at) != SLASH:
            break
        at += 1
    return -1, np.nan


@kernel
def _numbers(text: Text, at: int, stop: int, which: int) -> tuple[int, float, float, float]:
    """Of a list of numbers: its length (0 if missing, -1 to decline), one member, the sum and the maximum."""
    count, own, total, highest = 0, 0.0, 0.0, 0.0
    if at > stop or (byte_at(text, at) == DOT and (at + 1 == stop or byte_at(text, at + 1) == COLON)):
        return 0, own, total, highest
    while True:
        value, at = _number(text, at)
        own = value if count == which else own
        count = count + 1
        total = total + value
        highest = max(highest, value)
        if value == DECLINED or (at < stop and byte_at(text, at) != COMMA and byte_at(text, at) != COLON):
            return -1, own, total, highest
        if at >= stop or byte_at(text, at) == COLON:
            return count, own, total, highest
        at += 1


@kernel
def _number(text: Text, start: int) -> tuple[float, int]:
    """A number such as `1`, `0.25`, `1e-05` or, if it is missing, DECLINED; and where it ends."""
    digits, at = _integer(text, start, 0)
    places, point = 0, at
    if byte_at(text, at) == DOT:
        digits, at = _integer(text, at + 1, digits)
        places = at - point - 1
    if point == start or at - start > 18:
        return DECLINED, at
    if byte_at(text, at) == LOWER_E and byte_at(text, at + 1) == MINUS:
        exponent, end = _integer(text, at + 2, 0)
        if not 0 < end - at - 2 <= 2 or places + exponent >= len(_TENTHS):
            return DECLINED, at
        places, at = places + exponent, end
    return digits * _TENTHS[places], at


@kernel
def _integer(text: Text, at: int, value: int) -> tuple[int, int]:
    """`value` with the digits at `at` appended, and where they end. The line's newline ends them at last."""
    while ZERO <= byte_at(text, at) <= ZERO + 9:
        value, at = 10 * value + byte_at(text, at) - ZERO, at + 1
    return value, at


@kernel
def _unmark_haploids(values: np.ndarray) -> float:
    """Drop the signs. Returns the haploid share of the called people."""
    called = haploid = 0
    for i in range(len(values)):
        known = not np.isnan(values[i])
        called += known
        haploid += known & np.signbit(values[i])
        values[i] = abs(values[i])
    return haploid / max(called, 1)
