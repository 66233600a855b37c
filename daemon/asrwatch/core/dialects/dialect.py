"""The contract between the host and a dialect."""

from collections.abc import Hashable, Mapping
from typing import Any, ClassVar

import msgspec

from asrwatch.core.dialects.audio import AudioMeter
from asrwatch.core.dialects.pieces import Piece, shifted
from asrwatch.protocol import Error, Event, Final, Partial, Word
from asrwatch.protocol.events import MAX_TEXT_CHARACTERS, MAX_WORD_CHARACTERS

_IDS_REMEMBERED = 2000

_decode = msgspec.json.Decoder(dict[str, Any]).decode


class Message:
    """One frame of a service, or of its client."""

    def __init__(self, data: bytes | dict[str, Any], *, topic: str = "", binary: bool = False) -> None:
        self.topic = topic
        self.binary = binary
        # `json` is the frame as a JSON object, or an empty one if it is something else.
        if isinstance(data, dict):  # already decoded, from a log
            self.data, self.json = b"", data
        else:
            self.data, self.json = data, as_object(data)


def as_object(data: bytes) -> dict[str, Any]:
    try:
        return _decode(data) if data[:1] == b"{" or data[:64].lstrip().startswith(b"{") else {}
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return {}


class _Shown(msgspec.Struct, gc=False):
    piece: Piece
    t: float | None


_Place = tuple[str | None, str | None]  # an utterance's channel, and the service's id for it


class Dialect:
    """A small state machine, with no I/O. There is one instance for each of a service's sessions.

    Override `fits` and `received`, and for the tap also `opened` and `configure`. Report what was
    recognised with `partial`, `final`, `error` and `end`. What a method raises rejects that frame alone.

    Attributes:
        t: When the frame at hand came, if that is known.
        offset: What to add to the service's times, to put them on the stream's clock. None drops them.
        session, labels: The service's own id for the session, and what it says of language and model.
        channels: The names of the channels, if there are several. Each is a session of its own.
        audio: Counts what the client sends.
    """

    name: ClassVar[str]
    meaning: ClassVar[str] = ""
    marker: ClassVar[str] = ""  # a frame with this key that fits no dialect is of a newer type, and ignored
    timed_by_arrival: ClassVar[bool] = False  # its times need no audio clock, so arrival may serve as `t`

    def __init__(self) -> None:
        self.t: float | None = None
        self.offset: float | None = 0.0
        self.session: str | None = None
        self.labels: dict[str, str] = {}
        self.channels: list[str | None] = []
        self.audio = AudioMeter()
        self.events: list[Event] = []  # for the host to take. Their `session` is their channel
        self.begun = self.ended = False
        self._count = 0
        self._open: dict[_Place, tuple[str, _Shown]] = {}
        self._held: dict[_Place, tuple[_Shown, int]] = {}
        self._ticks = 0
        self._seen: dict[Hashable, None] = {}

    # What a dialect overrides

    @classmethod
    def fits(cls, message: Message) -> bool:
        """Whether this is recognisably a frame from this service, and from no other."""
        raise NotImplementedError

    @classmethod
    def starts(cls, message: Message) -> bool:
        """Whether a frame that fits is the first of a session."""
        return False

    @classmethod
    def route(cls, message: Message) -> object:
        """The service's id for the session of a frame that fits. With none, it is the last frame's."""
        return None

    def received(self, message: Message) -> None:
        """A frame from the service, which fits."""
        raise NotImplementedError

    def opened(self, query: Mapping[str, str]) -> None:
        """The client connected with this query. Only the tap sees the client."""

    def sent(self, message: Message) -> None:
        """A frame from the client. By default JSON goes to `configure`, and other binary frames are audio."""
        if message.json:
            self.configure(message.json)
        elif message.binary:
            self.audio.hear(message.data)

    def configure(self, frame: dict[str, Any]) -> None:
        """A JSON frame from the client."""

    def closed(self) -> None:
        """The session ended normally."""

    # What a dialect calls

    def partial(self, piece: Piece, *, key: object = None, channel: object = None) -> None:
        """The whole visible text of an utterance. `key` is the service's id for it, if it has any."""
        place = self._place(channel, key)
        if self._held:
            self._release(place)
        if piece.text.strip() and place not in self._seen:
            id = self._open[place][0] if place in self._open else self._name(place)
            self._emit(Partial, place, id, shown := _Shown(piece, self.t))
            self._open[place] = id, shown

    def final(
        self, piece: Piece, *, key: object = None, channel: object = None, t: float | None = None
    ) -> None:
        """Closes an utterance, now or at an earlier `t`. A second final for a `key` is dropped."""
        self._close(self._place(channel, key), _Shown(piece, self.t if t is None else t))

    def provisional_final(self, piece: Piece, *, key: object = None, channel: object = None) -> None:
        """A final that a better one may replace at once. It keeps its time either way."""
        place = self._place(channel, key)
        if key is None or place not in self._held:
            self.release_finals()
            self._held[place] = _Shown(piece, self.t), self._ticks

    def finish_open(self) -> None:
        """Takes each open utterance's last partial as its final, for services that do not flag one."""
        self.release_finals()
        for place, (_, shown) in list(self._open.items()):
            self._close(place, shown)

    def error(self, code: object) -> None:
        """The service reported an error. Give its code, and not a message, which might quote speech."""
        self.begun = True
        self.events.append(Error(code=str(code)[:256], t=self.t))

    def end(self) -> None:
        """The service ended the session normally."""
        self.ended = True

    def begin(self, session: object = None) -> None:
        """Notes that a session is under way, and any id for it that `route` does not give."""
        self.begun = True
        if session not in (None, ""):
            self.session = str(session)[:200]

    def label(self, **labels: object) -> None:
        """Adds the labels that have a value."""
        self.labels = self.labels | {name: str(value)[:256] for name, value in labels.items() if value}

    def unless_alone(self, channel: object) -> object:
        """None for channel 0 of a service that also numbers mono audio so, unless others are known first."""
        return None if str(channel) == "0" and (None in self.channels or not self.channels) else channel

    def is_repeat(self, id: Hashable) -> bool:
        """Whether a message's id has been seen before. None never has."""
        if id is None:
            return False
        known, self._seen[id] = id in self._seen, None
        if len(self._seen) > _IDS_REMEMBERED:
            del self._seen[next(iter(self._seen))]
        return known

    # What the host calls

    def tick(self) -> None:
        """Comes about once a second, live. A provisional final waits through one."""
        self._ticks += 1
        for place in [place for place, (_, tick) in self._held.items() if self._ticks - tick > 1]:
            self._release(place)

    def release_finals(self) -> None:
        for place in list(self._held):
            self._release(place)

    def _place(self, channel: object, key: object) -> _Place:
        self.begun = True
        name = None if channel is None else str(channel)[:32]
        if name not in self.channels:
            self.channels.append(name)
        return name, None if key is None else str(key)[:200]

    def _name(self, place: _Place) -> str:
        self._count += 1
        return place[1] or str(self._count)

    def _release(self, place: _Place) -> None:
        if place in self._held:
            self._close(place, self._held[place][0])

    def _close(self, place: _Place, shown: _Shown) -> None:
        if held := self._held.pop(place, None):
            shown = _Shown(shown.piece, held[0].t)
        opened = self._open.pop(place, None)
        if (opened or shown.piece.text.strip()) and not (place[1] is not None and self.is_repeat(place)):
            self._emit(Final, place, opened[0] if opened else self._name(place), shown)

    def _emit(self, kind: type[Partial | Final], place: _Place, id: str, shown: _Shown) -> None:
        piece, offset = shown.piece, self.offset
        if len(piece.text) > MAX_TEXT_CHARACTERS:
            raise ValueError("The text is too long")
        words = []  # of this event's own, as the tap changes their times
        for w in piece.words or ():
            if len(w.text) > MAX_WORD_CHARACTERS:
                raise ValueError("A word is too long")
            words.append(Word(w.text, shifted(w.start, offset), shifted(w.end, offset), w.confidence))
        self.events.append(
            kind(
                session=place[0],
                utterance=id,
                t=shown.t,
                text=piece.text.strip(),
                start=shifted(piece.start, offset),
                end=shifted(piece.end, offset),
                words=words or None,
                confidence=piece.confidence,
                nbest=piece.nbest or None,
            )
        )
