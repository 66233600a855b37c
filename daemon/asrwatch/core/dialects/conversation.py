"""One connection to a service: runs its dialect, and gives the events their session and unique ids."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from msgspec.structs import replace

from asrwatch.core.dialects.audio import AudioMeter
from asrwatch.core.dialects.dialect import Dialect, Message
from asrwatch.protocol import EVENT_TYPES, Audio, End, Error, Event, Final, Partial, Rejection

NATIVE = "native"  # asrwatch's own events, which need no dialect

CLEAN_CLOSES = 1000, 1005  # done, and no code given
UNIX_TIME = 1e8  # a `t` from here on cannot be seconds of audio

_NATIVE_TYPES = [kind.__struct_config__.tag for kind in EVENT_TYPES]

Output = list[Event | Rejection]


class Conversation:
    """A connection may carry several of the service's sessions, one after another."""

    def __init__(
        self,
        kind: type[Dialect],
        others: Iterable[type[Dialect]],
        *,
        session: str | None,
        default_session: str,
        prefix: Callable[[str], str],
        query: Mapping[str, str] | None = None,
        audio: AudioMeter | None = None,
    ) -> None:
        """`session` beats the service's own id, and that beats `default_session`.

        `prefix` gives what starts a session's utterance ids, so that they stay unique when it reconnects.
        `query` and `audio` are for a host that sees the client's side.
        """
        self._kind, self._others = kind, others
        self._session, self._default_session, self._prefix = session, default_session, prefix
        self._query, self._audio = query, audio
        self._last_t: float | None = None
        self._closed = self._unanswered = False
        self._counted = 0.0  # seconds of audio, in heartbeats
        self._start()

    def received(self, message: Message, t: float | None) -> Output:
        return self.routed(message, route(self._kind, message), t)

    def routed(self, message: Message, id: str | None, t: float | None) -> Output:
        """`received`, for a caller that has the frame's `route` already."""
        if id is None and not fits(self._kind, message):
            return self._misfit(message)
        earlier: Output = []
        if self.dialect.ended or (self.dialect.begun and self._kind.starts(message)):
            earlier = self.close()
            self._start()
            # Without the audio, nothing says when this session's began, unless the log's clock began again.
            if not self._audio and t is not None and t >= min(self._last_t or 0, UNIX_TIME):
                self.restart_clock(t)
        self._last_t = t
        if id:
            self.dialect.begin(id)
        events = self._run(self.dialect.received, message, t)
        return earlier + events if earlier else events

    def sent(self, message: Message, t: float) -> Output:
        if self.dialect.ended and message.json:  # the client may be starting another session
            self._start()
            self._unanswered = True
        return self._run(self.dialect.sent, message, t)

    def restart_clock(self, t: float) -> None:
        """Counts `t` from now, and drops the service's times, whose origin is then unknown."""
        self._t_origin, self.dialect.offset = t, None

    def tick(self) -> Output:
        self.dialect.tick()
        return self._take()

    def heartbeat(self, t: float | None) -> Output:
        """An `audio` event, with the seconds since the last. There is none while the format is unknown."""
        under_way = not self._closed and (self.dialect.begun or not self._unanswered)
        if self._audio and self._audio.seconds and under_way:
            self.dialect.begun = True
            self.dialect.events.append(Audio(seconds=self._audio.seconds - self._counted, t=t))
            self._counted = self._audio.seconds
        return self._take()

    def close(self, *, error: str | None = None, normal: bool = True, t: float | None = None) -> Output:
        """Ends the session. What is open is abandoned, unless a normal close lets the dialect finish it."""
        dialect = self.dialect
        if self._closed:
            if error and self._name:  # the service said goodbye, and then closed with an error
                dialect.events += Error(code=error, t=t), End(t=t)
            return self._take()
        events: Output = []
        dialect.release_finals()
        if normal and not error:
            try:
                dialect.closed()
            except Exception as problem:
                events.append(self._rejection(problem))
        dialect.t = dialect.t if t is None else t
        if error:
            dialect.error(error)
        events += self.heartbeat(dialect.t)
        if dialect.begun:
            dialect.events.append(End(t=dialect.t))
        self._closed = dialect.ended = True
        return events + self._take()

    def _start(self) -> None:
        self.dialect = self._kind()
        self._name: str | None = None
        self._closed, self._t_origin = False, 0.0
        if self._audio:
            self.dialect.audio, self.dialect.offset = self._audio, self._audio.seconds
        if self._query is not None:
            with suppress(Exception):  # the service will refuse a bad query, and the format stays unknown
                self.dialect.label(model=self._query.get("model"), language=self._query.get("language"))
                self.dialect.opened(self._query)

    def _run(self, method: Callable[[Message], None], message: Message, t: float | None) -> Output:
        self.dialect.t = round(t - self._t_origin, 6) if t is not None and self._t_origin else t
        try:
            method(message)
        except Exception as error:
            return [*self._take(), self._rejection(error)]
        return self._take() + self.close() if self.dialect.ended else self._take()

    def _take(self) -> Output:
        dialect = self.dialect
        taken: Output = []
        for event in dialect.events:
            if self._name is None:
                self._name = self._session or dialect.session or self._default_session
                self._id_prefix = self._prefix(self._name)
            event.labels = dialect.labels or None
            if type(event) is Partial or type(event) is Final:
                event.utterance = f"{self._id_prefix}{event.utterance}"
                event.session = self._of_channel(event.session)
                taken.append(event)
            else:
                for channel in dialect.channels or [None]:
                    taken.append(replace(event, session=self._of_channel(channel)))
        dialect.events.clear()
        return taken

    def _of_channel(self, channel: str | None) -> str | None:
        return self._name if channel is None else f"{self._name}/{channel}"

    def _misfit(self, message: Message) -> Output:
        native = NATIVE if message.json.get("type") in _NATIVE_TYPES else ""
        if names := fitting(message, self._others) or native:
            return [Rejection(f"This is no {self._kind.name} frame. It fits the dialect {names}")]
        if self._kind.marker in message.json or not (message.json or message.data.strip()):
            return []
        return [Rejection(f"This is no {self._kind.name} frame, and it fits no other dialect")]

    def _rejection(self, error: Exception) -> Rejection:
        # Only a missing key is quoted. Other messages might hold a transcript.
        cause = (
            f"`{error.args[0]}` is missing" if type(error) is KeyError else "a field has a bad type or value"
        )
        return Rejection(f"Bad {self._kind.name} frame: {cause}")


def fits(kind: type[Dialect], message: Message) -> bool:
    try:
        return bool(kind.fits(message))
    except Exception:  # it tripped on the shape of another service's frame
        return False


def route(kind: type[Dialect], message: Message) -> str | None:
    """The service's own id for a frame's session, if the frame has one."""
    try:
        id = kind.route(message)
        return str(id)[:200] if id not in (None, "") and kind.fits(message) else None
    except Exception:  # `received` will say what is wrong with it
        return None


def fitting(message: Message, dialects: Iterable[type[Dialect]]) -> str:
    """The names of the dialects that a frame fits, for a message to the user."""
    return " or ".join(kind.name for kind in dialects if fits(kind, message))
