"""The plain data that the engine hands to a store, and asks back from it.

These types are the stored format: a change that old stores would not decode needs a migration.
Tokens never appear here. They are rebuilt from the text.
"""

from collections.abc import Iterable
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeAlias

from msgspec import Struct, field
from typing_extensions import TypeVar

from asrwatch.core.packing import Names, Packed
from asrwatch.core.tallies import ByLabels, Labels, Tally

SHELF = 16  # sessions, by serial, whose amendments are stored together

Form = TypeVar("Form", bound=Tally | Packed, default=Tally)  # of a record's tallies. The engine's are packed.


class Change(Struct, array_like=True, gc=False):
    """A result, as the characters that it kept of the one before and those that it added."""

    kept: int
    added: str
    t: float | None
    arrived: float | None


class Transcript(Struct, array_like=True, gc=False):
    """A reference, and whether it was made because the utterance looked bad."""

    text: str
    targeted: bool


class Verdict(Struct, Generic[Form], array_like=True, gc=False):
    """Scores that later events may overturn, kept with where they were counted so as to be subtracted."""

    time: int
    labels: Labels
    tally: Form
    pooled: bool


class UtteranceRecord(Struct, Generic[Form], omit_defaults=True, gc=False):
    number: int  # its place in the session, from 1
    id: str | None
    tally: Form
    state: Literal["open", "final", "abandoned"] = "open"
    closed: float | None = None
    labels: Labels = ()  # the session's, when it closed
    reference: Transcript | None = None
    share: str | None = None  # of its session's reference: its part of the rewritten text
    verdicts: dict[str, Verdict[Form]] = field(default_factory=dict)
    notes: dict[Any, Any] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)  # when stored: those after the last full page
    version: int = 0  # how often it has been written or amended

    @property
    def name(self) -> str:
        return self.id or f"#{self.number}"

    @property
    def scored(self) -> bool:
        """False for an empty final that nothing was scored on."""
        return bool(self.tally) or any(it.tally for it in self.verdicts.values())

    @property
    def tallies(self) -> list[Form]:
        """All its scores, with those against a targeted reference in the place of its share's."""
        return [self.tally, *(it.tally for topic, it in self.verdicts.items() if topic != "share")]

    def total(self: "UtteranceRecord[Tally]") -> Tally:
        return Tally.total(self.tallies) if self.verdicts else self.tally


class SessionRecord(Struct, Generic[Form], omit_defaults=True, gc=False):
    serial: int  # tells apart sessions that reuse an id
    id: str
    started: float
    last_event: float
    tally: Form
    state: Literal["open", "idle", "ended"] = "open"
    finished: float | None = None  # when it ended or idled out
    begun: bool = False  # anything but references has come
    private: bool = False  # none of its text is stored, and so none of its utterances
    streamed: bool = False  # its times are on the clock of a stream, and it idles out by that
    labels: Labels = ()
    origin: dict[str, str] = field(default_factory=dict)  # the labels that its URL or topic gave
    utterances: int = 0  # the last number given out
    spoken: bool = False  # some result had a token
    t: float | None = None
    audio: float | None = None
    audio_before: dict[str, float] = field(default_factory=dict)  # what each producer's count leaves out
    seen: dict[str, list[int]] = field(default_factory=dict)  # `seq` ranges by producer
    reference: Transcript | None = None
    waiting: dict[str, Transcript] = field(default_factory=dict)  # references by utterance id
    held_since: dict[str, float] = field(default_factory=dict)  # of those, and under "" of `reference`
    verdicts: dict[str, Verdict[Form]] = field(default_factory=dict)
    notes: dict[Any, Any] = field(default_factory=dict)
    version: int = 0

    @property
    def tallies(self) -> list[Form]:
        return [self.tally]  # which includes its verdicts


Record: TypeAlias = SessionRecord[Packed] | UtteranceRecord[Packed]


class Amendment(Struct, array_like=True, gc=False):
    """An open record's next version, with only the new part of its `tally` and of its `changes`."""

    session: int
    number: int  # 0 for the session itself
    record: Record


class Stored(Struct, gc=False):
    """How much the store has of an open record."""

    heading: object  # what queries choose it by, which no amendment may change
    tally: int  # bytes
    compact: int  # what that was when the tally was last compacted
    changes: int = 0


class SessionRow(NamedTuple):
    serial: int
    id: str
    finished: float | None
    record: bytes


class UtteranceRow(NamedTuple):
    session: int
    number: int
    id: str | None
    closed: float | None
    record: bytes


class PageRow(NamedTuple):
    """A run of a long utterance's changes, written once, so that each commit holds only what is new."""

    session: int
    number: int
    page: int
    changes: bytes


class AlertRow(NamedTuple):
    id: int
    resolved: float | None
    record: bytes


class Commit(Struct):
    """All that changed since the last commit. A store writes it in one transaction, in order."""

    tallies: dict[int, ByLabels] = field(default_factory=dict)  # by the second in which they count
    sessions: list[SessionRow] = field(default_factory=list)
    utterances: list[UtteranceRow] = field(default_factory=list)
    pages: list[PageRow] = field(default_factory=list)
    cleared: set[int] = field(default_factory=set)  # the shelves whose amendments must go
    journal: list[tuple[int, bytes]] = field(default_factory=list)  # a shelf, and a zstd of new amendments
    names: Names = field(default_factory=Names)  # in packed tallies
    # The closed rows' records, an utterance's with its session's serial. Read them before the engine goes on.
    closed_sessions: list[SessionRecord[Packed]] = field(default_factory=list)
    closed_utterances: list[tuple[int, UtteranceRecord[Packed]]] = field(default_factory=list)
    heard: set[Labels] = field(default_factory=set)
    erased: list[int] = field(default_factory=list)  # the sessions whose stored utterances must go
    alerts: list[AlertRow] = field(default_factory=list)
    positions: dict[str, bytes] = field(default_factory=dict)  # how far each stream has been read


class Archive(Protocol):
    """Gives back what earlier commits stored, so that the engine need hold only what is open."""

    names: Names

    def shelves(self) -> list[int]:
        """Those that hold amendments."""

    def last_serial(self) -> int: ...

    def open_sessions(self) -> Iterable[SessionRecord[Packed]]: ...

    def session(self, id: str) -> SessionRecord[Packed] | None:
        """The latest session with this id."""

    def numbered_session(self, serial: int) -> SessionRecord[Packed] | None: ...

    def sessions_starting(self, start: str) -> Iterable[SessionRecord[Packed]]:
        """Those whose id is that, perhaps with / or @ and more after it."""

    def utterance(self, session: int, id: str) -> UtteranceRecord[Packed] | None: ...

    def numbered_utterance(self, session: int, number: int) -> UtteranceRecord[Packed] | None: ...

    def utterances(self, session: int, *, only_open: bool = False) -> Iterable[UtteranceRecord[Packed]]:
        """A session's utterances in order, each with all its changes."""
