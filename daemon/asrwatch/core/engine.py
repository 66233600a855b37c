"""Events in, commits out. The daemon and `asrwatch score` both drive this."""

from collections.abc import Iterable, Mapping
from math import inf

from asrwatch.core.agenda import Agenda
from asrwatch.core.backlog import Backlog
from asrwatch.core.custody import Custody
from asrwatch.core.intake import BATCH, Intake
from asrwatch.core.ledger import Ledger
from asrwatch.core.lifecycle import Lifecycle
from asrwatch.core.limits import OFFLINE, Exceeded, LabelBudget, Limits
from asrwatch.core.metric import Summary
from asrwatch.core.normalising import DEFAULT, Choice, Normalisers
from asrwatch.core.packing import Names, Table
from asrwatch.core.plugins import Plugins
from asrwatch.core.records import SHELF, Archive, Commit, Transcript
from asrwatch.core.references import References
from asrwatch.core.roster import Roster
from asrwatch.core.slices import Slices, finished, in_parts
from asrwatch.core.tallies import Labels
from asrwatch.protocol import AsrwatchError, Event, Origin, Reference, Rejection

_NOWHERE = Origin()
_RIPE = 2000  # sessions
_WARM = BATCH // 7


class Engine:
    """Not thread-safe. Times are Unix seconds, and offline there are none.

    While the `Slices` of one method are under way, no other that changes anything may be called.
    """

    def __init__(
        self,
        plugins: Plugins,
        *,
        normaliser: Choice = DEFAULT,
        archive: Archive | None = None,
        now: float = 0.0,
        inline: bool = True,
        private: bool = False,
        limits: Limits = OFFLINE,
        known_labels: Iterable[Labels] = (),
        lifecycle: type[Lifecycle] = Lifecycle,
    ) -> None:
        """With an archive, takes up the sessions that were open in it.

        Unless `inline`, the caller has the metrics' deferred jobs computed, from `backlog`.
        If `private`, no commit holds any text.
        """
        self._inline = inline
        self._stepped = 0  # how much of the load has had its steps scored
        self._roster = roster = Roster(archive, limits, private=private)
        self._ledger = ledger = Ledger(plugins, archive.names if archive else Names())
        self._agenda = agenda = Agenda(plugins, ledger.blame)
        self.backlog = Backlog(plugins, ledger)
        self.normalisers = Normalisers(normaliser, plugins.normalisers, ledger.blame)
        self._references = References(roster, ledger, agenda, self.normalisers)
        self._lifecycle = lifecycle(roster, ledger, agenda, self._references)
        self._labels = LabelBudget(limits, known_labels)
        self._intake = Intake(plugins, roster, ledger, agenda, self._lifecycle, self._labels, self.score)
        self._custody = Custody(roster, linger=private)
        roster.resume(now)
        ledger.scribe.clear(shelves := set(archive.shelves() if archive else ()))
        for session in roster.open:
            if private:
                ledger.erase(session)
            elif session.record.serial // SHELF in shelves:
                ledger.touch(session, None)

    @property
    def open_sessions(self) -> int:
        return sum(session.record.begun for session in self._roster.open)

    @property
    def loaded(self) -> bool:
        """Whether a whole batch waits to be scored."""
        return self._intake.load > BATCH

    @property
    def cooling(self) -> bool:
        """Whether the steps that wait are about to leave the processor's cache, so `stepping` would pay."""
        return self._intake.load - self._stepped > _WARM

    @property
    def ripe(self) -> bool:
        """Whether many sessions have had several events since the last commit, and most have had none.

        That happens when a busy daemon takes its connections in turn. Their next events are then a whole
        round away, so to commit now costs nothing extra, and finds them still in the processor's cache.
        """
        changed = len(self._ledger.changed)
        return _RIPE <= changed <= len(self._roster.open) / 2 and self._intake.taken >= 2 * changed

    @property
    def limits_met(self) -> dict[str, int]:
        """How often each limit that rejects nothing has been met."""
        return self._labels.pooled | {"vocabulary_words": self._roster.renewals}

    def feed(
        self,
        events: Iterable[Event | Rejection],
        now: float | None = None,
        origin: Origin = _NOWHERE,
        *,
        streamed: bool = False,
    ) -> list[Rejection]:
        """Takes events that arrived at `now`. Counts and returns every rejection, the framing's too.

        If they are `streamed`, that is a stream's time, and their sessions idle out by it alone.
        """
        return self._intake.feed(events, now, origin, streamed)

    def expire(self, silent_since: float = inf, now: float = 0.0, *, streamed: bool = False) -> None:
        """Closes the sessions that have had no event since then: by default, all."""
        for session in [it for it in self._roster.open if it.record.last_event <= silent_since]:
            if session.record.streamed == streamed:
                late = silent_since - session.record.last_event if streamed else 0  # a stream's clock leaps
                self._lifecycle.finish(session, "idle", now - late)

    def excuse(self, now: float) -> None:
        """Counts every session's silence from now, because the clock has jumped."""
        for session in self._roster.open:
            if not session.record.streamed:
                session.record.last_event = now

    def forget(self, before: float, now: float) -> None:
        """Lets go of old text in sessions that are still open, which the store alone would keep for ever."""
        for session in self._roster.open:
            if session.record.started < before and not session.record.streamed:
                self._lifecycle.forget(session, before, now)
            elif session.record.started < before:  # a stream may be far behind
                self._lifecycle.forget(session, before - max(0, now - session.record.last_event), now)

    def close(self, id: str, now: float) -> bool:
        """Ends a session with no event. False if it was not open."""
        session = self._roster.sessions.get(id)
        if not session or session.record.state != "open":
            return False
        self._lifecycle.finish(session, "ended", now)
        return True

    def erase(self, id: str) -> list[str]:
        """Has the text of every session of a call deleted, and no more of it stored. Gives their ids."""
        self.score()
        family = self._roster.family(id)
        for session in family:
            self._references.erase(session)
        self._custody.dismiss(family)
        return sorted({session.id for session in family})

    def annotate(self, serial: int, number: int, text: str) -> bool:
        """Gives a closed utterance a targeted reference. False if there is no such utterance."""
        try:
            self._intake.weigh(Reference(text=text))
        except Exceeded as error:
            raise AsrwatchError(str(error)) from None
        session = self._roster.numbered(serial)
        utterance = session and self._roster.numbered_utterance(session, number)
        if not (session and utterance and utterance.record.state != "open"):
            return False
        if self._references.attach(session, utterance, Transcript(text, targeted=True)):
            self._references.unsettled.add(session)
        return True

    def is_unmatched(self, reference: Reference, origin: Origin) -> bool:
        """Whether a reference that has been committed found nothing to be scored against, so far."""
        return self._references.is_unmatched(reference.session or origin.session or "", reference.utterance)

    def score(self) -> None:
        finished(self.scoring())

    def stepping(self) -> Slices[None]:
        """Gives the metrics the steps that wait. Other work gains more from waiting for a whole batch."""
        self._stepped = self._intake.load
        yield from self._agenda.run_steps()

    def scoring(self) -> Slices[None]:
        """Gives the metrics all the work that waits."""
        yield from self._references.settle()
        yield from self._agenda.run()
        self.backlog.collect()
        if self._inline:
            self.backlog.run_inline()
        self._intake.load = self._stepped = 0
        self._roster.renew_vocabulary_if_full()

    def counting(self, now: float, at: float | None = None) -> Slices[None]:
        """Scores all that waits, and counts it `at` a time: by default, now."""
        for session in self._ledger.changed:
            if session.out and session.record.begun:
                self._agenda.progress.add(session, session.out)
                late_reference = session.record.last_event > (session.record.finished or inf)
                if not late_reference:
                    self._ledger.hear(session)
        yield from self.scoring()
        if self._agenda.summaries.wanted and (sessions := self._ledger.to_summarise()):
            yield from self._ledger.fold(at or now)
            for some in in_parts(sessions, 200):
                table = Table([session.record.tally for session in some], self._ledger.names)
                for row, session in enumerate(some):
                    time = session.record.finished or session.record.last_event
                    out = self._ledger.rule(session, None, "summary", time)
                    self._agenda.summaries.add(Summary(session, table, row), out)
                yield
            yield from self.scoring()
        self.backlog.expire(now)
        yield from self._ledger.fold(at or now)

    def wind_up(self) -> None:
        """Has the next commit clear the journal, which makes the next start quicker."""
        self._ledger.scribe.clear()

    def flush(self, now: float = 0.0, at: float | None = None) -> Commit:
        return finished(self.flushing(now, at))

    def flushing(self, now: float, at: float | None = None) -> Slices[Commit]:
        """Counts all that waits, and gives what has changed since the last flush."""
        yield from self.counting(now, at)
        self._intake.taken = 0
        self._custody.note(self._ledger.changed, at or now)
        return (yield from self._ledger.commit(at or now))

    def release(self) -> None:
        finished(self.releasing())

    def releasing(self, *, keeping: Mapping[int, int] | None = None) -> Slices[None]:
        """Frees what is closed, but for what `Custody.release` is `keeping`.

        Call it when the archive holds every commit so far, or when their text has been given up.
        """
        claims = [(claim.session, claim.utterance) for claim in self.backlog.claims()]
        yield from self._custody.release(self._ledger.changed, claims, keeping)
