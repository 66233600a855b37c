"""Decides when sessions and utterances leave memory."""

from collections.abc import Iterable, Mapping

from asrwatch.core.roster import Roster
from asrwatch.core.sessions import Session
from asrwatch.core.slices import Slices
from asrwatch.core.utterances import Utterance

# Where no text is stored, a reference can be scored only while its utterance is in memory.
LINGER_SECONDS = 300  # after the session closes
LINGERING_UTTERANCES = 5000


class Custody:
    def __init__(self, roster: Roster, *, linger: bool) -> None:
        self._roster = roster
        self._linger = linger
        self._held: dict[Session, None] = {}  # those that may have something to let go, oldest first
        self._dismissed: set[Session] = set()
        self._now = 0.0

    def note(self, changed: Iterable[Session], now: float) -> None:
        """Call it at each commit."""
        closed = [it for it in changed if it.record.state != "open" or it.closed_utterances]
        self._held |= dict.fromkeys([*closed, *self._roster.recalled])
        self._roster.recalled.clear()
        self._now = now

    def dismiss(self, sessions: Iterable[Session]) -> None:
        """These are not to linger."""
        if self._linger:
            self._dismissed.update(sessions := list(sessions))
            self._held |= dict.fromkeys(sessions)

    def release(
        self,
        unstored: Mapping[Session, set[Utterance]],
        awaited: Iterable[tuple[Session, Utterance | None]],
        keeping: Mapping[int, int] | None,
    ) -> Slices[None]:
        """Lets go of what is closed, unless it is `unstored`, or a deferred result is `awaited` for it.

        The archive's copy is out of date for the sessions that it is `keeping`, by serial, and for their
        utterances up to a number.
        """
        needed = {it: unstored[it].copy() for it in self._held if it in unstored}
        for session, utterance in awaited:
            needed.setdefault(session, set()).update([utterance] if utterance else ())
        excess = sum(it.closed_utterances for it in self._held) - LINGERING_UTTERANCES if self._linger else 1
        for session in list(self._held):
            recent = (session.record.finished or self._now) > self._now - LINGER_SECONDS
            if recent and excess <= 0 and session not in self._dismissed:
                continue
            if keeping and (last := keeping.get(session.record.serial)) is not None:
                outdated = (it for number, it in session.utterances.items() if number <= last)
                needed.setdefault(session, set()).update(outdated)
            before = session.closed_utterances
            self._roster.release(session, needed.get(session))
            excess -= (before - session.closed_utterances) * self._linger
            if session not in needed:
                del self._held[session]
                self._dismissed.discard(session)
            yield
