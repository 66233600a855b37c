"""An utterance: its results as changes of text and of tokens. Every metric reads this shared work."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

from msgspec import Struct
from msgspec.structs import replace
from rapidfuzz.distance.Prefix import similarity as common_prefix

from asrwatch.core.records import Change, Stored, UtteranceRecord
from asrwatch.core.tokens import Tokens, Vocabulary
from asrwatch.protocol import Final, Partial, Result

if TYPE_CHECKING:
    from asrwatch.core.ledger import Claim

Shown: TypeAlias = tuple[Tokens, float | None, float | None]  # a partial, its `t` and when it arrived


class Revision(Struct, gc=False):
    """A counted result, as the tokens that it kept of the one before and those that it added.

    `t` is the event's. `arrived` is in Unix seconds, and None offline.
    """

    kept: int
    added: Tokens
    t: float | None
    arrived: float | None

    def since(self, earlier: "Revision") -> float | None:
        """Seconds, by `t` or else by arrival. None if neither is known."""
        if earlier.t is not None and self.t is not None:
            return self.t - earlier.t
        if earlier.arrived is not None and self.arrived is not None:
            return self.arrived - earlier.arrived
        return None


class Step(Struct, gc=False):
    """From one result to the next. Before an utterance's first result there are no tokens and no text."""

    utterance: "Utterance"
    event: Result
    final: bool
    before: Tokens
    after: Tokens
    erased: int  # tokens of `before` beyond what the two have in common at the start
    text_before: str
    text_after: str
    text_erased: int  # the same, in characters of the stripped text
    revision: Revision
    previous: Revision | None


class Utterance:
    """What a metric may read, but not change, apart from `notes`.

    Attributes:
        session: The session's id.
        session_notes: The session's `notes`.
        vocabulary: Spells and encodes this utterance's tokens.
        text, tokens: The final or, without one, the last partial.
        partials: The counted partials: no keep-alive and no repeat.
        last_partial: The tokens of the last of those.
        final: The final, if there is one, as a revision of the last partial.
    """

    __slots__ = (
        "final", "last_partial", "out", "pages", "partials", "record", "run", "session", "session_notes",
        "stored", "text", "tokens", "vocabulary", "written",
    )  # fmt: skip

    def __init__(
        self,
        record: UtteranceRecord[Any],
        session: str,
        session_notes: dict[str, Any],
        vocabulary: Vocabulary,
    ) -> None:
        self.record = record
        self.session = session
        self.session_notes = session_notes
        self.pages = 0  # of its changes, written since it came into memory
        self.out: Claim | None = None  # for what it gains until the next commit
        self.stored: Stored | None = None
        self.run: list[Step] | None = None  # its steps that wait for the metrics
        self.reindex(vocabulary)

    @property
    def id(self) -> str:
        """The producer's id for it or, without one, `#` and its place in the session."""
        return self.record.name

    @property
    def labels(self) -> dict[str, str]:
        """Its session's, as they were when it closed. Until then there are none."""
        return dict(self.record.labels)

    @property
    def notes(self) -> dict[str, Any]:
        """Plain data that metrics keep with this utterance, each under its own name."""
        return self.record.notes

    @property
    def blank(self) -> bool:
        """Whether it is only an empty final, which is no utterance unless a reference has words for it."""
        return not (self.partials or self.tokens)

    def settled(self) -> list[Revision]:
        """For each of its tokens, the last result that rewrote it."""
        backwards: list[Revision] = []
        length = len(self.tokens)
        for revision in reversed([*self.partials, self.final] if self.final else self.partials):
            if revision.kept < length:
                backwards += [revision] * (length - revision.kept)
                length = revision.kept
        return backwards[::-1]

    def reindex(self, vocabulary: Vocabulary, rewrite: Callable[[str], str] = str) -> None:
        """Builds the tokens anew from the text."""
        self.vocabulary = vocabulary
        self.text: str = ""
        self.tokens: Tokens = ""
        self.partials: list[Revision] = []
        self.last_partial: Tokens = ""
        self.final: Revision | None = None
        self.written = 0  # characters, by all its results
        if not self.record.changes:
            return
        changes, self.record.changes = self.record.changes, []
        for change, text in zip(changes, texts(changes), strict=True):
            kind = Final if change is changes[-1] and self.record.state == "final" else Partial
            self.show(kind(text=rewrite(text), t=change.t), change.arrived)

    def show(self, event: Result, arrived: float | None) -> Step | None:
        """Takes the next result. Gives None for a keep-alive, and for a partial that changes nothing."""
        final = type(event) is Final
        shown, text, before = self.text, event.text.strip(), self.tokens
        same = common_prefix(shown, text)
        kept, new = self.vocabulary.revise(before, shown, text, same)
        after, added = before[:kept] + new, text[same:]
        if not final and (not after or text == shown):
            return None
        revision = Revision(kept, new, event.t, arrived)
        previous = self.partials[-1] if before else None
        if final:
            self.final = revision
        elif new or kept < len(before):
            self.partials.append(revision)
            self.last_partial = after
        self.record.changes.append(Change(same, added, event.t, arrived))
        self.text, self.tokens = text, after
        self.written += len(added)
        return Step(
            self, event, final, before, after, len(before) - kept,
            shown, text, len(shown) - same, revision, previous,
        )  # fmt: skip

    def rewritten(self, rewrite: Callable[[str], str]) -> "Utterance":
        """A copy in which each result has been through a normaliser."""
        copy = Utterance(replace(self.record, changes=[]), self.session, self.session_notes, self.vocabulary)
        copy.record.changes = self.record.changes
        copy.reindex(self.vocabulary, rewrite)
        return copy

    def retold(self, partials: Iterable[Shown], tokens: Tokens) -> "Utterance":
        """A copy with the same text and other tokens, or itself if they are the same."""
        revisions, before = [], ""
        for after, t, arrived in partials:
            if after != before:
                kept = common_prefix(before, after)
                revisions.append(Revision(kept, after[kept:], t, arrived))
                before = after
        if tokens == self.tokens and revisions == self.partials:
            return self
        copy = object.__new__(Utterance)
        copy.record, copy.session, copy.session_notes = self.record, self.session, self.session_notes
        copy.vocabulary, copy.text, copy.pages, copy.out = self.vocabulary, self.text, self.pages, None
        copy.partials, copy.last_partial, copy.tokens = revisions, before, tokens
        kept = common_prefix(before, tokens)
        copy.final = self.final and Revision(kept, tokens[kept:], self.final.t, self.final.arrived)
        return copy


def texts(changes: list[Change]) -> Iterator[str]:
    """The whole text after each change."""
    text = ""
    for change in changes:
        yield (text := text[: change.kept] + change.added)
