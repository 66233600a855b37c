"""Columns of the edit-distance table as bits, after Myers (1999) and Hyyrö (2001).

A column gives one partial's distance to each prefix of its target. From one prefix to the next that rises by
one, falls by one or stays, so a column is two masks with a bit for each token of the target. A mask is a row
of 64-bit words, whose last bit is spare.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from asrwatch.core.packing import Integers

Flags = NDArray[np.bool_]
Codes = NDArray[np.uint32]
Masks = NDArray[np.uint64]
Bits = TypeVar("Bits", int, Masks)

_WORD = np.dtype("<u8")
# Up to so many words, in masks of one word and of several, numpy's calls cost more than Python's arithmetic.
_FEW, _FEW_WITH_CARRIES = 80, 300
_WORTH_NARROWING = 256  # bits
_BIT_NUMBERS = np.arange(8, dtype=np.int8)[:, None, None]
_SINGLE_BITS = 1 << _BIT_NUMBERS.astype(np.uint8)
_LOW_BITS = np.array([2**count - 1 for count in range(65)], _WORD)


class Matches:
    """Where each token is in each target.

    A table by token would be huge, so there is one for each base-64 digit of its code, and all must agree.
    """

    def __init__(self, codes: Codes, sizes: Integers, words: int, sought: Codes) -> None:
        highest = int(max(codes.max(initial=0), sought.max(initial=0)))
        self._shifts = np.arange(0, highest.bit_length() or 1, 6)[:, None]
        self._firsts = 64 * len(sizes) * np.arange(len(self._shifts))[:, None]
        self._table = np.zeros((64 * len(sizes) * len(self._shifts), words), _WORD)
        places = counting(0, sizes)
        cells = self._rows(np.arange(len(sizes)).repeat(sizes), codes) * words + (places >> 6)
        bits = _LOW_BITS.take(places & 63) + 1
        for digit in cells:
            np.add.at(self._table.ravel(), digit, bits)

    def masks(self, owners: Integers, codes: Codes) -> Masks:
        masks: Masks = np.bitwise_and.reduce(self._table.take(self._rows(owners, codes), axis=0))
        return masks

    def _rows(self, owners: Integers, codes: Codes) -> Integers:
        rows = codes >> self._shifts
        rows &= 63
        rows += self._firsts
        rows += owners * 64
        return rows


class Columns:
    """Numbered places for columns. Each starts as the empty partial's, which only rises."""

    def __init__(self, places: int, words: int, most_at_once: int) -> None:
        self._rises = np.full((places, words), _LOW_BITS[64])
        self._rises[:, -1] = _LOW_BITS[63]
        self._falls = np.zeros((places, words), _WORD)
        self._bytes = self._rises.data.cast("B"), self._falls.data.cast("B")
        self._used = self._rises[:most_at_once].copy()
        self._few = _FEW if words == 1 else _FEW_WITH_CARRIES // words
        self._add: Callable[[Masks, Masks], Masks] = operator.add if words == 1 else _long_sum
        self._used_bits = int.from_bytes(self._used[: self._few].tobytes(), "little")

    def extend(self, parents: Integers, matches: Masks, to: int) -> None:
        """Adds a token to the column at each parent, and puts the results in the places from `to` on."""
        rises, falls = self._rises.take(parents, 0), self._falls.take(parents, 0)
        count, words = matches.shape
        if count > self._few:
            places = slice(to, to + count)
            self._rises[places], self._falls[places] = _extended(
                rises, falls, matches, self._used[:count], self._add
            )
            return
        # Masks end to end make one integer. Their spare bits stop the carries.
        number, size, start = int.from_bytes, 8 * words * count, 8 * words * to
        up, down = _extended(
            number(rises.tobytes(), "little"),
            number(falls.tobytes(), "little"),
            number(matches.tobytes(), "little"),
            self._used_bits,
            operator.add,
        )
        self._bytes[0][start : start + size] = up.to_bytes(size, "little")
        self._bytes[1][start : start + size] = down.to_bytes(size, "little")

    def lowest(
        self, places: Integers, sizes: Integers, step: int, longest: bool
    ) -> tuple[Integers, Integers]:
        """For the column at each place, its least distance less its first, and the length of that prefix."""
        # Made level beyond the target's end, a column offers the whole target again at the very end.
        inside = _LOW_BITS.take(sizes[:, None] - np.arange(0, 64 * self._rises.shape[1], 64), mode="clip")
        rises, falls = self._rises.take(places, 0) & inside, self._falls.take(places, 0) & inside
        end = (int(sizes.max()) | 7) + 1
        first, stop, base = _hollow(rises, falls, step) if end > _WORTH_NARROWING else (0, end, 0)
        span = slice(first // 8, min(stop, end) // 8)
        heights = _bits(rises, span)
        heights -= _bits(falls, span)
        _accumulate(heights)
        starts = _accumulate(heights[7].astype(np.int32)) - heights[7]
        # The least key wins, in each byte and then among them. It has the height, then a rank among equals.
        order, count = -1 if longest else 1, 8 * len(starts)
        heights *= 8
        heights += _BIT_NUMBERS[::order]
        if step > 1:
            lengths = np.arange(first + 1, first + count + 1).reshape(-1, 8).T
            skipped = (lengths % step != 0) & (lengths < end)
            heights[skipped], starts[skipped.all(0)] = 127, 2**30
        best = heights.min(0)
        keys = np.multiply(starts + (best >> 3), count, dtype=np.int64)
        keys += best & 7
        keys += np.arange(0, count, 8)[::order, None]
        height, rank = np.divmod(keys.min(0), count)
        return height + base, np.minimum(first + count - rank if longest else first + 1 + rank, sizes)


def _extended(
    rises: Bits, falls: Bits, matches: Bits, used: Bits, add: Callable[[Bits, Bits], Bits]
) -> tuple[Bits, Bits]:
    """The next column, given where its token matches."""
    same = ((add(matches & rises, rises) ^ rises) | matches | falls) & used  # as diagonally before
    lower, no_higher = same & rises, (same | rises) ^ falls  # than in the last column
    lower, no_higher = add(lower, lower), add(no_higher, no_higher)  # shifts them to the next prefix
    both = no_higher & same
    return (lower | (no_higher ^ both)) & used, same ^ both


def _long_sum(these: Masks, those: Masks) -> Masks:
    """Adds masks as numbers of many words. A carry passes through each word that is full."""
    sums = these + those
    words, carries = sums.ravel(), (sums < these).ravel()
    if (full := words == _LOW_BITS[64]).any():
        carries = carries.take(np.maximum.accumulate(np.where(full, 0, np.arange(len(words)))))
    words[1:] += carries[:-1]
    return sums


def _hollow(rises: Masks, falls: Masks, step: int) -> tuple[int, int, Integers]:
    """Between which bits these columns' lowest points must lie, and their heights at the first."""
    ups = np.bitwise_count(rises).astype(np.int64)
    changes = ups - np.bitwise_count(falls)
    ends = changes.cumsum(1)
    # No word dips below its end by more than it rises, and a prefix is tried within a step of each end.
    words = (ends - ups < ends.min(1, keepdims=True) + step).any(0).nonzero()[0].tolist()
    return 64 * words[0], 64 * words[-1] + 64, ends[:, words[0]] - changes[:, words[0]]


def _bits(masks: Masks, span: slice) -> NDArray[np.int8]:
    """Some of their bytes, as 0 or 1 by bit, byte and mask, which makes numpy's inner loops long."""
    return (masks.view(np.uint8).T[span].copy() & _SINGLE_BITS).astype(bool).view(np.int8)


def _accumulate(rows: NDArray[Any]) -> NDArray[Any]:
    """`cumsum` in place, by adding whole rows, which is several times faster."""
    for power in range((len(rows) - 1).bit_length()):
        rows[2**power :] += rows[: -(2**power)]
    return rows


def counting(firsts: Integers | int, sizes: Integers) -> Integers:
    """Runs of consecutive numbers, end to end."""
    offsets: Integers = (firsts + sizes - sizes.cumsum()).repeat(sizes)
    return offsets + np.arange(len(offsets))
