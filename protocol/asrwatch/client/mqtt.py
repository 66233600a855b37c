"""A broker's address and login, for sources, sinks and senders alike."""

import asyncio
import io
import os
import socket
import ssl
import struct
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

import aiomqtt
from msgspec import Meta, Struct
from paho.mqtt.client import MQTT_CLEAN_START_FIRST_ONLY, PUBACK, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from asrwatch.client import brokers
from asrwatch.client.topics import TopicPattern
from asrwatch.protocol import AsrwatchError

T = TypeVar("T")

_SESSION_SECONDS = 3600
_READ_BYTES = 16_384  # at once, which is also the most in a TLS record
_READ_SECONDS = 0.002  # after which the event loop gets its turn
_QUICKACK = getattr(socket, "TCP_QUICKACK", 0)  # Linux has it
_PUBACK = struct.Struct("!BBH")  # the type, the length of the rest, and the message's id


class Broker(Struct, forbid_unknown_fields=True, frozen=True):
    url: Annotated[
        str, Meta(description="`mqtt://[USER[:PASSWORD]@]HOST[:PORT]/TOPIC`, or `mqtts://` for TLS")
    ]
    version: Annotated[Literal["3.1.1", "5"], Meta(description="Of the MQTT protocol")] = "3.1.1"
    username: Annotated[str | None, Meta(description="In place of the URL's")] = None
    password: Annotated[
        str | None, Meta(description="In place of the URL's; else `ASRWATCH_MQTT_PASSWORD` is used")
    ] = None
    ca_file: Annotated[str | None, Meta(description="Authorities to trust in place of the system's")] = None
    cert_file: Annotated[str | None, Meta(description="A client certificate")] = None
    key_file: Annotated[str | None, Meta(description="Its key, if that is in another file")] = None

    @classmethod
    def parse(cls, table: Mapping[str, object]) -> Self:
        """Reads a table of settings, which may also stand in its URL's query."""

        def adjust(settings: dict[str, object]) -> None:
            settings["version"] = str(settings.get("version", "3.1.1"))
            if settings["version"] not in ("3.1.1", "5"):
                raise ValueError("`version` must be 3.1.1 or 5")

        return brokers.parse(cls, table, adjust)

    def __post_init__(self) -> None:
        if not self.topic:
            raise ValueError("Expected mqtt://HOST[:PORT]/TOPIC")
        TopicPattern(self.topic)
        if self._parts.scheme != "mqtts" and (self.ca_file or self.cert_file):
            raise ValueError("`ca_file` and `cert_file` need an mqtts:// URL")
        self._tls()

    @property
    def address(self) -> tuple[str, int]:
        return self._parts.hostname or "", self._parts.port or (
            8883 if self._parts.scheme == "mqtts" else 1883
        )

    @property
    def topic(self) -> str:
        return unquote(self._parts.path[1:])

    @property
    def _parts(self) -> SplitResult:
        return urlsplit(self.url, allow_fragments=False)  # `#` is a wildcard

    def connect(self, session: str | None = None) -> "Client":
        """One connection. With a `session` as client id, the broker holds messages until the next."""
        version_5 = self.version == "5"
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.ReceiveMaximum = 65_535  # acknowledgements wait for a commit, so let much be in flight
        if session:
            properties.SessionExpiryInterval = _SESSION_SECONDS
        username = self.username or unquote(self._parts.username or "") or None
        password = self.password or unquote(self._parts.password or "") or os.getenv("ASRWATCH_MQTT_PASSWORD")
        return Client(
            *self.address,
            username=username,
            password=password,
            identifier=session,
            protocol=aiomqtt.ProtocolVersion.V5 if version_5 else aiomqtt.ProtocolVersion.V311,
            clean_start=not session if version_5 else MQTT_CLEAN_START_FIRST_ONLY,
            clean_session=None if version_5 else not session,
            properties=properties if version_5 else None,
            tls_context=self._tls(),
            keepalive=30,
        )

    def _tls(self) -> ssl.SSLContext | None:
        secure = self._parts.scheme == "mqtts"
        return brokers.tls(self.ca_file, self.cert_file, self.key_file) if secure else None


class _Buffer:
    """Reads ahead for paho, which asks its socket for each byte of a header."""

    def __init__(self, recv: Callable[[int], bytes]) -> None:
        self._recv = recv
        self._data = io.BytesIO()
        self.unread = 0
        self.flowing = False  # whether the socket had anything when it was last asked

    def recv(self, size: int) -> bytes:
        if not self.unread:
            self.flowing = False
            data = self._recv(max(size, _READ_BYTES))
            self._data, self.unread, self.flowing = io.BytesIO(data), len(data), bool(data)
        data = self._data.read(size)
        self.unread -= len(data)
        return data


class Client(aiomqtt.Client):
    _refusal: ReasonCode | None = None

    async def deliver(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        """Publishes at QoS 1. Raises `AsrwatchError` if the broker refuses, which only MQTT 5 can tell."""
        await self.publish(topic, payload, qos=1, retain=retain)
        if self._refusal is not None:
            raise AsrwatchError(f"The broker refused a message: {self._refusal}")

    def listen(self, take: Callable[[MQTTMessage], None]) -> None:
        """Hands over each message as it is read, for the caller to `acknowledge`.

        aiomqtt would acknowledge on arrival and queue without bound, and on the way to its `on_message`
        paho leaves a cycle of garbage for each message.
        """
        self._client.manual_ack_set(True)
        self._client._handle_on_message = take  # type: ignore[method-assign,assignment]

    def acknowledge(self, ids: Iterable[int]) -> None:
        """Messages of QoS 1, in one write. paho's `ack` makes one for each."""
        if packets := b"".join([_PUBACK.pack(PUBACK, 2, id) for id in ids]):
            self._client._packet_queue(PUBACK, packets, 0, 1)

    async def _wait_for(self, fut: Awaitable[T], timeout: float | None) -> T:
        # aiomqtt uses `wait_for`, which in Python 3.11 loses a cancellation that comes with the answer.
        try:
            async with asyncio.timeout(self.timeout if timeout is None else timeout):
                return await fut
        except TimeoutError:
            raise aiomqtt.MqttError("Operation timed out") from None

    def _on_socket_open(self, client: Any, userdata: Any, sock: Any) -> None:
        read_packet, buffer = client.loop_read, _Buffer(client._sock_recv)

        def read() -> None:
            until = time.monotonic() + _READ_SECONDS
            read_packet()
            while client.socket() and (buffer.unread or (buffer.flowing and time.monotonic() < until)):
                read_packet()
            if client.socket() and _QUICKACK:  # or a broker holds back its next small packets for 40 ms
                sock.setsockopt(socket.IPPROTO_TCP, _QUICKACK, 1)
            # After a reset uvloop calls once more and never again, so the end must be reached in this call.
            if client.socket() and sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                with suppress(OSError):
                    socket.socket.shutdown(sock, socket.SHUT_RD)  # beneath any TLS
                while client.socket():
                    read_packet()

        client.loop_read, client._sock_recv = read, buffer.recv
        super()._on_socket_open(client, userdata, sock)

    def _on_socket_register_write(self, client: Any, userdata: Any, sock: Any) -> None:
        def watch() -> None:
            if client.socket():  # aiomqtt would watch a number that the next socket gets
                self._loop.add_writer(sock.fileno(), client.loop_write)

        self._loop.call_soon_threadsafe(watch)

    def _on_publish(
        self, client: Any, userdata: Any, mid: int, reason_code: ReasonCode, properties: Any
    ) -> None:
        if reason_code.is_failure:  # aiomqtt takes any answer for success
            self._refusal = reason_code
        super()._on_publish(client, userdata, mid, reason_code, properties)
