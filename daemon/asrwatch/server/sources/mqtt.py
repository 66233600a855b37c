"""Subscribes to an MQTT topic at QoS 1, and acknowledges what has been stored."""

import asyncio
import hashlib
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated

import aiomqtt
from msgspec import Meta, Struct, field
from paho.mqtt.client import MQTTMessage, topic_matches_sub

from asrwatch.client.mqtt import Broker
from asrwatch.client.topics import TopicPattern
from asrwatch.core.dialects.conversation import NATIVE
from asrwatch.protocol import AsrwatchError, Origin, Rejection
from asrwatch.protocol.events import Labels
from asrwatch.server.decoders import Events
from asrwatch.server.inbox import EVENTS_A_TURN, ROOM, Inlet
from asrwatch.server.links import Link
from asrwatch.server.pipeline import Pipeline
from asrwatch.server.sources.origins import origin_of
from asrwatch.server.sources.receipts import Receipts

_OVERHEAD = 300  # bytes of memory for a message, beyond its payload
_REFUSED = 0x80


class MqttSettings(Broker, frozen=True):
    dialect: Annotated[str | None, Meta(description="Of its messages")] = None
    client_id: Annotated[
        str | None, Meta(description="By default, one that stays the same for this store and topic")
    ] = None
    labels: Annotated[Labels, Meta(description="For all its sessions")] = field(default_factory=dict)


class _Message(Struct, gc=False):
    topic: str
    data: bytes
    id: int | None  # if it must be acknowledged
    new: bool


class MqttSource:
    def __init__(self, settings: MqttSettings, own_topics: set[str]) -> None:
        """`own_topics` are those on which the daemon itself publishes."""
        self._settings = settings
        self._pattern = TopicPattern(settings.topic)
        self._own_topics = own_topics
        self._origin = lru_cache(maxsize=16_384)(self._read_topic)
        self._taken: dict[int, int] = {}  # the hash of the last message under each of the 65,535 ids

    def clashes_with(self, other: "MqttSource") -> bool:
        """Whether the two would count a message twice, or keep disconnecting each other."""
        ours, theirs = self._settings, other._settings
        same_id = ours.client_id is not None and ours.client_id == theirs.client_id
        return ours.address == theirs.address and (same_id or self._pattern.overlaps(other._pattern))

    async def run(self, pipeline: Pipeline, link: Link) -> None:
        digest = hashlib.sha256(
            f"{pipeline.store.archive.identity()} {self._settings.topic}".encode()
        ).hexdigest()
        client = self._settings.connect(self._settings.client_id or f"asrwatch{digest[:15]}")
        receipts, room = Receipts(client, pipeline), ROOM + pipeline.limits.frame_bytes

        def feeding(messages: list[_Message], arrived: float) -> Iterator[None]:
            fed = 0
            for message in messages:
                try:
                    origin = self._origin(message.topic) if message.new else None
                except AsrwatchError as error:
                    pipeline.feed([Rejection(str(error))], Origin(labels=self._settings.labels))
                    continue
                if origin:
                    link.heard = arrived
                    events = self._events(message, origin, pipeline)
                    fed += yield from pipeline.inbox.feeding(events, origin, arrived)
                if fed >= EVENTS_A_TURN:
                    fed = 0
                    yield
            receipts.owe([message.id for message in messages if message.id is not None])

        def take(message: MQTTMessage) -> None:
            taken = self._read(message)
            inlet.add([taken], len(taken.data) + _OVERHEAD)
            inlet.shrink(room)  # a broker cannot be made to wait, so then all else does

        inlet = Inlet(pipeline.inbox, feeding)
        client.listen(take)
        async with client:
            [granted] = await client.subscribe(self._pattern.filter, qos=1)
            if getattr(granted, "value", granted) >= _REFUSED:
                raise AsrwatchError("The broker refused the subscription")
            link.connected()
            try:
                await anext(client.messages)  # none comes this way: it raises when the connection is lost
            except aiomqtt.MqttError:
                inlet.shrink()  # before any come again
                raise AsrwatchError("The connection was lost") from None
            except asyncio.CancelledError:
                client.listen(lambda message: None)
                inlet.shrink()
                # What was taken is acknowledged, and the broker has read that once it answers.
                await pipeline.commit_soon()
                await client.subscribe(self._pattern.filter, qos=1, timeout=2)
                raise

    def _read(self, message: MQTTMessage) -> _Message:
        """A redelivery after a reconnect is not new, nor is the retained message that comes with one."""
        topic, data = message.topic, bytes(message.payload)
        fingerprint = hash((topic, data))
        again = message.dup and self._taken.get(message.mid) == fingerprint
        self._taken[message.mid] = fingerprint
        return _Message(topic, data, message.mid if message.qos else None, not (again or message.retain))

    def _events(self, message: _Message, origin: Origin, pipeline: Pipeline) -> Events:
        if len(message.data) > pipeline.limits.frame_bytes:
            yield pipeline.too_large
        else:
            yield from pipeline.decoders.message(self._settings.dialect, message.data, origin, message.topic)

    def _read_topic(self, topic: str) -> Origin | None:
        # A session that the broker kept may still have the subscription of an earlier config.
        if topic in self._own_topics or not topic_matches_sub(self._pattern.filter, topic):
            return None
        default = (
            {"session": topic} if self._settings.dialect in (None, NATIVE) else {}
        )  # a dialect may know better
        origin = origin_of(default | self._pattern.read(topic))
        return Origin(origin.session, self._settings.labels | origin.labels)
