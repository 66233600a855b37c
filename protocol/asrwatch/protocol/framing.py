"""Cuts frames and files into events, so that a bad event takes none of its neighbours with it."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import Any, Generic, TypeVar, Union

import msgspec

from asrwatch.protocol.events import Rejection

MAX_FRAME_BYTES = 32 * 1024 * 1024
MAX_NESTING = 100

T = TypeVar("T")

_MOST_BRACKETS = 250_000  # of one event, where each costs a turn of a loop. The most `words` have 100,000.
_GLANCE = 65_536  # bytes, in which deep nesting mostly shows

_LINE = re.compile(rb"[^\n]++\n*+")
_STRING = rb'"(?:[^"\\\n]++|\\.)*+"?'
_STRINGS = re.compile(_STRING)
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # 1 and -1
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


def _object(depth: int) -> bytes:
    """A pattern for an object whose braces balance."""
    inner = b"|" + _object(depth - 1) if depth else b""
    return rb"\{(?:" + _STRING + rb'|[^"{}]++' + inner + rb")*+\}"


_UP_TO_BRACKET = re.compile(rb"(?:" + _STRING + rb'|[^"{}\[\]]++)*+([{}\[\]]?)')
_UP_TO_EVENT = re.compile(rb"[\s,\[\]]*+")
_NOT_AN_OBJECT = re.compile(rb"(?:" + _STRING + rb'|[^"{]++)++')
_SWALLOWED = re.compile(rb'(?=\{\s*")' + _object(depth=5))
_EVENT_KEY = re.compile(rb'"(type|frame)"\s*:')
_LAST_KEY = re.compile(rb'(?s:.*)"(\w{1,64})"\s*:')
_OFFSET = re.compile(r"\(byte (\d+)\)")
_BAD_TYPE = re.compile(r"Invalid value .* - at `\$\.type`", re.DOTALL)


class Framing(Generic[T]):
    """Decodes one event, an array of events, or one event a line, as any of the given types."""

    def __init__(
        self,
        types: Iterable[type[T]],
        *,
        on_rejection: Callable[[bytes, Rejection], T | Rejection] | None = None,
        nesting: int = MAX_NESTING,
    ) -> None:
        """`on_rejection` gets each bad event's bytes, and may say more or make something of them."""
        self._on_rejection = on_rejection
        self._nesting = nesting
        self._types = tuple(types)
        event: Any = Union[self._types]  # noqa: UP007
        self._one = msgspec.json.Decoder(event).decode
        self._one_or_many = msgspec.json.Decoder(event | list[event]).decode

    def frame(self, frame: bytes) -> Iterable[T | Rejection]:
        """The events of a message, in order, with a `Rejection` in the place of each bad one."""
        if events := self._whole(frame):
            return events
        lines = (line[0] for line in _LINE.finditer(frame.removeprefix(codecs.BOM_UTF8)))
        return (event for _, event in self.lines(lines))

    def singles(self, frames: list[bytes]) -> list[T] | None:
        """The events of many messages at once, if each is just one good event. Otherwise ask `frame`."""
        try:
            return None if self._any_deep(frames) else list(map(self._one, frames))
        except Exception:  # which `frame` meets too, in its place
            return None

    def lines(self, lines: Iterable[bytes]) -> Iterator[tuple[int, T | Rejection]]:
        """The same for a stream, each with the number of the line on which it starts."""
        splitter = _Splitter(self._nesting)
        for number, line in enumerate(lines, 1):
            if not splitter.inside and (events := self._whole(line)):
                for event in events:
                    yield number, event
            else:
                for start, piece in splitter.feed(number, line):
                    yield from self._salvage(start, piece)
        for start, piece in splitter.cut():
            yield from self._salvage(start, piece)

    def _salvage(self, line: int, piece: bytes) -> Iterator[tuple[int, T | Rejection]]:
        """A piece, and the events that it swallowed if a stray quote or a missing bracket hid its end."""
        first = self._piece(piece)
        if self._on_rejection and isinstance(first, Rejection):
            first = self._on_rejection(piece, first)
        yield line, first
        at = counted = 1
        while isinstance(first, Rejection) and (found := _SWALLOWED.search(piece, at)):
            events = self._whole(found[0]) if _EVENT_KEY.search(found[0]) else None
            at = found.end() if events else found.start() + 1
            if events and piece[max(found.start() - 64, 0) : found.start()].rstrip()[-1:] != b":":
                line, counted = line + piece.count(b"\n", counted, found.start()), found.start()
                yield line, events[0]

    def _whole(self, data: bytes) -> list[T] | None:
        if self._any_deep((data,)):
            return None
        try:
            decoded = self._one_or_many(data)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None
        return decoded if type(decoded) is list else [decoded]

    def _any_deep(self, frames: Iterable[bytes]) -> bool:
        nesting, shortest = self._nesting, 2 * self._nesting
        for frame in frames:  # noqa: SIM110
            if len(frame) > shortest and _deeper(frame, nesting):
                return True
        return False

    def _piece(self, piece: bytes) -> T | Rejection:
        # No message quotes a value: they reach logs, and a misplaced value may be a transcript.
        if deep := too_deep(piece, self._nesting):
            return deep
        try:
            piece.decode()
            event: T = self._one(piece)
        except msgspec.ValidationError as error:
            if _BAD_TYPE.match(str(error)):
                tags = ", ".join(kind.__struct_config__.tag for kind in self._types)  # type: ignore[attr-defined]
                return Rejection(f"Expected one of {tags} - at `$.type`")
            return Rejection(str(error))
        except msgspec.DecodeError as error:
            return Rejection(_explain_malformed(piece, str(error)))
        except UnicodeDecodeError as error:
            return Rejection(_at_field("The text is not UTF-8", piece, error.start))
        except RecursionError:
            return Rejection("JSON is nested too deeply")
        return event


def too_deep(data: bytes, nesting: int) -> Rejection | None:
    for part in (data[:_GLANCE], data) if len(data) > _GLANCE else (data,):
        if _deeper(part, nesting) and _deeper(_STRINGS.sub(b"", part), nesting):
            return Rejection(f"Expected at most {nesting} levels of JSON (`limits.nesting`)")
    return None


def _deeper(data: bytes, levels: int) -> bool:
    """Whether the brackets go deeper than that, those in strings too."""
    steps = data.translate(_STEPS, _NOT_BRACKETS)
    if len(steps) <= levels:
        return False
    return levels + 1 in accumulate(memoryview(steps.replace(b"\x01\xff\x01", b"\x01")).cast("b"))


def _explain_malformed(piece: bytes, message: str) -> str:
    """Adds the field to the decoder's message, which has only an offset."""
    offset = int(found[1]) if (found := _OFFSET.search(message)) else len(piece)
    if "truncated" in message:
        message = "JSON is malformed: the event is cut short"
    elif piece[offset:].startswith((b"NaN", b"nan", b"Infinity", b"-Infinity", b"inf")):
        message = "Expected a finite number, got NaN or Infinity"
    return _at_field(message, piece, offset)


def _at_field(message: str, piece: bytes, offset: int) -> str:
    key = _LAST_KEY.match(piece, 0, offset)
    return f"{message} - at `{key[1].decode()}`" if key else message


class _Splitter:
    """Finds where each object starts and ends in text that may not be JSON, by its brackets alone."""

    def __init__(self, nesting: int) -> None:
        self._nesting = nesting
        self.inside = bytearray()  # the brackets now open
        self._piece = bytearray()
        self._start = self._brackets = 0

    def feed(self, number: int, line: bytes) -> Iterator[tuple[int, bytes]]:
        in_list = line.strip() == b"{" and self.inside.endswith(b"[")  # as printed with an indent of 0
        if (line.startswith(b"{") and not in_list) or len(self._piece) > MAX_FRAME_BYTES:
            yield from self.cut()  # the event before was cut short
        at = 0
        while at < len(line):
            if not self.inside:
                self._start = number
                between = _match(_UP_TO_EVENT, line, at)
                if (at := between.end()) - between.start() > self._nesting and _deeper(
                    between[0], self._nesting
                ):
                    yield number, between[0]
                if stray := _NOT_AN_OBJECT.match(line, at):
                    yield number, stray[0].rstrip(b", \t\r\n]")
                    at = stray.end()
            found = _match(_UP_TO_BRACKET, line, at)
            at, bracket = found.end(), found[1]
            self._piece += found[0].removesuffix(bracket)
            if bracket == b"{" and self.inside.endswith(b"{") and self._piece[-64:].rstrip()[-1:] != b":":
                yield from self.cut()  # an object where a key belongs: a closing brace is missing
                self._start = number
            self._piece += bracket
            self._brackets += len(bracket)
            if self._brackets > _MOST_BRACKETS:  # its end is not worth finding, so the line goes with it
                yield from self.cut()
                return
            if bracket in (b"{", b"["):
                self.inside += bracket
            elif bracket == b"}" or (bracket == b"]" and self.inside.endswith(b"[")):
                del self.inside[self.inside.rfind(b"{" if bracket == b"}" else b"[") :]
                if not self.inside:
                    yield from self.cut()

    def cut(self) -> Iterator[tuple[int, bytes]]:
        if self._piece:
            yield self._start, bytes(self._piece)
        self._piece.clear()
        self.inside.clear()
        self._brackets = 0


def _match(pattern: re.Pattern[bytes], line: bytes, at: int) -> re.Match[bytes]:
    found = pattern.match(line, at)
    assert found, "the pattern also matches nothing"
    return found
