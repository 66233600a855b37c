"""The demo's traffic: a few lines on which recorded calls follow each other, and which go noisy for a while.

The last hour of it is scored straight into the store, and the rest goes to the daemon through a socket.
"""

import heapq
import random
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import count, groupby
from pathlib import Path

import msgspec

from asrwatch.client.senders import RawEvent
from asrwatch.core.engine import Engine
from asrwatch.core.plugins import Plugins
from asrwatch.offline import recordings
from asrwatch.protocol import Framing, Rejection
from asrwatch.store import periods
from asrwatch.store.database import DataFolder
from asrwatch.store.indexer import Indexer
from asrwatch.store.reader import PackedReader
from asrwatch.store.writer import Writer

_LINES = 6  # for each engine
_HISTORY = 3600  # seconds
_NOISE_BEGAN, _NOISE_LASTS, _NOISE_RECURS = 240, 600, 7200  # seconds: before the start, for, and every
_COMMIT_EVERY = 20  # seconds of history

Calls = dict[str, list[list[RawEvent]]]  # by their `audio` label


def traffic(now: float) -> Iterator[RawEvent]:
    """Endless events in order from an hour ago, each with the time at which it `arrived`."""
    lines = [
        _line(f"{engine}-{number}", calls, now)
        for engine, calls in _calls().items()
        for number in range(_LINES)
    ]
    return heapq.merge(*lines, key=lambda event: event["arrived"])


def store_history(events: Iterator[RawEvent], now: float, folder: Path, plugins: Plugins) -> list[RawEvent]:
    """Scores the events up to now. Returns those that it took from later."""
    with closing(DataFolder(folder)) as data, closing(data.connect()) as db:
        engine, writer = Engine(plugins, archive=PackedReader(db)), Writer(db, Indexer(db, plugins))
        for step, some in groupby(events, lambda event: min(event["arrived"], now) // _COMMIT_EVERY):
            for event in some:
                if event["arrived"] >= now:
                    break
                engine.feed(plugins.framing.frame(msgspec.json.encode(event)), event["arrived"])
            writer.write(engine.flush(step * _COMMIT_EVERY))
            engine.release()
            if event["arrived"] >= now:
                break
        periods.roll_up(db, now)
    return [event]


def _line(name: str, calls: Calls, now: float) -> Iterator[RawEvent]:
    chance = random.Random(name)
    clock = now - _HISTORY + chance.uniform(0, 20)
    for number in count(1):
        noisy = (clock - now + _NOISE_BEGAN) % _NOISE_RECURS < _NOISE_LASTS
        began = clock + chance.uniform(0.5, 3)
        for event in chance.choice(calls["noisy" if noisy else "clean"]):
            clock = began + event["t"] if "t" in event else clock
            yield event | {"session": f"{name}-{number}", "arrived": clock}


def _calls() -> dict[str, Calls]:
    found: dict[str, Calls] = defaultdict(lambda: defaultdict(list))
    for path in sorted((Path(__file__).parent / "recordings").glob("*.jsonl.gz")):
        events = (
            it for _, it in recordings.read(str(path), Framing([dict])) if not isinstance(it, Rejection)
        )
        for _, group in groupby(events, lambda event: event["session"]):
            labels = (call := list(group))[0]["labels"]
            found[labels["engine"]][labels["audio"]].append(call)
    return found
