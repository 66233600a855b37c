"""What turns each source's frames into events: the native framing, or a dialect."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from asrwatch.core.dialects.translator import Translator
from asrwatch.core.limits import Limits
from asrwatch.core.plugins import Plugins
from asrwatch.protocol import Event, Origin, Rejection

Events = Iterable[Event | Rejection]


class Decoders:
    """Their methods raise `AsrwatchError` for a dialect that does not exist."""

    def __init__(self, plugins: Plugins, limits: Limits, feed: Callable[[Events, Origin], object]) -> None:
        framing = plugins.framing_up_to(limits.nesting)
        self.native, self.singles = framing.frame, framing.singles
        self._limits = limits
        self._plugins = plugins
        self._feed = feed
        self._connections: set[Translator] = set()
        self._shared: dict[str | None, Translator] = {}

    def message(self, dialect: str | None, data: bytes, origin: Origin, topic: str = "") -> Events:
        """A request or an MQTT message. With no connection to end them, its dialect's sessions idle out."""
        if dialect not in self._shared:
            if not (translator := self._translator(dialect, None)):
                return self.native(data)
            self._shared[dialect] = translator
        return self._shared[dialect].frame(data, origin, time.time(), topic)

    @contextmanager
    def connection(self, dialect: str | None, default_session: str) -> Iterator[Translator | None]:
        """One connection's own translator, or None if its events are native."""
        if not (translator := self._translator(dialect, default_session)):
            yield None
            return
        self._connections.add(translator)
        try:
            yield translator
        finally:
            self._connections.remove(translator)

    def tick(self, silent_since: float) -> None:
        for translator in (*self._shared.values(), *self._connections):
            for events, origin in translator.tick(silent_since):
                self._feed(events, origin)

    def _translator(self, dialect: str | None, default_session: str | None) -> Translator | None:
        if (kind := self._plugins.dialect(dialect)) is None:
            return None
        return Translator(
            kind, self._plugins.dialects, default_session, nonce=secrets.token_hex(4), limits=self._limits
        )
