"""How long the viewer waits. Where a time is missing there is no observation, never a 0.

A token of the final has settled at the first result from which the text up to it never changes again.
If `a b` shows at 1 s, `a c` at 2 s and the final `a b` at 3 s, `b` first showed at 1 s and settled at 3 s.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.distance.Prefix import similarity as common_prefix

from asrwatch.api import Distribution, Metric, Outs, Revision, Step, Utterance, hookimpl
from asrwatch.protocol import Result, Word

FIRST_PARTIAL = Distribution("first_partial_latency", "From the start of speech to the first partial", 0, "s")
FINAL = Distribution("final_latency", "From the end of speech to the final", 0, "s")
WORD = Distribution("word_latency", "From the end of a word until it settles", 0, "s")
SETTLE_TIME = Distribution("settle_time", "From when a final token first shows until it settles", 0, "s")
UPDATE_INTERVAL = Distribution("update_interval", "From one partial to the next", None, "s")


class Latency(Metric):
    scores = (FIRST_PARTIAL, FINAL, WORD, SETTLE_TIME, UPDATE_INTERVAL)
    plain_notes = True
    streams_only = True

    def on_steps(self, steps: Sequence[Step], outs: Outs) -> None:
        waits = [
            step.revision.since(step.previous) if step.previous and not step.final else None for step in steps
        ]
        outs.observe(UPDATE_INTERVAL, waits)
        timed = [at for at, step in enumerate(steps) if step.event.start is not None or step.event.words]
        outs[timed].observe(
            FIRST_PARTIAL, [self._first_wait(steps[at].utterance, steps[at].event) for at in timed]
        )

    def on_finals(self, steps: Sequence[Step], outs: Outs) -> None:
        settled = [step.utterance.settled() for step in steps]
        waits = map(Revision.since, chain(*settled), chain(*map(_first_shown, steps)))
        outs.repeat(list(map(len, settled))).observe(SETTLE_TIME, list(waits))
        outs.observe(FINAL, _times([it.event.t for it in steps]) - _times([_end(it.event) for it in steps]))

        words = [
            _word_endings(step.event.words, step.utterance) if step.event.words else () for step in steps
        ]
        shown = _times([it.t for own, ends in zip(settled, words, strict=True) if ends for it in own])
        outs.repeat(list(map(len, words))).observe(WORD, shown - _times([*chain(*words)]))

    def _first_wait(self, utterance: Utterance, event: Result) -> float | None:
        """Given once, at the first result that says when speech began."""
        if self.name in utterance.notes or not utterance.partials:
            return None
        start, shown = event.start, utterance.partials[0].t
        if start is None:
            start = min([word.start for word in event.words or () if word.start is not None], default=None)
        if start is None or shown is None:
            return None
        utterance.notes[self.name] = True
        return shown - start


def _times(times: list[float | None]) -> NDArray[np.float64]:
    return np.array(times, float)  # None becomes NaN


def _end(final: Result) -> float | None:
    if final.end is None and final.words:
        return max([word.end for word in final.words if word.end is not None], default=None)
    return final.end


def _first_shown(step: Step) -> list[Revision]:
    """For each token of the final, the first result that was right up to and including it."""
    shown: list[Revision] = []
    final = step.after
    right = most = 0  # tokens in common with it: of the result at hand, and of any so far
    for revision in step.utterance.partials:
        if (kept := revision.kept) <= right:
            right = kept + common_prefix(added := revision.added, final[kept : kept + len(added)])
            if right > most:
                shown += [revision] * (right - most)
                most = right
    return shown + [step.revision] * (len(final) - most)


def _word_endings(words: list[Word], utterance: Utterance) -> list[float | None]:
    """For each token of the final, the end of the word that it is the last of. A service may format its text
    apart from its words ("25" for "twenty five"), and then those words are left out."""
    spoken = list(map(utterance.vocabulary.encode, [word.text for word in words]))
    if len(joined := "".join(spoken)) == len(words) and all(spoken):
        ends = [word.end for word in words]
    else:
        ends = [
            None if left else word.end
            for word, tokens in zip(words, spoken, strict=True)
            for left in reversed(range(len(tokens)))
        ]
    if joined == utterance.tokens:
        return ends
    found: list[float | None] = [None] * len(utterance.tokens)
    for block in Levenshtein.editops(joined, utterance.tokens).as_matching_blocks():
        found[block.b : block.b + block.size] = ends[block.a : block.a + block.size]
    return found


@hookimpl
def asrwatch_metrics() -> list[type[Metric]]:
    return [Latency]
