"""The work that waits for the metrics. It is done in batches, which lets a metric vectorise."""

from collections.abc import Callable, Iterable
from inspect import isgeneratorfunction
from typing import Any, Generic, TypeVar

from asrwatch.core.health import OnError
from asrwatch.core.metric import Comparison, Metric, Notice, Summary
from asrwatch.core.plugins import Plugins
from asrwatch.core.sessions import Session
from asrwatch.core.sheets import Out, Outs
from asrwatch.core.slices import Slices, in_parts
from asrwatch.core.utterances import Step, Utterance

T = TypeVar("T")


class Work(Generic[T]):
    """The items that wait for one method of `Metric`, and the metrics that override it."""

    def __init__(self, plugins: Plugins, method: str, *, at_once: int) -> None:
        """A metric gets so many items `at_once`, which should take it a few milliseconds."""
        self._health = plugins.health
        self._at_once = at_once
        self.items: list[T] = []
        self.outs: list[Out] = []
        self._calls: list[tuple[str, Callable[[Any, Any], Any], bool]] = []
        for name, metric in plugins.metrics.items():
            for candidate, whole_list in ((method + "s", True), (method, False)):
                if getattr(type(metric), candidate, None) is not getattr(Metric, candidate, None):
                    self._calls.append((name, getattr(metric, candidate), whole_list))
                    break

    @property
    def wanted(self) -> bool:
        return bool(self._calls)

    def add(self, item: T, out: Out) -> None:
        self.items.append(item)
        self.outs.append(out)

    def run(self, on_error: OnError) -> Slices[None]:
        parts = zip(in_parts(self.items, self._at_once), in_parts(self.outs, self._at_once), strict=True)
        self.items, self.outs = [], []
        for items, outs in parts:
            together = Outs.of(outs)
            for name, call, whole_list in self._calls:
                if whole_list and isgeneratorfunction(call):
                    yield from self._health.step_through(name, call(items, together), on_error)
                else:
                    pairs: Iterable[Any] = (
                        [(items, together)] if whole_list else zip(items, outs, strict=True)
                    )
                    self._health.call(name, call, pairs, on_error)
                yield


class Agenda:
    def __init__(self, plugins: Plugins, on_error: OnError) -> None:
        self._on_error = on_error
        self._steps = Work[Step](plugins, "on_step", at_once=5000)
        self._runs = Work[list[Step]](plugins, "on_run", at_once=1000)
        self.repeats = Work[Step](plugins, "on_repeat", at_once=5000)
        self.finals = Work[Step](plugins, "on_final", at_once=700)
        self.abandoned = Work[Utterance](plugins, "on_abandon", at_once=1000)
        self.references = Work[Comparison](plugins, "on_reference", at_once=700)
        self.notices = Work[Notice](plugins, "on_event", at_once=5000)
        self.progress = Work[Session](plugins, "on_progress", at_once=2000)
        self.ends = Work[Session](plugins, "on_end", at_once=2000)
        self.summaries = Work[Summary](plugins, "on_summary", at_once=1000)
        self.wants_steps = self._steps.wanted or self._runs.wanted

    def start_run(self, step: Step, out: Out) -> None:
        """An utterance's later steps are appended to its `run`, until that is taken."""
        step.utterance.run = [step]
        self._runs.add(step.utterance.run, out)

    def run_steps(self) -> Slices[None]:
        """Does the work that comes first, and so need not wait for the rest."""
        for run, out in zip(self._runs.items, self._runs.outs, strict=True):
            run[0].utterance.run = None
            if self._steps.wanted:
                self._steps.items += run
                self._steps.outs += [out] * len(run)
        yield from self._run(self._steps, self._runs, self.repeats)

    def run(self) -> Slices[None]:
        """Does all the work, in the order that `Metric` promises."""
        yield from self.run_steps()
        yield from self._run(
            self.finals,
            self.abandoned,
            self.references,
            self.notices,
            self.progress,
            self.ends,
            self.summaries,
        )

    def _run(self, *works: Work[Any]) -> Slices[None]:
        for work in works:
            if work.items:
                yield from work.run(self._on_error)
