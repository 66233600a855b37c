"""Subscribes to a WebSocket server that sends events."""

from typing import Annotated

from msgspec import Meta, Struct, field

from asrwatch.client import web
from asrwatch.protocol import AsrwatchError, Origin
from asrwatch.protocol.events import Id, Labels
from asrwatch.server.links import Link
from asrwatch.server.pipeline import Pipeline
from asrwatch.server.sources.connection import consume, refused_size


class WebSocketSource(Struct, forbid_unknown_fields=True, frozen=True):
    url: Annotated[str, Meta(description="`ws://…` or `wss://…`. Its query goes to the server")]
    dialect: Annotated[
        str | None, Meta(description="Of its frames. It may also stand in the URL's query")
    ] = None
    headers: Annotated[dict[str, str], Meta(description="Sent with the handshake")] = field(
        default_factory=dict
    )
    opening_message: Annotated[str | None, Meta(description="Sent as text after each connect")] = None
    session: Annotated[Id | None, Meta(description="For events that name none")] = None
    labels: Annotated[Labels, Meta(description="For all its sessions")] = field(default_factory=dict)

    def __post_init__(self) -> None:
        web.check(self.url, self.headers)

    async def run(self, pipeline: Pipeline, link: Link) -> None:
        async with (
            web.session(self.headers) as client,
            client.ws_connect(
                self.url, heartbeat=20, autoping=False, decode_text=False, max_msg_size=refused_size(pipeline)
            ) as socket,
        ):
            if self.opening_message is not None:
                await socket.send_str(self.opening_message)
            link.connected()
            await consume(socket, Origin(self.session, self.labels), self.dialect, pipeline, link=link)
            raise AsrwatchError(f"The connection closed with code {socket.close_code}")
