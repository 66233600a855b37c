"""Prints the table of docs/performance.md. Each ratio has its rival measured in the same run.

The daemon has its defaults: every metric, the confidence head and the store. Run it on a quiet machine.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import doors
import msgspec
import paced
import processes
import traffic
import wire

CASES = Path(__file__).parents[1] / "tests/dialects/cases"

Row = tuple[str, str, str]  # the work, the target and what was measured


class Suite:
    def __init__(self, recordings: list[str], events: int, rounds: int, seconds: int) -> None:
        self._recordings = {Path(path).name.partition(".")[0]: traffic.recorded(path) for path in recordings}
        self._calls = max(self._recordings.values(), key=lambda calls: sum(map(len, calls)))
        self._events, self._rounds, self._seconds = events, rounds, seconds

    def monitor(self) -> Iterator[Row]:
        for name, calls in self._recordings.items():
            long = max(len(event.get("text", "")) for call in calls for event in call) > 2000
            events = _traffic(calls, self._events // 20 if long else self._events)
            times, rate = self._ratio(
                len(events), lambda it=events: doors.monitor(it), lambda it=events: doors.websocket(it)
            )
            target = "8" if long else "3" if name.startswith("pocketsphinx") else "2"
            yield f"`{name}`, against a jiwer monitor", f"{target} times", f"**{times:.2f}** times; {rate}"

    def lengths(self) -> Iterator[Row]:
        costs = []
        for words in (100, 1000):
            events = list(
                traffic.mixed(traffic.fresh([_joined(self._calls, words)]), at_once=10, events=20_000)
            )
            cost = statistics.median(doors.websocket(events) for _ in range(self._rounds))
            costs.append(cost / len(msgspec.json.encode(events)))
        yield (
            "CPU per byte, for utterances of 1,000 words against 100",
            "at most 1.5 times",
            f"**{costs[1] / costs[0]:.2f}** times",
        )
        partials = [event for event in _joined(self._calls, 1000) if event["type"] == "partial"]
        data = b"".join(
            wire.frames(
                events := list(
                    traffic.mixed(traffic.fresh([partials]), at_once=50, events=50 * len(partials))
                )
            )
        )
        with processes.daemon() as daemon, wire.connect(daemon.port) as connection:
            before = processes.megabytes(daemon.process)
            doors.scored(daemon, len(events), lambda: connection.sendall(data))
            grown = processes.megabytes(daemon.process) - before
        yield (
            "Memory for 50 such utterances, open",
            "grows with the changes",
            f"**{grown:.0f} MB** for {len(data) / 1e6:.0f} MB of partials",
        )

    def doors(self) -> Iterator[Row]:
        events = _traffic(self._calls, self._events)
        fewer = events[: len(events) // 4]
        share, rate = self._ratio(
            len(fewer), lambda: doors.mqtt(fewer, 1, bare=True), lambda: doors.mqtt(fewer, 1)
        )
        yield "MQTT, one event a message, against a bare aiomqtt loop", "60%", f"**{share:.0%}**; {rate}"
        for name, target, door in (
            ("MQTT in batches of 50", "80%", lambda: doors.mqtt(events, 50)),
            ("NATS", "50%", lambda: doors.nats(events)),
            ("HTTP in batches of 1,000", "50%", lambda: doors.http(events, 1000)),
            ("`score` on a file", "50%", lambda: doors.score(events)),
            ("The library call", "50%", lambda: doors.library(events)),
        ):
            share, rate = self._ratio(len(events), lambda: doors.websocket(events), door)
            yield f"{name}, against WebSocket", target, f"**{share:.0%}**; {rate}"

    def dialects(self) -> Iterator[Row]:
        """A dialect's sample log, over and over, against the events that it stands for."""
        from asrwatch.api import load_plugins

        shares = {}
        for dialect in load_plugins(start=False).dialects:
            log = min(CASES.glob(f"{dialect}*.jsonl"), key=lambda path: len(path.name))
            entries = [*map(json.loads, log.read_bytes().splitlines()), {"close": 1000}]
            messages = [
                it | {"session": f"call-{n}"}
                for n in range(self._events // 10 // len(entries))
                for it in entries
            ]
            convert = processes.ASRWATCH, "convert", "-", "--dialect", dialect
            lines = subprocess.run(
                convert, input=msgspec.json.Encoder().encode_lines(messages), capture_output=True, check=True
            ).stdout
            events = msgspec.json.Decoder().decode_lines(lines)
            while events[-1]["type"] == events[-2]["type"] == "end":  # of calls that the log leaves open
                events.pop()
            shares[dialect] = doors.websocket(events) / doors.websocket(
                messages, events=len(events), query=f"dialect={dialect}"
            )
        order = sorted(shares, key=shares.get)
        lowest = ", ".join(f"`{name}` {shares[name]:.0%}" for name in order[:3])
        yield (
            "Each dialect, against its events over WebSocket",
            "50%",
            f"**{shares[order[0]]:.0%}** to {shares[order[-1]]:.0%}; lowest {lowest}",
        )

    def paced(self) -> Iterator[Row]:
        for sessions, connections in ((10_000, 100), (5000, 100), (3000, 3000)):
            it = paced.run(self._calls, sessions, connections, self._seconds)
            yield (
                f"{sessions:,} sessions at {paced.RATE} events a second, on {connections:,} connections",
                "one core, 400 MB, visible in 1.5 s",
                f"{it.rate:,.0f} events a second on **{it.cores:.2f}** cores, "
                f"**{it.megabytes:.0f} MB**, **{it.visible:.2f} s**",
            )
            yield (
                "…its longest stall, with viewers, scrapes and an hour's reference",
                "50 ms",
                f"**{1000 * it.stall:.0f} ms**",
            )

    def start(self) -> Iterator[Row]:
        helps, starts = [], []
        for _ in range(5):
            began = time.perf_counter()
            subprocess.run([processes.ASRWATCH, "--help"], check=True, capture_output=True)
            helps.append(time.perf_counter() - began)
            with processes.daemon():
                starts.append(time.perf_counter() - began - helps[-1])
        yield (
            "`asrwatch --help`; start to ready",
            "150 ms; 1 s",
            f"**{1000 * statistics.median(helps):.0f} ms**; **{statistics.median(starts):.2f} s**",
        )

    def _ratio(self, events: int, rival: Callable[[], float], ours: Callable[[], float]) -> tuple[float, str]:
        """The median of the rival's cost over ours, run in turn, and our rate."""
        costs = [(rival(), ours()) for _ in range(self._rounds)]
        rate = events / statistics.median(cost for _, cost in costs)
        return statistics.median(a / b for a, b in costs), f"{rate / 1000:.0f}k events a CPU-second"


def _traffic(calls: list[traffic.Call], events: int) -> list[traffic.Event]:
    return list(traffic.mixed(traffic.fresh(calls), at_once=200, events=events))


def _joined(calls: list[traffic.Call], words: int) -> traffic.Call:
    """One utterance of so many words, made of the recording's own, one after another."""
    events, heard, said = [], "", ""
    for event in (event for call in traffic.fresh(calls) for event in call):
        if event["type"] == "partial":
            events.append({"type": "partial", "text": heard + event["text"], "t": len(events) / 10})
        elif event["type"] == "final":
            heard += event["text"] + " "
        elif event["type"] == "reference" and len((said := said + event["text"] + " ").split()) >= words:
            return [*events, {"type": "final", "text": heard, "reference": said}, {"type": "end"}]


def main() -> None:
    parts = "monitor", "lengths", "doors", "dialects", "paced", "start"
    corpus = sorted(map(str, Path(os.getenv("ASRWATCH_CORPUS", "/nonexistent")).glob("traces/*.jsonl.gz")))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "recordings", nargs="*", help="by default those of ASRWATCH_CORPUS, or else the demo's"
    )
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--events", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=30, help="of each paced run")
    given = parser.parse_args()
    suite = Suite(
        given.recordings or corpus or list(traffic.DEMO.values()), given.events, given.rounds, given.seconds
    )
    print("| Work | Target | Measured |\n|---|---|---|")
    for part in given.only or parts:
        for row in getattr(suite, part)():
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
