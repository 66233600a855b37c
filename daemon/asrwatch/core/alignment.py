"""Edit distance to the nearest prefix of a target, for many partials at once.

Successive partials share their start, so together they form a tree of tokens. Each node needs one column of
the edit-distance table, worked out from its parent's. The columns at one depth, across all utterances, do not
depend on each other, so they are taken together.
"""

import struct
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance.Prefix import similarity as common_prefix

from asrwatch.core.columns import Codes, Columns, Flags, Matches, counting
from asrwatch.core.packing import Integers
from asrwatch.core.slices import Slices, finished, in_parts
from asrwatch.core.tokens import Tokens
from asrwatch.core.utterances import Revision

# A batch is halved until it is within these, which bound the memory and the time to set it up.
_MOST_NODES = 2**17
_MOST_TARGET_WORDS = 2**11
_MOST_HELD_WORDS = 2**21
# Between yields:
_SLICE_WORDS = 2**14
_SLICE_STEPS = 2**10


class Nearest(NamedTuple):
    """For each partial in turn, the edit distance to its nearest prefix, and that prefix's length."""

    distances: Integers
    lengths: Integers


def search_targets(
    histories: Sequence[Sequence[Revision]], targets: Sequence[Tokens], *, step: int = 1
) -> Slices[Nearest]:
    """Compares every partial of each history with that history's target. A tie goes to the longest.

    Only non-empty prefixes are tried: each `step`-th, and the whole target.
    """
    kept = _integers([partial.kept for history in histories for partial in history])
    added = [partial.added for history in histories for partial in history]
    owners = np.arange(len(targets)).repeat(_sizes(histories))
    yield
    return (yield from _search(_Batch.of(kept, added, owners, targets), step, longest=True))


def search_pairs(partials: Sequence[Tokens], targets: Sequence[Tokens], *, step: int = 1) -> Slices[Nearest]:
    """Compares each partial with a target of its own. A tie goes to the shortest."""
    # No prefix that ends inside a common start can beat the one that ends with it.
    common: list[int] = []
    for some in zip(in_parts(partials, _SLICE_STEPS), in_parts(targets, _SLICE_STEPS), strict=True):
        common += map(common_prefix, *some)
        yield
    shared = _integers(common) // step * step
    left = _sizes(partials) - shared
    # Nor can a longer one, if at most one token is left, and it is known to differ. That is most pairs.
    rest = ((left > (step == 1)) | (shared == 0)).nonzero()[0]
    if len(rest):
        cuts, sizes = shared[rest], left[rest]
        stops = cuts + 2 * sizes + (step + 1)  # from here on, the difference in length alone is too much
        places, starts = rest.tolist(), cuts.tolist()
        batch = _Batch.of(
            np.zeros(len(rest), np.int64),
            [partials[at][start:] for at, start in zip(places, starts, strict=True)],
            np.arange(len(rest)),
            [targets[at][start:stop] for at, start, stop in zip(places, starts, stops.tolist(), strict=True)],
        )
        found = yield from _search(batch, step, longest=False)
        nearer = (found.distances < sizes) | (cuts == 0)
        left[rest], shared[rest] = np.where(nearer, found.distances, sizes), cuts + found.lengths * nearer
    return Nearest(left, shared)


def nearest_to_targets(
    histories: Sequence[Sequence[Revision]], targets: Sequence[Tokens], *, step: int = 1
) -> Nearest:
    """`search_targets`, all at once."""
    return finished(search_targets(histories, targets, step=step))


def nearest_in_pairs(partials: Sequence[Tokens], targets: Sequence[Tokens], *, step: int = 1) -> Nearest:
    """`search_pairs`, all at once."""
    return finished(search_pairs(partials, targets, step=step))


class _Batch(NamedTuple):
    kept: Integers  # for each partial, tokens of the one before
    added: Integers
    codes: Codes  # of all the added tokens
    owners: Integers  # each partial's target
    sizes: Integers  # of the targets
    target_codes: Codes

    @classmethod
    def of(
        cls, kept: Integers, added: Sequence[Tokens], owners: Integers, targets: Sequence[Tokens]
    ) -> "_Batch":
        return cls(kept, _sizes(added), _codes(added), owners, _sizes(targets), _codes(targets))

    def only(self, chosen: Flags) -> "_Batch":
        """Some of the partials, with their targets. Only the first may be parted from the one before it."""
        kept, added, owners = self.kept[chosen], self.added[chosen], self.owners[chosen]
        codes = self.codes[chosen.repeat(self.added)]
        if kept[:1].any():
            before = slice(chosen.argmax())
            places = counting(self.kept[before], self.added[before])
            start = np.empty(places.max() + 1, np.uint32)
            start[places] = self.codes[: len(places)]  # the latest token at each place stays
            codes, added[0], kept[0] = np.concatenate([start[: kept[0]], codes]), kept[0] + added[0], 0
        needed = np.zeros(len(self.sizes), bool)
        needed[owners] = True
        target_codes = self.target_codes[needed.repeat(self.sizes)]
        return _Batch(kept, added, codes, (needed.cumsum() - 1)[owners], self.sizes[needed], target_codes)


class _Tree:
    """A batch's added tokens, numbered in order of depth. The root of them all is -1."""

    def __init__(self, batch: _Batch) -> None:
        count, depths = len(batch.codes), counting(batch.kept + 1, batch.added)
        small = np.min_scalar_type(depths.max(initial=0))  # which numpy sorts by radix
        order = depths.astype(small).argsort(kind="stable")
        numbers, nodes = np.arange(count), np.full(count + 1, -1)
        nodes[order] = numbers
        self.codes, self.depths = batch.codes.take(order), depths.take(order)
        self.owners = batch.owners.repeat(batch.added).take(order)
        # A node is the child of the one added just before it, or else the sibling of the last at its depth.
        before = order - 1
        self.parents = np.maximum.accumulate(
            np.where(depths.take(before) < self.depths, nodes.take(before), -1)
        )
        self.reach = int((numbers - self.parents).max(initial=0))
        # A partial ends at the last node that it added, or else at the latest of its depth.
        lasts, erasing = batch.added.cumsum() - 1, (batch.added == 0).nonzero()[0]
        self.ends = nodes.take(lasts)
        if len(erasing):
            keys = batch.kept[erasing] * count + lasts[erasing]
            self.ends[erasing] = (self.depths * count + order).searchsorted(keys, "right") - 1


def _search(batch: _Batch, step: int, *, longest: bool) -> Slices[Nearest]:
    """Splits the batch until it is of a modest size, and little of any column is padding."""
    count = len(batch.kept)
    found = Nearest(np.empty(count, np.int64), np.empty(count, np.int64))
    if not count:
        return found
    words, fewest = int(batch.sizes.max()) // 64 + 1, int(batch.sizes.min()) // 64 + 1
    if words >= 2 * fewest:
        chosen = (batch.sizes < 64 * (2 * fewest - 1))[batch.owners]
    else:
        if (
            len(batch.codes) - batch.added[0] <= _MOST_NODES
            and (len(batch.sizes) - 1) * words <= _MOST_TARGET_WORDS
        ):
            tree = _Tree(batch)
            if tree.reach * words <= _MOST_HELD_WORDS or count == 1:
                return (yield from _walk(batch, tree, words, step, longest))
        chosen = np.arange(count) < count // 2
    for part in chosen, ~chosen:
        yield
        found.distances[part], found.lengths[part] = yield from _search(
            batch.only(part), step, longest=longest
        )
    return found


def _walk(batch: _Batch, tree: _Tree, words: int, step: int, longest: bool) -> Slices[Nearest]:
    """Goes down the tree a slice at a time. The columns that may yet be parents are in a ring."""
    count = len(tree.codes)
    most = max(min(_SLICE_WORDS // words, count), 1)
    ring = (tree.reach // most + 2) * most
    columns = Columns(min(ring, count) + 1, words, most)  # the last place stays the root's
    parents = tree.parents if count <= ring else np.fmod(tree.parents, ring)
    matches = Matches(batch.target_codes, batch.sizes, words, tree.codes)
    is_end = np.zeros(count + 1, bool)
    is_end[tree.ends] = True
    distances, lengths = np.empty((2, count + 1), np.int64)
    for first in range(0, count, most):
        nodes, place = slice(first, min(first + most, count)), first % ring
        owners, depths, above = tree.owners[nodes], tree.depths[nodes], parents[nodes]
        masks = matches.masks(owners, tree.codes[nodes])
        levels = depths.searchsorted(np.arange(depths[0], depths[-1] + 2)).tolist()
        for level, (start, stop) in enumerate(pairwise(levels)):
            if not level % _SLICE_STEPS:
                yield
            columns.extend(above[start:stop], masks[start:stop], place + start)
        if len(ends := is_end[nodes].nonzero()[0]):
            heights, best = columns.lowest(place + ends, batch.sizes[owners[ends]], step, longest)
            distances[nodes][ends], lengths[nodes][ends] = heights + depths[ends], best
    found = Nearest(distances[tree.ends], lengths[tree.ends])
    if is_end[-1]:  # an empty partial is nearest to the shortest prefix
        empty = tree.ends < 0
        found.distances[empty] = found.lengths[empty] = np.minimum(batch.sizes[batch.owners[empty]], step)
    return found


def _integers(values: list[int]) -> Integers:
    return np.frombuffer(struct.pack(f"{len(values)}q", *values), np.int64)  # faster than `np.array`


def _sizes(runs: Iterable[Sequence[object]]) -> Integers:
    return _integers([*map(len, runs)])


def _codes(runs: Sequence[Tokens]) -> Codes:
    return np.frombuffer("".join(runs).encode("utf-32-le"), "<u4")
