"""What readers ask of the daemon: scores, metrics and the probes."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from aiohttp import web
from msgspec.json import encode
from prometheus_client import generate_latest

from asrwatch.core.limits import Exceeded
from asrwatch.core.plugins import Plugins
from asrwatch.core.windows import IN_MEMORY
from asrwatch.server.access import Gate
from asrwatch.server.alerts.watch import Watch
from asrwatch.server.links import Link
from asrwatch.server.pipeline import TICK, Pipeline
from asrwatch.server.prometheus import Snapshot
from asrwatch.server.scoreboard import Scoreboard

_STORED_WINDOW_EVERY = 15  # seconds between a stream's reads of the store


class Api:
    def __init__(
        self,
        gate: Gate,
        plugins: Plugins,
        pipeline: Pipeline,
        scoreboard: Scoreboard,
        watch: Watch,
        links: Sequence[Link],
    ) -> None:
        self._gate = gate
        self._plugins = plugins
        self._pipeline = pipeline
        self._scoreboard = scoreboard
        self._watch = watch
        self._links = links
        self._closing = asyncio.Event()
        self._viewers = 0
        self._shown: dict[bytes, bytes] = {}  # the latest message of each stream, by its query
        self._shown_at: object = None

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self._health),
            web.get("/readyz", self._readiness),
            web.get("/metrics", self._metrics),
            web.get("/api/scores", self._scores),
            web.get("/api/stream", self._stream, allow_head=False),
        ]

    async def close(self) -> None:
        """Ends the streams."""
        self._closing.set()

    async def _health(self, request: web.Request) -> web.Response:
        return json({"ok": True})

    async def _readiness(self, request: web.Request) -> web.Response:
        problems = [
            f"{link.name}: {link.problem or 'not connected yet'}"
            for link in self._links
            if link.role != "sink" and not link.up
        ]
        if self._pipeline.store.problem:
            problems.append(f"store: {self._pipeline.store.problem}")
        details = {"problems": problems} if self._gate.admits(request) else {}
        return json({"ready": not problems} | details, 503 if problems else 200)

    async def _metrics(self, request: web.Request) -> web.Response:
        snapshot = Snapshot(self._pipeline, self._plugins, self._watch, self._links, time.time())
        body = await asyncio.to_thread(generate_latest, snapshot)
        return web.Response(body=body, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})

    async def _scores(self, request: web.Request) -> web.Response:
        return json(await self._scoreboard.scores(query_of(request)))

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        """Nothing is queued for a viewer: once it has taken one message, it gets the newest scores."""
        if self._viewers >= self._pipeline.limits.viewers:
            return too_many(self._pipeline, "viewers")
        self._viewers += 1
        try:
            return await self._send_scores(request)
        finally:
            self._viewers -= 1

    async def _send_scores(self, request: web.Request) -> web.StreamResponse:
        query = query_of(request)
        scores = await self._scoreboard.scores(query)
        pause, message = TICK if scores.window in IN_MEMORY else _STORED_WINDOW_EVERY, encode(scores)
        response = web.StreamResponse(
            headers={
                "Content-Type": "text/event-stream",
                "Cache-Control": "no-store",
                "X-Accel-Buffering": "no",
            }
        )
        with suppress(ConnectionError):
            await response.prepare(request)
            while not self._closing.is_set() and self._gate.admits(request):
                await response.write(b"data: %b\n\n" % message)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._closing.wait(), pause)
                message = await self._shared(query)
        return response

    async def _shared(self, query: dict[str, str]) -> bytes:
        """Viewers who ask the same in the same second, with no commit between them, get the same."""
        if (moment := (int(time.time()), self._pipeline.vitals.published)) != self._shown_at:
            self._shown, self._shown_at = {}, moment
        shown, key = self._shown, encode(query)
        if key not in shown:
            shown[key] = encode(await self._scoreboard.scores(query))
        return shown[key]


def json(body: object, status: int = 200) -> web.Response:
    return web.json_response(body=encode(body), status=status, headers={"Cache-Control": "no-store"})


def too_many(pipeline: Pipeline, limit: str) -> web.Response:
    pipeline.vitals.limits_met[limit] += 1
    return json({"error": str(Exceeded(pipeline.limits, limit, limit))}, 503)


def query_of(request: web.Request) -> dict[str, str]:
    query = {key: value for key, value in request.query.items() if key != "token"}
    return query | {"by": ",".join(request.query.getall("by"))} if "by" in query else query
