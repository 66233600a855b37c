"""Finds the numbers that a result and its reference write in different ways."""

import re
from collections.abc import Hashable, Iterable, Iterator
from typing import TypeAlias

from asrwatch.api import Offer
from asrwatch.plugins.normalisers.digits import Digits, Span, runs
from asrwatch.plugins.normalisers.numerals import Language, Read, numerals
from asrwatch.plugins.normalisers.passages import Passage

_Reading: TypeAlias = tuple[str, str]  # squeezed, and as it is
_Index: TypeAlias = dict[str, dict[_Reading, set[str]]]  # spellings, by a reading's head and by the reading

_HEAD = 4  # characters
_LONG = 2000  # characters of a reference, beyond which empty offers let the daemon turn to other work


class Numbers:
    """Those of one reference. Its results repeat each other, so each numeral or run is judged once."""

    def __init__(self, spelled: str) -> None:
        self._spelled = spelled
        self._said = Passage(spelled)
        self._digits = Digits(self._said.text)
        self._unread_runs = map(re.Match.span, runs(self._said.text))
        self._pause: list[Offer] = [(0, 0, "")] if len(spelled) > _LONG else []
        self._readings: dict[Hashable, list[_Reading]] = {}
        self._indexes: dict[Language, _Index] = {}
        self._by_numeral: dict[Hashable, set[str]] = {}
        self._by_run: dict[str, list[Offer]] = {}

    def offers(self, text: str) -> Iterator[Offer]:
        heard = Passage(text)
        for (start, stop), found, read in numerals(heard.text):
            key = read, found[0], found.groups()
            if (spellings := self._by_numeral.get(key)) is None:
                spellings = self._by_numeral[key] = self._as_said(found, read)
                yield from self._pause
            for spelling in spellings:
                yield start, stop, spelling
        for language in heard.languages:
            if language not in self._indexes:
                yield from self._index(language)
            if index := self._indexes[language]:
                yield from self._as_written(heard, index)
        for span in self._unread_runs:
            self._digits.add(span)
            yield from self._pause
        for run in runs(heard.text) if self._digits else ():
            if (offers := self._by_run.get(run[0])) is None:
                offers = self._by_run[run[0]] = self._regrouped(run[0])
                yield from self._pause
            at = run.start()
            for start, stop, spelling in offers:
                yield at + start, at + stop, spelling
        if heard.twos:
            yield from _each(heard.twos, self._spellings(self._said.twos))

    def _as_said(self, found: re.Match[str], read: Read) -> set[str]:
        """The reference's words for a heard numeral."""
        said = self._said
        return self._spellings(
            span
            for language in said.languages
            for short, reading in self._read(found, read, language)
            if short in said.squeezed
            for span in said.find(reading)
        )

    def _as_written(self, heard: Passage, index: _Index) -> Iterator[Offer]:
        """The reference's numerals, where their readings are heard."""
        text, slow = heard.squeezed, len(heard.text) > _LONG
        for head, readings in index.items():
            if head in text:
                for (short, reading), spellings in readings.items():
                    if short in text:
                        yield from _each(heard.find(reading), spellings)
                    if slow:
                        yield from self._pause
            elif slow:
                yield from self._pause

    def _regrouped(self, run: str) -> list[Offer]:
        said, heard = self._digits, Digits(run)
        heard.add((0, len(run)))
        pairs = [*heard.alike(said), *((here, there) for there, here in said.alike(heard))]
        return [offer for here, there in pairs for offer in _each(here, self._spellings(there))]

    def _index(self, language: Language) -> Iterator[Offer]:
        """Lists the readings of the reference's numerals. It yields only pauses."""
        index: _Index = {}
        for (start, stop), found, read in numerals(self._said.text):
            spelling = self._spelled[start:stop]
            for reading in self._read(found, read, language):
                index.setdefault(reading[0][:_HEAD], {}).setdefault(reading, set()).add(spelling)
            yield from self._pause
        self._indexes[language] = index

    def _read(self, found: re.Match[str], read: Read, language: Language) -> list[_Reading]:
        key = read, found[0], found.groups(), language
        if key not in self._readings:
            self._readings[key] = [(it.replace(" ", "").lstrip("-"), it) for it in set(read(found, language))]
        return self._readings[key]

    def _spellings(self, spans: Iterable[Span]) -> set[str]:
        return {self._spelled[start:stop] for start, stop in spans}


def _each(spans: Iterable[Span], spellings: set[str]) -> list[Offer]:
    return [(start, stop, spelling) for start, stop in spans for spelling in spellings]
