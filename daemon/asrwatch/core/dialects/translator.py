"""Turns a source's or a log's frames into events, with a conversation for each session among them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import count
from math import inf
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from asrwatch.core.dialects.conversation import (
    CLEAN_CLOSES,
    UNIX_TIME,
    Conversation,
    Output,
    fits,
    fitting,
    route,
)
from asrwatch.core.dialects.dialect import Dialect, Message, as_object
from asrwatch.core.limits import OFFLINE, Exceeded, Limits
from asrwatch.protocol import End, Event, Framing, Origin, Rejection
from asrwatch.protocol.events import Id
from asrwatch.protocol.framing import too_deep

_GOING_AWAY = 1001  # which a relay, or the daemon itself, says when it stops


class Entry(Struct):
    """A line of a log: a frame, or the close code of its connection, with what is known about it."""

    frame: dict[str, Any] | str | None = None
    close: int | None = None
    t: Annotated[float, Meta(ge=0, le=1e10)] | None = None
    topic: str | None = None
    session: Id | None = None

    def message(self, topic: str = "") -> Message:
        data = self.frame if isinstance(self.frame, dict) else (self.frame or "").encode()
        return Message(data, topic=self.topic or topic)


_ENTRY_FIELDS = frozenset(Entry.__struct_fields__)


class _Tracked(Struct):
    conversation: Conversation
    origin: Origin
    last_heard: float = 0.0


_Key = tuple[object, ...]


class Translator:
    def __init__(
        self,
        kind: type[Dialect],
        dialects: Mapping[str, type[Dialect]],
        default_session: str | None,
        *,
        nonce: str = "",
        limits: Limits = OFFLINE,
    ) -> None:
        """A live source gives a `nonce`, so that no two connections' utterances share an id.

        With no `default_session`, a frame must name its session, or come on a topic.
        """
        self._kind, self._limits = kind, limits
        self._dialects = list(dialects.values())
        self._default_session = default_session
        self._nonce, self._serials, self._starts = nonce, count(1), Counter[str]()
        self._conversations: dict[_Key, _Tracked] = {}
        self._latest: dict[_Key, _Key] = {}  # for frames that name no session of the service's
        self._latest_t = inf  # of the last frame that gave events

    def frame(self, data: bytes, origin: Origin, now: float, topic: str = "") -> Iterable[Event | Rejection]:
        """A live frame: the service's own, or entries in an array or one a line."""
        if deep := too_deep(data, self._limits.nesting):
            return [deep]
        if decoded := as_object(data):
            return self.item(decoded, origin, now, topic)
        if data[:64].lstrip().startswith((b'{"', b"[")) and not fits(self._kind, Message(data, topic=topic)):
            return self._entries(data, origin, now, topic)
        return self.item(data, origin, now, topic)

    def item(
        self, item: dict[str, Any] | bytes | Rejection, origin: Origin, now: float = 0, topic: str = ""
    ) -> Output:
        """A bare frame, or an entry."""
        if isinstance(item, dict):
            try:
                if entry := as_entry(item):
                    return self._take(entry, entry.message(topic), origin, now)
            except msgspec.ValidationError as error:
                return [Rejection(str(error))]
        elif isinstance(item, Rejection):
            return [item]
        return self._take(Entry(), Message(item, topic=topic), origin, now)

    def tick(self, silent_since: float) -> Iterator[tuple[Output, Origin]]:
        """Gives what has waited long enough, and lets go of the conversations silent since then."""
        for key, tracked in list(self._conversations.items()):
            if events := tracked.conversation.tick():
                yield events, tracked.origin
            connections_own = self._default_session and len(self._conversations) == 1
            if tracked.last_heard <= silent_since and not connections_own:
                del self._conversations[key]
                # The session idles out by itself, which leaves it able to go on.
                last = tracked.conversation.close(normal=False)
                yield [event for event in last if type(event) is not End], tracked.origin
        self._latest = {scope: key for scope, key in self._latest.items() if key in self._conversations}

    def close(self, code: int = 1000) -> Iterator[tuple[Output, Origin]]:
        """The connection closed, or the log ended."""
        for tracked in self._conversations.values():
            yield _closed(tracked.conversation, code), tracked.origin
        self._conversations.clear()

    def _entries(self, data: bytes, origin: Origin, now: float, topic: str) -> Iterator[Event | Rejection]:
        for item in LOG_FRAMING.frame(data):
            yield from self.item(item, origin, now, topic)

    def _take(self, entry: Entry, message: Message, origin: Origin, now: float) -> Output:
        named, routed = entry.session or origin.session, route(self._kind, message)
        scope = named, not named and message.topic, *origin.labels.values()
        if routed:
            self._latest[scope] = named, routed, *origin.labels.values()
        key = self._latest.get(scope, scope)
        t = now if entry.t is None and now and self._kind.timed_by_arrival else entry.t
        if (tracked := self._conversations.get(key)) is None:
            if not (default := named or routed or message.topic[:200] or self._default_session):
                return [Rejection("Frames need a `session`, in the URL or beside each `frame`")]
            if len(self._conversations) >= self._limits.open_sessions:
                return [Rejection(str(Exceeded(self._limits, "open_sessions", "open sessions")))]
            conversation = Conversation(
                self._kind,
                self._dialects,
                session=named or routed,
                default_session=default,
                prefix=self._prefix,
            )
            # A clock that runs on from another session's frames is the feed's, and not this one's.
            if t is not None and (t >= UNIX_TIME or (t >= self._latest_t and not entry.session)):
                conversation.restart_clock(t)
            tracked = self._conversations[key] = _Tracked(conversation, origin)
        if entry.close is not None:
            del self._conversations[key]
            return _closed(tracked.conversation, entry.close)
        tracked.last_heard, events = now, tracked.conversation.routed(message, routed, t)
        if events and t is not None and not now:
            self._latest_t = t
        return events

    def _prefix(self, session: str) -> str:
        if self._nonce:
            return f"{self._nonce}{next(self._serials)}-"
        self._starts[session] += 1
        return f"{self._starts[session]}-" if self._starts[session] > 1 else ""


def is_entry(item: object) -> bool:
    """Whether a line of a log is an `Entry`, and not a bare frame."""
    if not isinstance(item, dict):
        return False
    return (
        isinstance(item.get("frame"), (dict, str))
        or ("close" in item and item.keys() <= _ENTRY_FIELDS)
        or ("ts" in item and "payload" in item)
    )


def as_entry(item: dict[str, Any]) -> Entry | None:
    """None for a bare frame. Raises `msgspec.ValidationError`."""
    if not is_entry(item):
        return None
    if "payload" in item:  # as Speechmatics' SDK logs them
        item = item | {"frame": item["payload"], "t": item.get("audio_ts", item.get("ts"))}
    return msgspec.convert(item, Entry)


def explain(dialects: Mapping[str, type[Dialect]], piece: bytes, rejection: Rejection) -> Rejection:
    """Adds to the rejection of a native event the dialect that it would fit."""
    message = Message(piece)
    with suppress(msgspec.ValidationError):
        if entry := as_entry(message.json):
            message = entry.message()
    names = fitting(message, dialects.values())
    return Rejection(f"{rejection.error}. It fits the dialect {names}") if names else rejection


def _closed(conversation: Conversation, code: int) -> Output:
    normal = code in CLEAN_CLOSES
    return conversation.close(error=None if normal or code == _GOING_AWAY else f"close {code}", normal=normal)


def _as_text(piece: bytes, rejection: Rejection) -> Any:
    """What is no JSON object may be a frame of plain text, bare or as a JSON string."""
    if piece.startswith(b'"'):
        try:
            return msgspec.json.decode(piece, type=str).encode()
        except (msgspec.DecodeError, UnicodeDecodeError):
            return rejection
    return rejection if piece.startswith(b'{"') else piece


LOG_FRAMING = Framing[Any]([dict], on_rejection=_as_text)
