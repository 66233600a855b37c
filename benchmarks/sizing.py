"""The inputs of the sizing table in docs/cluster.md, and that table. Needs Linux and nats-server.

Many calls run at once, each a recorded session under a new id. A cost is the CPU time of a process, with
its threads, from the first event until all are stored.
"""

import argparse
import asyncio
import gzip
import json
import math
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from contextlib import ExitStack, closing
from importlib.resources import files
from pathlib import Path

from asrwatch.client import senders
from asrwatch.store.database import read_only

MILLION = 1_000_000
BUSY = 0.5  # of a core, which leaves as much again for catching up
STEP = 0.1  # seconds between batches, as the reporter sends them


def timeline(path: str, calls: int, seconds: int) -> list[list[dict]]:
    """The events of each step. Calls are joined at random points, and one that ends gives way to another."""
    recorded, dice = defaultdict(list), random.Random(1)
    for event in map(json.loads, gzip.decompress(Path(path).read_bytes()).splitlines()):
        before = recorded[event["session"]][-1:] or [(0.0, {})]
        labels = before[0][1].get("labels", {}) | event.get("labels", {})
        recorded[event["session"]].append((event.get("t", before[0][0]), event | {"labels": labels}))
    sessions, steps = list(recorded.values()), [[] for _ in range(round(seconds / STEP))]
    for call in range(calls):
        events = dice.choice(sessions)
        began = -dice.uniform(0, events[-1][0])
        while began < seconds:
            for seq, (t, event) in enumerate(events):
                if 0 <= began + t < seconds:
                    own = {"session": f"call-{call}-{began:.3f}", "seq": seq, "producer": "0123456789ab"}
                    steps[int((began + t) / STEP)].append(event | own)
            began, events = began + events[-1][0], dice.choice(sessions)
    return steps


def cpu(process: subprocess.Popen) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_bytes(process: subprocess.Popen) -> int:
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def get(url: str) -> str:
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read().decode()


def wait_for(check) -> None:
    for _ in range(1200):
        try:
            if check():
                return
        except OSError:
            pass
        time.sleep(0.25)
    sys.exit("A process did not answer in five minutes")


class Rig(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.processes: dict[str, subprocess.Popen] = {}

    def start(self, role: str, *command: object) -> None:
        self.processes[role] = process = subprocess.Popen([*map(str, command)], stderr=subprocess.DEVNULL)
        self.callback(process.wait)
        self.callback(process.kill)

    def nats(self) -> str:
        program = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")
        host, port = address().split(":")
        flags = "-js", "-sd", self.folder / "nats", "-a", host, "-p", port
        self.start("nats", program or sys.exit("nats-server is not installed"), *flags)
        return f"nats://{host}:{port}"

    def daemon(self, role: str, *flags: str) -> tuple[str, str]:
        ingest, http = address(), address()
        where = "--listen", ingest, "--http", http, "--data-dir", self.folder / role
        self.start(role, Path(sys.executable).with_name("asrwatch"), "run", *where, *flags)
        wait_for(lambda: get(f"http://{http}/readyz"))
        return f"ws://{ingest}", f"http://{http}"


def address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


async def send(url: str, steps: list[list[dict]], paced: bool, batch: int) -> None:
    async with senders.connect(url, token=None, on_rejection=sys.exit) as sender:
        began = time.monotonic()
        for number, events in enumerate(steps):
            await asyncio.sleep(began + number * STEP - time.monotonic() if paced else 0)
            for at in range(0, len(events), batch):
                await sender.send(events[at : at + batch])


def measure(door: str, steps: list[list[dict]], *, paced: bool, batch: int = 500) -> dict[str, float]:
    """Each process's CPU seconds, and the bytes used."""
    with Rig() as rig:
        nats = rig.nats() if door != "WebSocket" else None
        ingest, http = rig.daemon("daemon", *(["--source", nats] if nats else []))
        to = rig.daemon("forwarder", "--forward", nats)[0] if door == "forwarded" else nats or ingest
        before = {role: cpu(process) for role, process in rig.processes.items()}
        idle, total = peak_bytes(rig.processes["daemon"]), sum(map(len, steps))
        asyncio.run(send(to, steps, paced, batch))
        wait_for(lambda: json.loads(get(f"{http}/api/scores?window=all"))["counts"]["events"] == total)
        used = {role: cpu(process) - before[role] for role, process in rig.processes.items()}
        with closing(read_only(rig.folder / "daemon")) as db:  # the journal does not grow with time
            [journal] = db.execute("SELECT total(length(amendments)) FROM journal").fetchone()
        stored = float(re.search(r"^asrwatch_store_bytes (.*)", get(f"{http}/metrics"), re.M)[1])
        return used | {
            "idle": idle,
            "memory": peak_bytes(rig.processes["daemon"]) - idle,
            "store": stored - journal,
            "stream": sum(file.stat().st_size for file in rig.folder.glob("nats/**/*.blk")),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--recording", default=str(files("asrwatch.cli") / "recordings/pocketsphinx.jsonl.gz")
    )
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--seconds", type=int, default=20)
    given = parser.parse_args()
    steps = timeline(given.recording, given.calls, given.seconds)
    total, scale = sum(map(len, steps)), MILLION / given.calls
    print(f"{given.calls:,} calls for {given.seconds} s: {total:,} events, ", end="")
    print(f"or {total / given.calls / given.seconds:.1f} a second in each call\n")

    print("| Events per CPU-second | Daemon | NATS server | Forwarder |\n|---|--:|--:|--:|")
    results, tenth = {}, steps[: len(steps) // 10]
    for name, door, some, paced, batch in (
        ("WebSocket, as fast as taken", "WebSocket", steps, False, 500),
        ("NATS, as fast as taken", "NATS", steps, False, 500),
        ("NATS, one event a message", "NATS", tenth, False, 1),
        ("WebSocket, in real time", "WebSocket", steps, True, 500),
        ("NATS, in real time", "NATS", steps, True, 500),
        ("Forwarded to NATS, in real time", "forwarded", steps, True, 500),
    ):
        used = results[name] = measure(door, some, paced=paced, batch=batch)
        rates = (
            used.get(role) and sum(map(len, some)) / used[role] for role in ("daemon", "nats", "forwarder")
        )
        print(f"| {name} |", *(f"{round(rate, -2):,.0f} |" if rate else "|" for rate in rates), flush=True)

    live, single = results["NATS, in real time"], results["NATS, one event a message"]
    a_second = scale / given.seconds
    daemons = math.ceil(live["daemon"] * a_second / BUSY)
    singly = total / sum(map(len, tenth)) * a_second
    print("\n| For a million calls | |\n|---|--:|")
    for name, value in {
        "Events a second": f"{total * a_second / MILLION:.1f} million",
        "Daemons, each half a core busy": daemons,
        "The same with one event a message": math.ceil(single["daemon"] * singly / BUSY),
        "Calls for each daemon": f"{MILLION // daemons:,}",
        "Memory for each daemon": f"{(live['idle'] + live['memory'] * scale / daemons) / 1e6:,.0f} MB",
        "Each store, for an hour of text": f"{live['store'] * a_second * 3600 / daemons / 1e9:.1f} GB",
        "Busy cores of NATS, with one replica": math.ceil(live["nats"] * a_second),
        "The same cores with one event a message": math.ceil(single["nats"] * singly),
        "Traffic into NATS": f"{live['stream'] * a_second * 8 / 1e9:.1f} Gbit/s",
        "NATS's disk, for an hour and one replica": f"{live['stream'] * a_second * 3600 / 1e12:.1f} TB",
        "Busy cores of forwarders, if all is forwarded": math.ceil(
            results["Forwarded to NATS, in real time"]["forwarder"] * a_second
        ),
    }.items():
        print(f"| {name} | {value} |")


if __name__ == "__main__":
    main()
