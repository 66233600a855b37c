"""Finds each event's session, labels it, and turns away repeats and what is over a limit."""

from collections.abc import Callable, Iterable
from typing import Any

from asrwatch.core import sequence
from asrwatch.core.agenda import Agenda
from asrwatch.core.ledger import Ledger
from asrwatch.core.lifecycle import DUPLICATE, SCORED, Lifecycle
from asrwatch.core.limits import Exceeded, LabelBudget
from asrwatch.core.plugins import Plugins
from asrwatch.core.roster import Roster
from asrwatch.core.sessions import Session
from asrwatch.core.sheets import Out, count
from asrwatch.protocol import EVENT_TYPES, End, Event, Final, Origin, Partial, Reference, Rejection
from asrwatch.protocol.events import MAX_LABELS

REUSE_ID_AFTER = 600  # seconds after `end`, from which the same id means a new session
BATCH = 2_000_000  # characters of waiting work, an event costing 100 more than its text

_MOST_LOAD = BATCH * 23 // 20  # the daemon scores sooner. Much more could overrun the vocabulary.
_LARGEST_GAP = 10**6  # so that numbers which do not count up cannot overflow a total
_MAX_PRODUCERS = 64  # remembered in a session


class _Unfit(Exception):
    """Rejects the event at hand."""


class Intake:
    def __init__(
        self,
        plugins: Plugins,
        roster: Roster,
        ledger: Ledger,
        agenda: Agenda,
        lifecycle: Lifecycle,
        labels: LabelBudget,
        score: Callable[[], None],
    ) -> None:
        """`score` gives the metrics all the work that waits."""
        self._plugins, self._roster, self._ledger, self._agenda = plugins, roster, ledger, agenda
        self._lifecycle, self._labels, self._score = lifecycle, labels, score
        self.load = 0
        self.taken = 0  # events, since the last commit

    def feed(
        self, events: Iterable[Event | Rejection], now: float | None, origin: Origin, streamed: bool
    ) -> list[Rejection]:
        rejections = []
        longest, find = self._roster.limits.utterance_tokens, self._roster.sessions.get
        lifecycle = self._lifecycle
        event: Any
        index = -1
        for index, event in enumerate(events):
            try:
                kind = type(event)  # `isinstance` is slow on msgspec's types
                if kind is Rejection:
                    raise _Unfit(event.error)
                if kind is Partial and (size := len(event.text)) <= longest:  # nearly all the traffic
                    self.load += 100 + size
                else:
                    self.weigh(event)

                session = find(event.session or origin.session)
                if session is None or origin is not session.origin or session.record.state == "ended":
                    session = self._enter(event, origin, now or 0.0, streamed)
                if event.labels and event.labels != session.stated:
                    self._label(session, event, origin)
                out = session.out or self._ledger.gain(session)

                try:
                    if event.seq is not None and not self._admit(session, event.producer or "", event.seq):
                        outcome = DUPLICATE
                    elif kind is Partial or kind is Final:
                        outcome = lifecycle.result(session, event, now)
                    else:
                        outcome = lifecycle.other(session, event, now or 0.0)
                except Exceeded:
                    _withdraw(session, event, out)
                    raise
                if outcome is SCORED:
                    out.events += 1
                    session.record.last_event = now or 0.0
                else:
                    count(out, outcome)
            except (_Unfit, Exceeded) as error:
                rejections.append(Rejection(str(error), index))
                self._ledger.count(self._labels.admit(tuple(sorted(origin.labels.items()))), "rejected")
            if self.load > _MOST_LOAD:
                self._score()
        self.taken += index + 1
        return rejections

    def weigh(self, event: Event) -> None:
        """Adds an event to the load. Raises if it is too long, or if a metric refuses it."""
        texts: tuple[str, ...] = ()
        if type(event) is Final:
            texts = event.text, event.reference or ""
        elif type(event) is Partial or type(event) is Reference:
            texts = (event.text,)
        elif type(event) not in EVENT_TYPES:
            self._ask_metrics(event)
        self.load += 100
        for text in texts:
            self.load += 4 * len(text) if type(event) is Reference else len(text)
            if len(text) > self._roster.limits.utterance_tokens < len(self._roster.vocabulary.encode(text)):
                field = "text" if text is texts[0] else "reference"
                raise Exceeded(self._roster.limits, "utterance_tokens", f"tokens at `$.{field}`")

    def _enter(self, event: Event, origin: Origin, now: float, streamed: bool) -> Session:
        """An event's session, where that is not simply the one that was open for the same origin."""
        if (id := event.session or origin.session) is None:
            raise _Unfit("Object missing required field `session`")
        session = self._find(id, event, origin, now)
        event.session = session.id  # for whoever records it
        session.record.streamed |= streamed
        if origin is not session.origin:
            self._label(session, event, origin)
        return session

    def _ask_metrics(self, event: Event) -> None:
        for name, metric in self._plugins.metrics.items():
            try:
                reason = metric.refuses(event)
            except Exception as error:
                self._ledger.blame(name, error)
            else:
                if reason:
                    raise _Unfit(reason)

    def _find(self, id: str, event: Event, origin: Origin, now: float) -> Session:
        """The session that an event belongs to, which is not always the one that last had its id."""
        session = self._roster.sessions.get(id) or self._roster.recall(id, now)
        record = session.record
        if record.state == "ended" and now - (record.finished or now) >= REUSE_ID_AFTER:
            redelivered = event.producer and _seen(session, event)
            if not (redelivered or isinstance(event, (Reference, End))):
                return self._roster.start(id, now)
        # One call under two topics or URLs, such as two engines', is two sessions.
        if others := [
            value for name, value in origin.labels.items() if record.origin.get(name, value) != value
        ]:
            return self._find(f"{id}@{'/'.join(others)}", event, origin, now)
        return session

    def _label(self, session: Session, event: Event, origin: Origin) -> None:
        if _seen(session, event):
            return
        labels = tuple(sorted((origin.labels | session.labels | (event.labels or {})).items()))
        if len(labels) > MAX_LABELS:
            raise _Unfit(f"Expected at most {MAX_LABELS} labels in a session - at `$.labels`")
        session.origin, session.stated = origin, event.labels
        session.record.origin |= origin.labels
        if (
            labels != session.record.labels
            and (labels := self._labels.admit(labels)) != session.record.labels
        ):
            if session.out and session.record.begun:  # what it has done so far goes under the old labels
                self._agenda.progress.add(session, session.out)
                self._score()
            session.record.labels, session.out = labels, None
            for utterance in session.utterances.values():
                utterance.out = None

    def _admit(self, session: Session, producer: str, seq: int) -> bool:
        seen = session.record.seen
        if producer not in seen:
            seen[producer] = []
            if len(seen) > _MAX_PRODUCERS:
                del seen[next(iter(seen))]
        missing = sequence.admit(seen[producer], seq)
        if missing and session.out:
            count(session.out, "gaps", min(missing, _LARGEST_GAP))
        return missing is not None


def _withdraw(session: Session, event: Event, out: Out) -> None:
    """Lets a refused event be sent again."""
    if event.seq is not None:
        missing = sequence.withdraw(session.record.seen[event.producer or ""], event.seq)
        count(out, "gaps", max(missing, -_LARGEST_GAP))


def _seen(session: Session, event: Event) -> bool:
    return event.seq is not None and sequence.has(session.record.seen.get(event.producer or ""), event.seq)
