"""A session: the utterances of it that are in memory, and what metrics may read of it."""

from typing import TYPE_CHECKING, Any

from asrwatch.core.packing import Packed
from asrwatch.core.records import SessionRecord, Stored
from asrwatch.core.utterances import Utterance
from asrwatch.protocol import Origin

if TYPE_CHECKING:
    from asrwatch.core.ledger import Claim

_ID_BITS = 2048


class Session:
    """What a metric may read, but not change, apart from `notes`."""

    __slots__ = (
        "_named",
        "_open",
        "by_id",
        "latest",
        "origin",
        "out",
        "record",
        "stated",
        "stored",
        "utterances",
        "waiting_size",
    )

    def __init__(self, record: SessionRecord[Packed]) -> None:
        self.record = record
        self.utterances: dict[int, Utterance] = {}  # those in memory, by number
        self.by_id: dict[str | int | None, Utterance] = {}
        # A bit for each id that it has had, by its hash, which spares most new ids a look in the store.
        self._named = -1 if record.utterances else 0
        self._open: dict[int, Utterance] = {}
        self.latest: Utterance | None = None
        self.origin: Origin | None = None  # of the last event
        self.stated: dict[str, str] | None = None  # the labels that an event last gave
        self.out: Claim | None = None  # for what it gains until the next commit
        self.stored: Stored | None = None
        self.waiting_size = sum(len(it.text) for it in record.waiting.values())  # at the most

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.record.labels)

    @property
    def notes(self) -> dict[str, Any]:
        """Plain data that metrics keep with this session, each under its own name."""
        return self.record.notes

    @property
    def seconds(self) -> float | None:
        """How much audio there has been: by `audio` events, else by `t`, else unknown."""
        return self.record.t if self.record.audio is None else self.record.audio

    @property
    def spoken(self) -> bool:
        """Whether any result had a token."""
        return self.record.spoken

    @property
    def closed_utterances(self) -> int:
        """How many are in memory."""
        return len(self.utterances) - len(self._open)

    def hold(self, utterance: Utterance) -> Utterance:
        self.utterances[utterance.record.number] = utterance
        if utterance.record.id is not None:
            self.by_id[utterance.record.id] = utterance
            self._named |= _bit(utterance.record.id)
        return utterance

    def may_have_had(self, id: str) -> bool:
        """False only if none of its utterances, in memory or not, has this id."""
        return bool(self._named & _bit(id))

    def open_utterances(self) -> list[Utterance]:
        return list(self._open.values())

    def track(self, utterance: Utterance) -> None:
        """Notes that an utterance has opened or closed. A result with no id goes to the `latest` open one."""
        if utterance.record.state == "open":
            self._open[utterance.record.number] = utterance
        else:
            self._open.pop(utterance.record.number, None)
        self.latest = self._open[max(self._open)] if self._open else None


def _bit(id: str) -> int:
    return 1 << hash(id) % _ID_BITS
