"""How well the words that matter most are heard: product names, commands, places, in any script.

With the terms `Acme Cloud` and `拿铁`, the final `acme loud 拿铁 拿铁` against the reference
`Acme Cloud 拿铁` has recall and precision 1/2.
Terms are matched as tokens, the longest first, and never overlap.
"""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated

from msgspec import Meta

from asrwatch.api import (
    Comparison,
    Distribution,
    Metric,
    Out,
    Ratio,
    Settings,
    Step,
    Tokens,
    Vocabulary,
    hookimpl,
    read_lines,
)
from asrwatch.protocol import AsrwatchError

RECALL = Ratio("key_term_recall", "Share of the key terms said that are in the final", best=1)
PRECISION = Ratio("key_term_precision", "Share of the key terms in the final that were said", best=1)
SETTLE_TIME = Distribution(
    "key_term_settle_time", "From the first guess at a key term until it settles", 0, "s"
)


class TermSettings(Settings, frozen=True):
    terms: Annotated[tuple[str, ...], Meta(description="Words or phrases")] = ()
    file: Annotated[str | None, Meta(description="A text file with more, one a line")] = None


class KeyTerms(Metric):
    name = "key_terms"
    settings = TermSettings()
    scores = (RECALL, PRECISION, SETTLE_TIME)

    def start(self) -> None:
        listed = read_lines(self.settings.file) if self.settings.file else ()
        self._terms = (*self.settings.terms, *listed)
        encode = Vocabulary().encode
        if empty := [term for term in self._terms if not encode(term)]:
            raise AsrwatchError(f"The term {empty[0]!r} has no letter or digit")
        self._finder = lru_cache(maxsize=1)(lambda vocabulary: _Finder(self._terms, vocabulary))

    def on_final(self, step: Step, out: Out) -> None:
        if not self._terms or not (found := list(self._finder(step.utterance.vocabulary).find(step.after))):
            return
        settled, revisions = step.utterance.settled(), iter([*step.utterance.partials, step.revision])
        guess = next(revisions)
        for start, term in found:
            while guess.kept + len(guess.added) <= start:  # the first result with a token in the term's place
                guess = next(revisions)
            if (wait := settled[start + len(term) - 1].since(guess)) is not None:
                out.observe(SETTLE_TIME, wait)

    def on_reference(self, comparison: Comparison, out: Out) -> None:
        if self._terms:
            find = self._finder(comparison.utterance.vocabulary).find
            said, heard = (
                Counter(term for _, term in find(it))
                for it in (comparison.reference, comparison.utterance.tokens)
            )
            out.add(RECALL, (said & heard).total(), said.total())
            out.add(PRECISION, (said & heard).total(), heard.total())


class _Finder:
    def __init__(self, terms: tuple[str, ...], vocabulary: Vocabulary) -> None:
        self._terms = set(map(vocabulary.encode, terms))
        self._lengths: dict[Tokens, list[int]] = {}  # by first token, the longest first
        for first, length in sorted({(term[0], len(term)) for term in self._terms}, reverse=True):
            self._lengths.setdefault(first, []).append(length)

    def find(self, tokens: Tokens) -> Iterator[tuple[int, Tokens]]:
        """Each term in the tokens, with where it starts."""
        free = 0
        for at, token in enumerate(tokens):
            for length in self._lengths.get(token, ()) if at >= free else ():
                if (term := tokens[at : at + length]) in self._terms:
                    free = at + len(term)
                    yield at, term
                    break


@hookimpl
def asrwatch_metrics() -> list[type[Metric]]:
    return [KeyTerms]
