"""The jobs that metrics defer, from when they are set aside until their results are counted.

Nothing here runs in another thread: the host takes a batch, has it computed, and brings it back.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from inspect import isgeneratorfunction
from itertools import chain, starmap
from math import inf
from typing import Any

from msgspec import Struct

from asrwatch.core.ledger import Claim, Ledger
from asrwatch.core.plugins import Plugins
from asrwatch.core.slices import Slices, finished

MOST_WAITING = 100_000  # for one metric, beyond which the oldest are missed
_LARGEST_BATCH = 1000


class _Job(Struct, gc=False):
    job: Any
    out: Claim
    since: float = inf  # the time of the first commit that it missed


class _Failure(Struct):
    error: Exception


class Batch:
    def __init__(self, name: str, compute: Callable[[Sequence[Any]], Any], jobs: list[_Job]) -> None:
        self.name = name
        self.jobs = jobs
        self._compute = compute
        self.on_the_loop = isgeneratorfunction(compute)
        self._given = [job.job for job in jobs]
        self.results: list[Any] = []

    def computing(self) -> Slices[None]:
        """If the batch fails, each job is tried alone. Unless it is `on_the_loop`, this blocks."""
        self.results = yield from self._attempt(self._given)
        if len(self._given) > 1 and isinstance(self.results[0], _Failure):
            self.results = []
            for job in self._given:
                self.results += yield from self._attempt([job])

    def _attempt(self, jobs: list[Any]) -> Slices[list[Any]]:
        try:
            results = (yield from self._compute(jobs)) if self.on_the_loop else self._compute(jobs)
            return [result for _, result in zip(jobs, results, strict=True)]
        except Exception as error:
            return [_Failure(error)]


class Backlog:
    def __init__(self, plugins: Plugins, ledger: Ledger) -> None:
        self._plugins = plugins
        self._ledger = ledger
        self.waiting: dict[str, deque[_Job]] = {}
        self._running: dict[str, Batch] = {}

    def collect(self) -> None:
        """Takes over what the metrics have deferred."""
        for name, metric in self._plugins.metrics.items():
            if metric._deferred:
                self.waiting.setdefault(name, deque()).extend(starmap(_Job, metric._deferred))
                metric._deferred.clear()

    def take(self) -> list[Batch]:
        """The next batch of each metric that has jobs waiting, and none running."""
        batches = []
        for name, queue in self.waiting.items():
            if queue and name not in self._running:
                jobs = [queue.popleft() for _ in range(min(len(queue), _LARGEST_BATCH))]
                batches.append(Batch(name, self._plugins.metrics[name].compute, jobs))
        self._running |= {batch.name: batch for batch in batches}
        return batches

    def deliver(self, batch: Batch) -> None:
        """Hands a computed batch to its metric, unless it was given up meanwhile."""
        del self._running[batch.name]
        self._plugins.health.stuck.discard(batch.name)
        metric = self._plugins.metrics[batch.name]

        def on_result(job: _Job, result: Any) -> None:
            if type(result) is _Failure:
                raise result.error
            metric.on_result(job.job, result, self._ledger.reissue(job.out))

        done = zip(batch.jobs, batch.results, strict=False)
        self._plugins.health.call(batch.name, on_result, done, self._ledger.blame)
        self.collect()

    def run_inline(self) -> None:
        while batches := self.take():
            for batch in batches:
                finished(batch.computing())
                self.deliver(batch)

    def expire(self, now: float) -> None:
        """Gives up the overdue. Call it at each commit."""
        for job in self._jobs():
            if job.since == inf:
                job.since = now
        for name, queue in self.waiting.items():
            overdue, missed = now - self._plugins.metrics[name].deadline, self._plugins.health.missed
            if (batch := self._running.get(name)) and batch.jobs and batch.jobs[0].since < overdue:
                missed[name] += len(batch.jobs)
                batch.jobs = []
                self._plugins.health.stuck.add(name)
            while queue and (queue[0].since < overdue or len(queue) > MOST_WAITING):
                missed[name] += 1
                queue.popleft()

    def claims(self) -> Iterator[Claim]:
        """What must stay in memory for results yet to come."""
        return (job.out for job in self._jobs())

    def _jobs(self) -> Iterator[_Job]:
        return chain(*self.waiting.values(), *(batch.jobs for batch in self._running.values()))
