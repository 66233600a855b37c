"""Tallies as Prometheus metrics.

Sums can fall (a partial shrinks, a reference is corrected), and Prometheus reads a counter that falls as
a restart. So a ratio is three gauges for each window: its value, its numerator and its denominator.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.registry import Collector

from asrwatch.core import reports
from asrwatch.core.plugins import Plugins
from asrwatch.core.scores import Declared, Distribution
from asrwatch.core.tallies import ByLabels, Labels, Tally, buckets_of
from asrwatch.core.windows import IN_MEMORY
from asrwatch.protocol import DistributionScore, RatioScore, Score
from asrwatch.server.alerts.watch import Watch
from asrwatch.server.links import Link
from asrwatch.server.pipeline import Pipeline

_BOUNDS = (0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 30, 60)
_LAST_BUCKETS = buckets_of(_BOUNDS).tolist()
_OUR_LABELS = re.compile(r"(window|percentile|outcome|le|quantile)$|[^a-zA-Z]")
_OUTCOMES = {"events": "scored", "rejected": "rejected", "duplicates": "duplicate", "dropped": "dropped"}
_COUNTS = {
    "sessions": ("counter", "Sessions begun"),
    "utterances": ("counter", "Utterances begun"),
    "gaps": ("gauge", "Events that `seq` shows to be missing"),
    "unmatched_references": ("gauge", "References that match no utterance or session"),
}


class Snapshot(Collector):
    """Copies the daemon's state when made, on the event loop. It may then be collected in any thread."""

    def __init__(
        self, pipeline: Pipeline, plugins: Plugins, watch: Watch, links: Sequence[Link], now: float
    ) -> None:
        self._plugins = plugins
        self._windows = {name: pipeline.windows.total(name, now).regroup(_exportable) for name in IN_MEMORY}
        self._families: dict[str, Metric] = {}
        self._add("open_sessions", "gauge", "Sessions now open", {}, pipeline.engine.open_sessions)
        self._add("store_up", "gauge", "Whether the last commit was stored", {}, not pipeline.store.problem)
        self._add("store_bytes", "gauge", "The size of what is stored", {}, pipeline.store.retention.bytes)
        self._add(
            "store_evicted",
            "counter",
            "Records deleted early, for room",
            {},
            pipeline.store.retention.evicted,
        )
        account = pipeline.vitals.account()
        self._add("events_received", "counter", "Events received since the start", {}, account["received"])
        self._add("events_pending", "gauge", "Events received and not yet counted", {}, account["pending"])
        for limit, times in pipeline.limits_met().items():
            self._add("limit_met", "counter", "Times that a limit was met", {"limit": limit}, times)
        health, firing = plugins.health, Counter(alert.name for alert in watch.firing())
        for metric in plugins.metrics:
            own = {"metric": metric}
            self._add(
                "plugin_up", "gauge", "0 if a metric is off or stuck", own, health.state(metric) == "on"
            )
            self._add("plugin_errors", "counter", "Errors raised by a metric", own, health.errors[metric])
            self._add("plugin_seconds", "counter", "Time spent in a metric", own, health.seconds[metric])
            self._add("plugin_missed", "counter", "Deferred jobs given up", own, health.missed[metric])
        for rule in watch.rules:
            self._add(
                "alert_firing",
                "gauge",
                "Groups for which a rule fires",
                {"alert": rule.name},
                firing[rule.name],
            )
        for number, link in enumerate(links):
            labels = {"role": link.role, "url": link.name, "link": str(number)}
            self._add("link_up", "gauge", "Whether a source or sink is connected", labels, link.up)
            self._add("link_failures", "counter", "Connections lost or refused", labels, link.failures)
            for name, kind, meaning, value, partition in link.readings():
                self._add(name, kind, meaning, {"partition": partition} if partition else {}, value)

    def collect(self) -> Iterable[Metric]:
        for labels, tally in (self._windows["all"] or ByLabels({(): Tally()})).items():
            self._add_totals(dict(labels), tally)
        for window, tallies in self._windows.items():
            for labels, tally in tallies.items():
                for name, score in reports.metrics(tally, self._plugins).items():
                    declared = self._plugins.scores[name]
                    for suffix, extra, value in _gauges(declared, score):
                        if value is not None:
                            where = dict(labels) | {"window": window} | extra
                            self._add(name + suffix, "gauge", declared.meaning, where, value)
        return self._families.values()

    def _add_totals(self, labels: dict[str, str], tally: Tally) -> None:
        for count, outcome in _OUTCOMES.items():
            where = labels | {"outcome": outcome}
            self._add("events", "counter", "Events received", where, tally.counts.get(count, 0))
        for count, (kind, meaning) in _COUNTS.items():
            self._add(count, kind, meaning, labels, tally.counts.get(count, 0))
        for name, score in self._plugins.scores.items():
            if isinstance(score, Distribution) and name in tally.buckets:
                self._add_histogram(score, labels, tally)

    def _add_histogram(self, score: Distribution, labels: dict[str, str], tally: Tally) -> None:
        coarse: Counter[int] = Counter()
        for bucket, number in tally.buckets[score.name].items():
            coarse[bisect_left(_LAST_BUCKETS, bucket)] += number
        bounds = [*(str(float(bound)) for bound in _BOUNDS), "+Inf"]
        family = self._family(score.name + _unit(score), "histogram", score.meaning)
        for bound, number in zip(bounds, accumulate(coarse[at] for at in range(len(bounds))), strict=True):
            family.add_sample(f"{family.name}_bucket", labels | {"le": bound}, number)
        for suffix, value in zip(("sum", "count"), tally.sums.get(score.name, (0, 0)), strict=True):
            family.add_sample(f"{family.name}_{suffix}", labels, value)

    def _add(self, name: str, kind: str, meaning: str, labels: dict[str, str], value: float) -> None:
        family = self._family(name, kind, meaning)
        family.add_sample(family.name + ("_total" if kind == "counter" else ""), labels, value)

    def _family(self, name: str, kind: str, meaning: str) -> Metric:
        if name not in self._families:
            self._families[name] = Metric(f"asrwatch_{name}", meaning, kind)
        return self._families[name]


def _gauges(declared: Declared, score: Score) -> Iterator[tuple[str, dict[str, str], float | None]]:
    """Each gauge of a score: its name's suffix, its own labels, and its value."""
    if isinstance(score, DistributionScore):
        for percentile, value in (("50", score.p50), ("95", score.p95), ("99", score.p99)):
            yield f"_percentile{_unit(declared)}", {"percentile": percentile}, value
        yield "_numerator", {}, (score.mean or 0) * score.count
        yield "_denominator", {}, score.count
    else:
        yield "", {}, score.value
    if isinstance(score, RatioScore):
        yield "_numerator", {}, score.numerator
        yield "_denominator", {}, score.denominator


def _unit(score: Declared) -> str:
    return "_seconds" if score.unit == "s" else ""


def _exportable(labels: Labels) -> Labels:
    """Gives labels names that Prometheus allows and that we do not use. Label sets made equal are pooled."""
    renamed = {
        ("label_" if _OUR_LABELS.match(name) else "") + re.sub(r"\W", "_", name, flags=re.ASCII): value
        for name, value in labels
        if value
    }
    return tuple(sorted(renamed.items()))
