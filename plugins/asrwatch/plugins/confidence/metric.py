"""Each final goes to the head that its labels choose, in batches off the event loop."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta, Struct, convert, field
from rapidfuzz.distance import Levenshtein

from asrwatch.api import (
    Bins,
    Comparison,
    Derived,
    Metric,
    Out,
    Outs,
    Ratio,
    Settings,
    Step,
    Summary,
    Utterance,
    hookimpl,
)
from asrwatch.plugins.confidence import estimate, quality
from asrwatch.plugins.confidence.evidence import Note, take_notes
from asrwatch.plugins.confidence.features import Array
from asrwatch.plugins.confidence.heads import STREAM_HEAD, Head, is_good
from asrwatch.protocol import DerivedScore

log = logging.getLogger("asrwatch")

CONFIDENCE = Ratio("confidence", "A head's probability that a final is good enough", best=1)
ENGINE_CONFIDENCE = Ratio("engine_confidence", "The engine's own confidence in its finals", best=1)
MISFIT_RATE = Ratio("confidence_misfit_rate", "Share of finals that their head could not score", best=0)
GOOD = Bins("confidence_of_good", "Finals that proved good, by their confidence")
BAD = Bins("confidence_of_bad", "Finals that proved bad, by their confidence")

# What an utterance keeps: a `Note` and a `_Forecast`. Either may be None, and the store makes each a list.
_EVIDENCE, _FORECAST = range(2)
_BLANK = [None, None]
_MOST_ERRORS = 1e5  # that a head may expect in one final

Prediction = list[float]  # the probability of being good and the errors expected, or NaN for a misfit


def _judged(measure: str, meaning: str, best: float) -> Derived:
    def derive(pooled: Mapping[str, Any]) -> DerivedScore:
        good, bad = pooled[GOOD.name], pooled[BAD.name]
        value = quality.MEASURES[measure](quality.Outcomes.of_bins(good, bad)) if good or bad else None
        return DerivedScore(None if value is None else round(value, 6))

    return Derived(f"confidence_{measure}", meaning, best, derive=derive, pooled_only=True)


JUDGED = (
    _judged("auroc", "How well confidence ranks good finals above bad ones", best=1),
    _judged("nce", "Normalised cross entropy: 0 is no better than a constant", best=1),
    _judged("calibration_error", "The mean gap between confidence and the share of good finals", best=0),
)


class HeadChoice(Struct, frozen=True, forbid_unknown_fields=True):
    path: str
    labels: dict[str, str] = field(default_factory=dict)


class ConfidenceSettings(Settings, frozen=True):
    heads: Annotated[
        tuple[HeadChoice, ...],
        Meta(
            description="Your own heads, each a `path` and the `labels` that choose it. The first match wins"
        ),
    ] = ()
    stream_head: Annotated[bool, Meta(description="Whether the built-in head scores all other finals")] = True


class _Forecast(NamedTuple):
    size: int
    errors: float = 0
    confidence: float | None = None
    limit: float = 0


class _Final(Struct, gc=False):
    kept: list[Any]
    note: Note
    head: Head


class _Graded(Struct, gc=False):
    kept: list[Any]
    errors: int
    spoken: int


class Confidence(Metric):
    settings = ConfidenceSettings()
    scores = (CONFIDENCE, ENGINE_CONFIDENCE, MISFIT_RATE, *JUDGED, GOOD, BAD, *estimate.SCORES)
    streams_only = True

    def start(self) -> None:
        choices = [*self.settings.heads, *[HeadChoice(str(STREAM_HEAD))] * self.settings.stream_head]
        self._heads = [(choice.labels.items(), Head(Path(choice.path))) for choice in choices]
        self._choose = lru_cache(4096)(self._first_match)
        self._warned: set[tuple[Head, str]] = set()

    def on_finals(self, steps: Sequence[Step], outs: Outs) -> None:
        for step, note, out in zip(steps, take_notes(steps), outs, strict=True):
            kept = step.utterance.notes[self.name] = [note, None]
            if note.engine_confidence is not None:
                out.add(ENGINE_CONFIDENCE, note.engine_confidence)
            if head := self._choose(tuple(step.utterance.labels.items())):
                self.defer(_Final(kept, note, head), out)
            else:
                _expect(kept, _Forecast(note.length + 1), out)

    def on_abandon(self, utterance: Utterance, out: Out) -> None:
        """No head scores it, so the estimate takes its errors from the sample alone."""
        if utterance.final is None:  # else it has gone on since
            kept = utterance.notes[self.name] = [None, None]
            _expect(kept, _Forecast(len(utterance.tokens) + 1), out)

    def on_reference(self, comparison: Comparison, out: Out) -> None:
        utterance, reference = comparison.utterance, comparison.reference
        kept = utterance.notes.get(self.name, _BLANK)
        graded = _Graded(kept, Levenshtein.distance(reference, utterance.tokens), len(reference))
        if kept[_EVIDENCE] and not kept[_FORECAST]:
            self.defer(graded, out)  # to come after its final's result
        else:
            _count_reference(graded, out)

    def on_summary(self, summary: Summary, out: Out) -> None:
        estimate.add_session(summary, out)

    def compute(self, jobs: Sequence[_Final | _Graded]) -> list[Prediction]:
        fitting: dict[Head, dict[int, Note]] = defaultdict(dict)
        for at, job in enumerate(jobs):
            if type(job) is _Final:
                if misfit := job.head.card.inputs.misfit(job.note):
                    self._warn(job.head, f"a final has {misfit}")
                else:
                    fitting[job.head][at] = job.note
        predictions = np.full((len(jobs), 2), np.nan)
        for head, notes in fitting.items():
            predictions[list(notes)] = self._predict(head, list(notes.values()))
        # The last digits of float32 depend on the batch, which differs live and offline.
        return list(predictions.round(4).tolist())

    def on_result(self, job: _Final | _Graded, result: Prediction, out: Out) -> None:
        if type(job) is _Final:
            _count_final(job, result, out)
        elif type(job) is _Graded:
            _count_reference(job, out)

    def _first_match(self, labels: tuple[tuple[str, str], ...]) -> Head | None:
        matching = (head for wanted, head in self._heads if wanted <= set(labels))
        return next((head for head in matching if head.card.speaks(dict(labels))), None)

    def _predict(self, head: Head, notes: list[Note]) -> Array:
        """A final on which the head raises is a misfit, and costs the others nothing."""
        try:
            return np.transpose(head.predict(notes))
        except Exception as error:
            self._warn(head, f"it raised {type(error).__name__}")
            if len(notes) == 1:
                return np.full((1, 2), np.nan)
        return np.concatenate([self._predict(head, [note]) for note in notes])

    def _warn(self, head: Head, cause: str) -> None:
        if (head, cause) not in self._warned:
            self._warned.add((head, cause))
            log.warning("The head %s cannot score: %s. See %s", head.name, cause, MISFIT_RATE.name)


def evidence_of(utterance: Utterance) -> Note | None:
    """None for what was abandoned or blank."""
    evidence = utterance.notes.get(Confidence.name, _BLANK)[_EVIDENCE]
    return convert(evidence, Note) if evidence else None


def _count_final(job: _Final, prediction: Prediction, out: Out) -> None:
    (probability, errors), size = prediction, job.note.length + 1
    if probability >= 0 and errors <= _MOST_ERRORS:  # neither holds for NaN
        out.add(MISFIT_RATE, 0)
        out.add(CONFIDENCE, probability)
        _expect(job.kept, _Forecast(size, errors, probability, job.head.card.limit), out)
    else:
        out.add(MISFIT_RATE, 1)
        _expect(job.kept, _Forecast(size), out)


def _expect(kept: list[Any], forecast: _Forecast, out: Out) -> None:
    kept[_FORECAST] = forecast
    out.add(estimate.EXPECTED, forecast.errors, forecast.size)


def _count_reference(job: _Graded, out: Out) -> None:
    size, expected, confidence, limit = job.kept[_FORECAST] or _Forecast(0)  # blank, or its job was missed
    out.add(estimate.SAMPLE_ERRORS, job.errors, job.spoken)
    out.add(estimate.SAMPLE_EXPECTED, expected, size)
    if confidence is not None:
        out.put(GOOD if is_good(job.errors, job.spoken, limit) else BAD, quality.bin_of(confidence))


@hookimpl
def asrwatch_metrics() -> list[type[Metric]]:
    return [Confidence]
