"""Hands out what metrics write to, and once a tick adds that to utterances, sessions and the pool."""

from collections import defaultdict
from typing import TypeAlias

import numpy as np

from asrwatch.core.packing import COUNT, OWNER_SHIFT, Names, Packed, compacted, negated
from asrwatch.core.plugins import Plugins
from asrwatch.core.records import SHELF, Commit, Verdict
from asrwatch.core.scribe import Scribe
from asrwatch.core.sessions import Session
from asrwatch.core.sheets import Out, Sheet
from asrwatch.core.slices import Slices, in_parts
from asrwatch.core.tallies import ByLabels, Labels, Tally
from asrwatch.core.utterances import Utterance
from asrwatch.protocol import Counts

_AT_ONCE = 1000

# By the second in which they count.
_Pooling: TypeAlias = defaultdict[tuple[Session, int, Labels], list[Packed]]


class Claim(Out, gc=False, eq=False):
    """An `Out`, and where it counts: as a gain for good, or else in the verdict on a `topic`."""

    session: Session
    utterance: Utterance | None
    labels: Labels
    topic: str = ""
    verdict: Verdict[Packed] | None = None
    late: bool = False  # it adds to a verdict that was given earlier
    events: int = 0  # scored, which is counted too often to go on the sheet each time


class Ledger:
    def __init__(self, plugins: Plugins, names: Names) -> None:
        self._plugins = plugins
        self.names = names
        self.changed: defaultdict[Session, set[Utterance]] = defaultdict(set)
        self.scribe = Scribe(plugins, self.blame)
        self._unowned = ByLabels()  # counts that belong to no session
        self._keys = {name: names[name] for name in (*Counts.__struct_fields__, *plugins.declared)}
        self._sheet = Sheet(self._keys)
        self._commit = Commit(names=names)

    def gain(self, session: Session, utterance: Utterance | None = None) -> Claim:
        """Gives the utterance, or else the session, a new `out`, counted under the present labels."""
        out = (utterance or session).out = self._claim(session, utterance, session.record.labels)
        return out

    def rule(
        self, session: Session, utterance: Utterance | None, topic: str, time: float, *, pooled: bool = True
    ) -> Out:
        """Starts a verdict, which takes the place of the last on this topic, and counts at that time."""
        labels = (utterance or session).record.labels
        out = self._claim(session, utterance, labels)
        out.topic, out.verdict = topic, Verdict(int(time), labels, b"", pooled)
        return out

    def overturn(self, session: Session, utterance: Utterance | None, topic: str) -> None:
        """Takes back the verdict on a topic, if there is one."""
        self._claim(session, utterance, ()).topic = topic

    def reissue(self, out: Claim) -> Claim:
        """An `out` that counts where this one does, even if it has been folded."""
        if out.sheet is self._sheet:
            return out
        new = self._claim(out.session, out.utterance, out.labels)
        new.topic, new.verdict, new.late = out.topic, out.verdict, True
        return new

    def touch(self, session: Session, utterance: Utterance | None) -> None:
        """Has the next commit store these."""
        utterances = self.changed[session]
        if utterance:
            utterances.add(utterance)

    def overwrite(self, session: Session) -> None:
        """Has the next commit leave no earlier version of a session's records in the store."""
        self.scribe.clear([session.record.serial // SHELF])
        self.touch(session, None)

    def erase(self, session: Session) -> None:
        """Has the next commit delete a session's stored text, and no later one store any."""
        session.record.private = True
        self._commit.erased.append(session.record.serial)
        self.overwrite(session)

    def count(self, labels: Labels, name: str) -> None:
        """Counts something that belongs to no session."""
        self._unowned[labels].merge(Tally({name: 1}))

    def blame(self, metric: str, error: Exception) -> None:
        self._plugins.health.failed(metric, error)
        self.count((), "plugin_errors")

    def hear(self, session: Session) -> None:
        """Notes that live events, and not just references, come under a session's labels."""
        self._commit.heard.add(session.record.labels)

    def to_summarise(self) -> list[Session]:
        """The sessions that are closed and about to change, and those whose references are."""
        found = [
            it.session
            for it in self._sheet.outs
            if it.topic in ("reference", "share")
            or (it.session.record.finished is not None and it.topic != "summary")
        ]
        return [session for session in dict.fromkeys(found) if session.record.begun]

    def fold(self, now: float) -> Slices[None]:
        """Adds up all that was handed out. The metrics must have done their work."""
        if claims := self._sheet.outs:
            sheet, self._sheet = self._sheet, Sheet(self._keys)
            places = np.arange(len(claims)) << OWNER_SHIFT
            sheet.add(places + self.names["events"] + COUNT, np.array([it.events for it in claims], float))
            pooling, second = _Pooling(list), int(now)
            for some, tallies in sheet.close(self._spoilt):
                yield
                for claim, tally in zip(some, tallies, strict=True):
                    _credit(claim, tally, second, pooling)
                yield
            yield from self._pool(pooling)
        self._commit.tallies.setdefault(int(now), ByLabels()).merge(self._unowned.items())
        self._unowned = ByLabels()

    def commit(self, now: float) -> Slices[Commit]:
        """Gives all that has changed. Fold first."""
        commit = self._commit
        yield from self.scribe.write(self.changed, now, commit)
        yield from self.fold(now)  # any error in writing
        commit.tallies = {second: part for second, part in commit.tallies.items() if part}
        self.changed, self._commit = defaultdict(set), Commit(names=self.names)
        return commit

    def _claim(self, session: Session, utterance: Utterance | None, labels: Labels) -> Claim:
        outs = self._sheet.outs
        outs.append(out := Claim(self._sheet, len(outs) << OWNER_SHIFT, session, utterance, labels))
        self.touch(session, utterance)
        return out

    def _pool(self, pooling: _Pooling) -> Slices[None]:
        totals = defaultdict[tuple[int, Labels], Packed](bytes)
        for some in in_parts(list(pooling), _AT_ONCE):
            gained = compacted([b"".join(pooling.pop(key)) for key in some])
            together = defaultdict[tuple[int, Labels], list[Packed]](list)
            for (session, time, labels), tally in zip(some, gained, strict=True):
                session.record.tally += tally
                together[time, labels].append(tally)
            so_far = [b"".join([totals[key], *tallies]) for key, tallies in together.items()]
            totals.update(zip(together, compacted(so_far), strict=True))
            yield
        for (time, labels), tally in totals.items():
            self._commit.tallies.setdefault(time, ByLabels())[labels].merge(self.names.unpack(tally))
            yield

    def _spoilt(self, score: str) -> None:
        self.blame(self._plugins.owners.get(score, score), ValueError(f"{score} is not finite, or too large"))


def _credit(claim: Claim, tally: Packed, second: int, pooling: _Pooling) -> None:
    """Adds a tally to its utterance or its verdict, and notes what the session and the pool gain."""
    session, utterance, verdict = claim.session, claim.utterance, claim.verdict
    if not claim.topic:
        (utterance or session).out = None
        pooling[session, second, claim.labels].append(tally)
        if utterance:
            utterance.record.tally += tally
        return
    verdicts = (utterance or session).record.verdicts
    if not claim.late:
        if (overturned := verdicts.pop(claim.topic, None)) and overturned.pooled:
            pooling[session, overturned.time, overturned.labels].append(negated(overturned.tally))
        if verdict:
            verdicts[claim.topic] = verdict
    if verdict and verdicts.get(claim.topic) is verdict:
        verdict.tally += tally
        if verdict.pooled:
            pooling[session, verdict.time, verdict.labels].append(tally)
