"""The sessions in memory."""

import re

from asrwatch.core.limits import Exceeded, Limits
from asrwatch.core.packing import Packed
from asrwatch.core.records import Archive, SessionRecord, UtteranceRecord
from asrwatch.core.sessions import Session
from asrwatch.core.slices import Slices
from asrwatch.core.tokens import Vocabulary
from asrwatch.core.utterances import Utterance

_KIN = re.compile(r"(?:/[0-9]+)?(@.*)?", re.DOTALL)  # what may follow a call's id
_NAMELESS = re.compile(r"#([1-9][0-9]{0,9})")


class Roster:
    """Holds what is open or not yet stored, and recalls the rest from the archive when it is needed."""

    def __init__(self, archive: Archive | None, limits: Limits, *, private: bool) -> None:
        self.limits = limits
        self.open: dict[Session, None] = {}
        self.recalled: list[Session] = []  # since the last commit
        self.renewals = 0  # of the vocabulary
        self.sessions: dict[str | None, Session] = {}  # the latest with each id
        self.by_serial: dict[int, Session] = {}
        self.vocabulary = Vocabulary(self.limits.vocabulary_words)
        self._archive = archive
        self._private = private
        self._erased: dict[str, list[Session]] = {}  # by call, while any of it is open
        self._serial = archive.last_serial() if archive else 0

    def resume(self, now: float) -> None:
        """Takes up the sessions that were open at the last commit. Time spent down is not idleness."""
        if self._archive:
            for record in self._archive.open_sessions():
                record.last_event = record.last_event if record.streamed else now
                session = self._enrol(record)
                for utterance in self._archive.utterances(record.serial, only_open=True):
                    session.track(self._hold(session, utterance))

    def recall(self, id: str, now: float) -> Session:
        """The latest stored session with this id, or else a new one."""
        if record := self.peek(id):
            return self.sessions.get(id) or self._enrol(record)
        return self.start(id, now)

    def peek(self, id: str) -> SessionRecord[Packed] | None:
        """The record of the latest session with this id, only to be read."""
        if session := self.sessions.get(id):
            return session.record
        return self._archive.session(id) if self._archive else None

    def numbered(self, serial: int) -> Session | None:
        """A session, even one whose id has been used again since."""
        if (
            serial not in self.by_serial
            and self._archive
            and (record := self._archive.numbered_session(serial))
        ):
            latest = self.peek(record.id)
            self._enrol(record, latest=latest is None or latest.serial == serial)
        return self.by_serial.get(serial)

    def family(self, id: str) -> list[Session]:
        """Every session with this id, its channels `ID/0`, and its twins `ID@LABELS`.

        Channels and twins that start while one of these is open will be private.
        """
        records = {it.serial: it for it in self._archive.sessions_starting(id)} if self._archive else {}
        records |= {serial: session.record for serial, session in self.by_serial.items()}
        found: list[Session] = []
        for serial, record in sorted(records.items()):
            kin = record.id.startswith(id) and _KIN.fullmatch(record.id, len(id))
            # An id of the user's own may have an @, and a twin's has its labels after it.
            if kin and (not kin[1] or any(value and value in kin[1] for value in record.origin.values())):
                found += filter(None, [self.numbered(serial)])
        self._erased[id] = found
        return found

    def start(self, id: str, now: float) -> Session:
        self.check_room()
        self._serial += 1
        private = self._private or (bool(self._erased) and self._is_erased(id))
        return self._enrol(SessionRecord(self._serial, id, now, now, b"", private=private))

    def check_room(self) -> None:
        if len(self.open) >= self.limits.open_sessions:
            raise Exceeded(self.limits, "open_sessions", "open sessions")

    def _is_erased(self, id: str) -> bool:
        for call, family in list(self._erased.items()):
            if all(session.record.state != "open" for session in family):
                del self._erased[call]
        return any(id.startswith(call) and _KIN.fullmatch(id, len(call)) for call in self._erased)

    def utterance(self, session: Session, name: str) -> Utterance | None:
        """The utterance with this id or, if it has none, this `#NUMBER`, wherever it is."""
        if name in session.by_id:
            return session.by_id[name]
        archive = self._archive if len(session.utterances) < session.record.utterances else None
        if (
            archive
            and session.may_have_had(name)
            and (record := archive.utterance(session.record.serial, name))
        ):
            return self._hold(session, record)
        if name.startswith("#") and (place := _NAMELESS.fullmatch(name)):
            found = self.numbered_utterance(session, int(place[1]))
            return found if found and found.record.id is None else None
        return None

    def numbered_utterance(self, session: Session, number: int) -> Utterance | None:
        if number not in session.utterances and self._archive:
            record = self._archive.numbered_utterance(session.record.serial, number)
            return self._hold(session, record) if record else None
        return session.utterances.get(number)

    def utterances(self, session: Session) -> Slices[list[Utterance]]:
        """All of a session's utterances that are still kept, in order."""
        if self._archive and len(session.utterances) < session.record.utterances:
            for record in self._archive.utterances(session.record.serial):
                if record.number not in session.utterances:
                    self._hold(session, record)
                yield
        return [session.utterances[number] for number in sorted(session.utterances)]

    def start_utterance(self, session: Session, id: str | None) -> Utterance:
        session.record.utterances += 1
        return self._hold(session, UtteranceRecord(session.record.utterances, id, b""))

    def release(self, session: Session, unstored: set[Utterance] | None) -> None:
        """Lets go of what is closed and stored. `unstored` is None if the session has not changed since."""
        if unstored is None and session.record.state != "open":
            if self.by_serial.get(session.record.serial) is session:
                del self.by_serial[session.record.serial]
            if self.sessions.get(session.id) is session:
                del self.sessions[session.id]
        for number, utterance in list(session.utterances.items()):
            if utterance.record.state != "open" and utterance not in (unstored or ()):
                del session.utterances[number]
                session.by_id.pop(utterance.record.id, None)

    def renew_vocabulary_if_full(self) -> None:
        """No tokens of the old one may be waiting to be scored."""
        if self.vocabulary.full:
            self.vocabulary, self.renewals = Vocabulary(self.limits.vocabulary_words), self.renewals + 1

    def refresh(self, utterance: Utterance) -> None:
        """Brings an utterance over to the present vocabulary, before any more is done with it."""
        if utterance.vocabulary is not self.vocabulary:
            self.vocabulary.carry_over(utterance.reindex)

    def _enrol(self, record: SessionRecord[Packed], *, latest: bool = True) -> Session:
        session = self.by_serial[record.serial] = Session(record)
        if record.state == "open":
            self.open[session] = None
        else:
            self.recalled.append(session)
        if latest:
            self.sessions[record.id] = session
        return session

    def _hold(self, session: Session, record: UtteranceRecord[Packed]) -> Utterance:
        return session.hold(Utterance(record, session.id, session.notes, self.vocabulary))
