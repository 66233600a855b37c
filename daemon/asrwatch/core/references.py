"""Matches true transcripts with utterances, whichever comes first."""

from asrwatch.core.agenda import Agenda
from asrwatch.core.ledger import Ledger
from asrwatch.core.limits import Exceeded
from asrwatch.core.metric import Comparison
from asrwatch.core.normalising import Normalisers
from asrwatch.core.records import Transcript, UtteranceRecord
from asrwatch.core.roster import Roster
from asrwatch.core.sessions import Session
from asrwatch.core.shares import shares
from asrwatch.core.sheets import count
from asrwatch.core.slices import Slices, finished
from asrwatch.core.tokens import Vocabulary
from asrwatch.core.utterances import Utterance
from asrwatch.protocol import Final


class References:
    def __init__(self, roster: Roster, ledger: Ledger, agenda: Agenda, normalisers: Normalisers) -> None:
        self._roster = roster
        self._ledger = ledger
        self._agenda = agenda
        self._normalisers = normalisers
        self.unsettled: set[Session] = set()  # those that have finished, or been sent a reference

    def take(self, session: Session, id: str | None, transcript: Transcript, now: float) -> bool:
        """Takes the transcript of an utterance, or of the whole session. False if it changes nothing."""
        if id is None:
            earlier = session.record.reference
            session.record.reference = latest = _corrected(earlier, transcript)
        elif (utterance := self._roster.utterance(session, id)) and utterance.record.state != "open":
            return self.attach(session, utterance, transcript)
        else:
            earlier = session.record.waiting.get(id)
            self._check_room(session, earlier, transcript)
            session.record.waiting[id] = latest = _corrected(earlier, transcript)
        session.record.held_since[id or ""] = now
        return latest != earlier

    def _check_room(self, session: Session, earlier: Transcript | None, transcript: Transcript) -> None:
        limits, waiting = self._roster.limits, session.record.waiting
        if earlier is None and len(waiting) >= limits.waiting_references:
            raise Exceeded(limits, "waiting_references", "references ahead of their utterances")
        session.waiting_size += len(transcript.text)
        if session.waiting_size > limits.utterance_characters:  # some may have stopped waiting since
            session.waiting_size = sum(len(it.text) for it in waiting.values())
            if session.waiting_size + len(transcript.text) > limits.utterance_characters:
                raise Exceeded(limits, "utterance_characters", "characters of waiting references")
            session.waiting_size += len(transcript.text)

    def attach(self, session: Session, utterance: Utterance, transcript: Transcript) -> bool:
        """Takes the transcript of a closed utterance. False if it changes nothing."""
        earlier = utterance.record.reference
        utterance.record.reference = latest = _corrected(earlier, transcript)
        if latest != earlier:
            if utterance.record.share is not None and not latest.targeted:
                self._ledger.overturn(session, utterance, "share")
            self._grade(session, utterance)
        return latest != earlier

    def claim(self, session: Session, utterance: Utterance, inline: str | None) -> None:
        """Scores an utterance that has just closed against the reference that it has, if any."""
        record = utterance.record
        if session.record.waiting and record.name in session.record.waiting:
            record.reference = session.record.waiting.pop(record.name)
            session.record.held_since.pop(record.name, None)
        if inline is not None:
            record.reference = Transcript(inline, targeted=False)
        self._grade(session, utterance)

    def _grade(self, session: Session, utterance: Utterance) -> None:
        if own := utterance.record.reference:
            self._compare(session, utterance, own.targeted)

    def comparison(self, utterance: Utterance) -> Comparison:
        """A closed utterance with its own reference, for a caller that keeps no verdict."""
        return _comparison(utterance, self._normalisers)

    def settle(self) -> Slices[None]:
        """Shares out the transcripts of finished sessions, and counts the references that match nothing."""
        for session in self.unsettled:
            record = session.record
            if record.finished is not None:
                unmatched = len(record.waiting)
                if record.reference and not (yield from self._share_out(session, record.reference)):
                    unmatched += 1
                if unmatched:
                    out = self._ledger.rule(session, None, "unmatched", record.last_event)
                    count(out, "unmatched_references", unmatched)
        self.unsettled.clear()

    def unsettle(self, session: Session) -> None:
        """Takes back what `settle` counted, as the session goes on after all."""
        self._ledger.overturn(session, None, "unmatched")
        for utterance in finished(self._roster.utterances(session)) if session.record.reference else ():
            self._ledger.overturn(session, utterance, "reference")
            self._ledger.overturn(session, utterance, "share")
            utterance.record.share = None
            if utterance.record.state != "open":
                self._grade(session, utterance)

    def is_unmatched(self, id: str, utterance: str | int | None) -> bool:
        record = self._roster.peek(id)
        if record is None or not record.begun:
            return True
        if record.private and id not in self._roster.sessions:
            return True  # there was no text to score it against
        if utterance is not None:
            session = self._roster.sessions.get(id)
            return str(utterance) in record.waiting and not (session and str(utterance) in session.by_id)
        verdict = record.verdicts.get("unmatched")
        counts = self._ledger.names.unpack(verdict.tally if verdict else b"").counts
        return counts.get("unmatched_references", 0) > len(record.waiting)

    def forget(self, session: Session, before: float) -> None:
        """Gives up the references that an open session has held since before then."""
        record = session.record
        for id in [*record.waiting, *([""] if record.reference else [])]:
            if record.held_since.setdefault(id, record.last_event) < before:
                del record.held_since[id]
                record.waiting.pop(id, None)
                record.reference = record.reference if id else None
                count(session.out or self._ledger.gain(session), "unmatched_references")
                self._ledger.overwrite(session)

    def erase(self, session: Session) -> None:
        session.record.reference, session.record.waiting, session.record.held_since = None, {}, {}
        self._ledger.erase(session)

    def _share_out(self, session: Session, whole: Transcript) -> Slices[bool]:
        utterances = yield from self._roster.utterances(session)
        if not session.record.begun or len(utterances) < session.record.utterances:
            return False  # never heard of, or partly forgotten
        # A stand-in takes nothing once there are real utterances.
        real = [one for one in utterances if not one.blank or one.record.id or one.record.reference]
        utterances = real or utterances or [self._stand_in(session)]
        normalising = self._normalisers.of(session.record.labels)
        # A targeted reference stays out of the pool, where a fair share stands in for it.
        owns = [it.record.reference for it in utterances]
        owns = [None if own and own.targeted and not whole.targeted else own for own in owns]
        yield
        parts = yield from shares(whole.text, utterances, owns, normalising, self._roster.vocabulary)
        for utterance, own, share in zip(utterances, owns, parts, strict=True):
            record = utterance.record
            record.share = None if own else share
            yield
            if record.reference and not own:
                self._compare(session, utterance, targeted=False, topic="share")
            else:
                self._ledger.overturn(session, utterance, "share")
                self._compare(session, utterance, whole.targeted and (own is None or own.targeted))
        return True

    def _stand_in(self, session: Session) -> Utterance:
        """An empty final, to carry the deletions of a session with no results."""
        utterance = self._roster.start_utterance(session, None)
        utterance.show(Final(text=""), None)
        record = utterance.record
        record.state, record.closed, record.labels = "final", session.record.last_event, session.record.labels
        return utterance

    def _compare(
        self, session: Session, utterance: Utterance, targeted: bool, topic: str = "reference"
    ) -> None:
        out = self._ledger.rule(session, utterance, topic, utterance.record.closed or 0, pooled=not targeted)
        self._roster.refresh(utterance)
        comparison = _comparison(utterance, self._normalisers, with_share=topic == "share")
        if comparison.reference or not utterance.blank:
            self._agenda.references.add(comparison, out)


def _comparison(utterance: Utterance, normalisers: Normalisers, *, with_share: bool = False) -> Comparison:
    record = utterance.record
    normalising = normalisers.of(record.labels)
    own = None if with_share else record.reference
    said = normalising.rewrite(own.text) if own else record.share or ""
    return normalising.compare(utterance, said)


def _corrected(earlier: Transcript | None, later: Transcript) -> Transcript:
    """Correcting what was fairly sampled does not make it targeted."""
    return Transcript(later.text, later.targeted and (earlier is None or earlier.targeted))


def stored_comparison(
    session: str, record: UtteranceRecord, normalisers: Normalisers, vocabulary: Vocabulary
) -> Comparison | None:
    """A stored utterance with its reference, as the metrics had them. None if it has no reference."""
    if record.state == "open" or (record.reference is None and record.share is None):
        return None
    return _comparison(Utterance(record, session, {}, vocabulary), normalisers)
