"""What each event does to its session and utterance, and the work that it makes for the metrics."""

from typing import Literal

from asrwatch.core.agenda import Agenda
from asrwatch.core.ledger import Ledger
from asrwatch.core.limits import Exceeded
from asrwatch.core.metric import Notice
from asrwatch.core.packing import Packed
from asrwatch.core.records import SessionRecord, Transcript
from asrwatch.core.references import References
from asrwatch.core.roster import Roster
from asrwatch.core.sessions import Session
from asrwatch.core.sheets import count
from asrwatch.core.utterances import Utterance
from asrwatch.protocol import Audio, End, Event, Final, Reference, Result

# What became of an event, by the name of its count.
SCORED, DUPLICATE, DROPPED = "events", "duplicates", "dropped"


class Lifecycle:
    def __init__(self, roster: Roster, ledger: Ledger, agenda: Agenda, references: References) -> None:
        self._roster = roster
        self._limits = roster.limits
        self._ledger = ledger
        self._agenda = agenda
        self._references = references

    def result(self, session: Session, event: Result, now: float | None) -> str:
        """Takes a partial or a final."""
        utterance = session.latest if event.utterance is None else session.by_id.get(event.utterance)
        if utterance is None or utterance.record.state != "open":
            id = None if event.utterance is None else str(event.utterance)
            utterance = None if id is None else self._roster.utterance(session, id)
            if utterance and utterance.record.state == "open":
                self._advance(session, event)
            else:
                if self._says_nothing(event):
                    self._advance(session, event)
                    return SCORED
                if utterance and utterance.record.state == "final":
                    return DUPLICATE if type(event) is Final else DROPPED
                if (
                    len(session.utterances) - session.closed_utterances >= self._limits.open_utterances
                    and type(event) is not Final
                ):
                    raise Exceeded(self._limits, "open_utterances", "open utterances in a session")
                self._advance(session, event)  # first, as a session that resumes regrades what is closed
                session.track(utterance := self._open(session, utterance, id))
        elif (t := event.t) is not None and (session.record.t is None or t > session.record.t):
            session.record.t = t  # which is all that `_advance` would do, as the utterance is open
        if utterance.vocabulary is not self._roster.vocabulary:
            self._roster.refresh(utterance)
        if len(utterance.record.changes) >= self._limits.utterance_partials and type(event) is not Final:
            raise Exceeded(self._limits, "utterance_partials", "partials in an utterance")
        if utterance.written > self._limits.utterance_characters and type(event) is not Final:
            raise Exceeded(self._limits, "utterance_characters", "characters written by an utterance")

        if step := utterance.show(event, now):
            out = utterance.out or self._ledger.gain(session, utterance)
            if step.after != step.before or (step.final and step.after):
                if utterance.run:
                    utterance.run.append(step)
                else:
                    self._agenda.start_run(step, out)
                if not step.before:
                    session.record.spoken = True
                    count(out, "utterances")
            elif not step.final:
                self._agenda.repeats.add(step, out)
            if type(event) is Final:
                if not utterance.blank:
                    self._agenda.finals.add(step, out)
                self._close(session, utterance, "final", now or 0.0, event.reference)
        return SCORED

    def other(self, session: Session, event: Event, now: float) -> str:
        """Takes any other event."""
        record = session.record
        if type(event) is Reference:
            id = None if event.utterance is None else str(event.utterance)
            if not self._references.take(session, id, Transcript(event.text, bool(event.targeted)), now):
                return DUPLICATE
            self._references.unsettled.add(session)
        elif type(event) is End:
            if record.state == "ended":
                return DUPLICATE
            self._advance(session, event)
            self.finish(session, "ended", now)
        else:
            self._advance(session, event)
            if isinstance(event, Audio):
                record.audio = max(record.audio or 0.0, _audio_before(record, event) + event.seconds)
            self._agenda.notices.add(Notice(event, session), session.out or self._ledger.gain(session))
        return SCORED

    def finish(self, session: Session, state: Literal["idle", "ended"], now: float) -> None:
        """Closes a session, and abandons its open utterances."""
        record = session.record
        record.state, record.finished = state, now
        self._roster.open.pop(session, None)
        for utterance in session.open_utterances():
            self._abandon(session, utterance, now)
        ended = self._ledger.rule(session, None, "end", now)
        if record.begun:
            self._agenda.ends.add(session, ended)
        self._references.unsettled.add(session)

    def forget(self, session: Session, before: float, now: float) -> None:
        """Lets the text go that an open session has not touched since before then."""
        self._references.forget(session, before)
        for utterance in session.open_utterances():
            if (
                last := utterance.record.changes[-1].arrived if utterance.record.changes else None
            ) and last < before:
                self._abandon(session, utterance, now)
                utterance.record.closed = last  # by which the store deletes it
                self._ledger.overwrite(session)

    def _abandon(self, session: Session, utterance: Utterance, now: float) -> None:
        self._roster.refresh(utterance)
        self._close(session, utterance, "abandoned", now, None)
        self._agenda.abandoned.add(utterance, self._ledger.rule(session, utterance, "abandoned", now))

    def _advance(self, session: Session, event: Event) -> None:
        """Notes that the session is alive, even if it was thought to be over."""
        record = session.record
        if event.t is not None and (record.t is None or event.t > record.t):
            record.t = event.t
        if record.state != "open":
            self._roster.check_room()
            record.state, record.finished, self._roster.open[session] = "open", None, None
            self._ledger.overturn(session, None, "end")
            self._references.unsettle(session)
        if not record.begun:
            record.begun = True
            count(session.out or self._ledger.gain(session), "sessions")

    def _says_nothing(self, event: Result) -> bool:
        """Whether a result that belongs to no open utterance has no tokens, and nothing to be kept for."""
        if type(event) is Final and (event.utterance is not None or event.reference is not None):
            return False
        return not self._roster.vocabulary.encode(event.text)

    def _open(self, session: Session, abandoned: Utterance | None, id: str | None) -> Utterance:
        if abandoned:
            abandoned.record.state, abandoned.record.closed = "open", None
            self._ledger.overturn(session, abandoned, "abandoned")
            self._ledger.overturn(session, abandoned, "reference")
            return abandoned
        if (nameless := session.latest) and nameless.record.id is None:
            nameless.record.id = id  # some services name an utterance only in its final
            self._ledger.touch(session, nameless)
            return session.hold(nameless)
        return self._roster.start_utterance(session, id)

    def _close(
        self,
        session: Session,
        utterance: Utterance,
        state: Literal["final", "abandoned"],
        now: float,
        reference: str | None,
    ) -> None:
        record = utterance.record
        record.state, record.closed, record.labels = state, now, session.record.labels
        session.track(utterance)
        self._references.claim(session, utterance, reference)


def _audio_before(record: SessionRecord[Packed], event: Audio) -> float:
    """A new producer that reports less audio than there has been is counting from its own start."""
    if event.producer is None:
        return 0.0
    if event.producer not in record.audio_before:
        so_far = record.audio or 0.0
        record.audio_before = dict(list(record.audio_before.items())[-8:])
        record.audio_before[event.producer] = so_far if event.seconds < so_far else 0.0
    return record.audio_before[event.producer]
