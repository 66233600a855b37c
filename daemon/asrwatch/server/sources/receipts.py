"""The acknowledgements that one MQTT connection owes, each sent once its commit is stored."""

import asyncio
import time
from functools import partial

from asrwatch.client.mqtt import Client
from asrwatch.server.pipeline import Pipeline

_LOOK_EVERY = 0.025  # seconds
_SILENCE = 0.5  # seconds after one message, half of it after two, and so on
_SHORTEST_SILENCE = 0.05
_TRUSTED = 2.0  # seconds for which a guess of the window holds


class Receipts:
    """A broker stops sending while its window of messages is owed, so a commit cannot always await the tick.

    Brokers do not say how large the window is. A silence suggests that it is full, and so brings the commit
    forward. For a while after that, as many messages do so with no wait, unless the broker sends more. Few
    messages need a long silence, so that slow traffic makes few commits.
    """

    def __init__(self, client: Client, pipeline: Pipeline) -> None:
        self._client = client
        self._pipeline = pipeline
        self._commit: asyncio.Future[bool] | None = None
        self._ids: list[int] = []  # those that wait for that commit
        self._owed = 0  # with those of earlier commits
        self._window = 0
        self._heard = self._guessed = 0.0

    def owe(self, ids: list[int]) -> None:
        if not ids:
            return
        if self._commit is not self._pipeline.next_commit:
            self._commit, self._ids = self._pipeline.next_commit, []
            self._commit.add_done_callback(partial(self._send, self._ids))
            asyncio.get_running_loop().call_later(_LOOK_EVERY, self._look, self._commit)
        self._ids += ids
        self._owed += len(ids)
        self._heard = time.monotonic()
        if self._owed > self._window or self._heard > self._guessed + _TRUSTED:
            self._window = 0
        elif len(self._ids) == self._window:
            self._pipeline.hurry()

    def _look(self, commit: asyncio.Future[bool]) -> None:
        if commit is not self._pipeline.next_commit:
            return
        now = time.monotonic()
        if now - self._heard < max(_SILENCE / len(self._ids), _SHORTEST_SILENCE):
            asyncio.get_running_loop().call_later(_LOOK_EVERY, self._look, commit)
        else:
            self._window, self._guessed = self._owed, now
            self._pipeline.hurry()

    def _send(self, ids: list[int], commit: asyncio.Future[bool]) -> None:
        if commit.result():
            self._owed -= len(ids)
            self._client.acknowledge(ids)
        else:
            self._pipeline.next_commit.add_done_callback(partial(self._send, ids))
