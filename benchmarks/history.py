"""How long each of the dashboard's queries takes on a large store, while the daemon takes events.

The store has 72 hours of utterances and 400 days of scores, under 12 sets of labels. The utterances are
the demo's, scored once and then copied with their scores shaken, so that no two rank alike.
"""

import argparse
import random
import statistics
import threading
import time
from contextlib import closing, suppress
from itertools import islice, product
from pathlib import Path

import processes
import traffic
import wire
from msgspec.msgpack import encode
from msgspec.structs import replace

from asrwatch.api import load_plugins
from asrwatch.core.packing import Names
from asrwatch.core.records import Commit, SessionRow, UtteranceRow
from asrwatch.core.tallies import ByLabels, Tally
from asrwatch.offline.scorer import Scorer
from asrwatch.store import periods
from asrwatch.store.database import DataFolder
from asrwatch.store.indexer import Indexer
from asrwatch.store.periods import DAY, HOUR, MINUTE
from asrwatch.store.writer import Writer

LABELS = [
    (("engine", engine), ("language", language), ("region", region))
    for engine, language, region in product(("a", "b", "c"), ("en", "zh"), ("east", "west"))
]
CARDS = "error_rate,final_latency,upwr,tokens_per_minute,silent_session_rate,confidence,estimated_error_rate"
WINDOWS = "1h", "24h", "7d", "all"
QUERIES = {
    "about, alerts, health": ["about", "alerts", "health"],
    "scores": [f"scores?window={it}&by=engine,language" for it in WINDOWS],
    "series": [f"series?window={it}&by=engine,language&metrics={CARDS}" for it in WINDOWS],
    "worst utterances": [
        f"utterances?window={window}&worst={name}&limit=100{only}"
        for window in WINDOWS
        for name in ("error_rate", "final_latency", "smoothness", "partial_quality", "confidence")
        for only in ("", "&engine=a&language=zh&region=west", "&engine=none")
    ],
    "newest utterances": [
        f"utterances?window={it}&limit=100{only}" for it in WINDOWS for only in ("", "&engine=none")
    ],
    "one utterance, one session": [
        "utterances/4321-2",
        "utterances?session=old-4321",
        "sessions?session=old-4321",
    ],
    "sessions": [
        "sessions?state=open",
        "sessions?state=open&engine=none",
        "sessions?state=closed&limit=30&engine=a",
    ],
    "worst sessions, sample": [
        f"{it}window={window}"
        for window in WINDOWS
        for it in ("sessions?worst=tokens_per_minute&", "sample?")
    ],
    "revisions, confusions": [
        f"{it}?window={window}&engine=b" for window in WINDOWS for it in ("revisions", "confusions")
    ],
}


def shaken(tally: Tally) -> Tally:
    factor = random.lognormvariate(0, 0.3)
    return Tally(tally.counts, {name: [a * factor, b] for name, (a, b) in tally.sums.items()}, tally.buckets)


def build(folder: Path, utterances: int) -> None:
    plugins, now = load_plugins(), time.time()
    with closing(Scorer(plugins)) as scorer:
        for path in traffic.DEMO.values():
            list(scorer.feed_file(path, None, default_session="demo"))
        scorer.finish()
        calls = [(it, list(scorer.reader.utterances(it.serial))) for it in scorer.reader.sessions()]
    whole = Tally()
    for session, _ in calls:
        whole.merge(session.tally)

    with closing(DataFolder(folder)) as data, closing(data.connect()) as db:
        writer, names, serial, stored = Writer(db, Indexer(db, plugins)), Names(), 0, 0
        minutes = range(int(now - 71 * HOUR), int(now), MINUTE)
        for at, minute in enumerate([*range(int(now - 399 * DAY), minutes[0], DAY), *minutes]):
            commit = Commit({minute: ByLabels((labels, shaken(whole)) for labels in LABELS)}, names=names)
            while stored < utterances * (minute + MINUTE - minutes[0]) / (71 * HOUR):
                session, records = random.choice(calls)
                serial, labels, closed = serial + 1, random.choice(LABELS), minute + random.uniform(0, MINUTE)
                session = replace(
                    session,
                    serial=serial,
                    id=f"old-{serial}",
                    finished=closed,
                    labels=labels,
                    tally=names.pack(shaken(session.tally)),
                    verdicts={},
                )
                commit.sessions.append(SessionRow(serial, session.id, closed, encode(session)))
                commit.closed_sessions.append(session)
                for record in records:
                    verdicts = {
                        topic: replace(it, tally=names.pack(shaken(it.tally)))
                        for topic, it in record.verdicts.items()
                    }
                    record = replace(
                        record,
                        closed=closed,
                        labels=labels,
                        tally=names.pack(shaken(record.tally)),
                        verdicts=verdicts,
                    )
                    commit.utterances.append(
                        UtteranceRow(serial, record.number, record.id, closed, encode(record))
                    )
                    commit.closed_utterances.append((serial, record))
                stored += len(records)
            writer.write(commit)
            if at % 30 == 0:
                periods.roll_up(db, minute)
                print(f"\r{stored:,} utterances", end="", flush=True)
        periods.roll_up(db, now)
    print()


def live_frames(events: int) -> list[bytes]:
    """Of 100 events each, from 2,000 calls at a time."""
    calls = traffic.fresh(traffic.recorded(*traffic.DEMO.values()), prefix=f"live{time.time():.0f}")
    labelled = ([call[0] | {"labels": dict(random.choice(LABELS))}, *call[1:]] for call in calls)
    mixed = traffic.mixed(labelled, at_once=2000)
    return wire.frames(list(islice(mixed, 100)) for _ in range(events // 100))


def produce(port: int, frames: list[bytes], rate: int) -> None:
    with suppress(OSError), wire.connect(port) as connection:
        began = time.monotonic()
        for number, frame in enumerate(frames):
            time.sleep(max(0, began + 100 * number / rate - time.monotonic()))
            connection.sendall(frame)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="for the store, which is built unless it is there: 3 GB a million"
    )
    parser.add_argument("--utterances", type=int, default=5_000_000)
    parser.add_argument("--rate", type=int, default=10_000, help="events a second")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    if not given.folder.exists():
        build(given.folder, given.utterances)

    frames = live_frames(given.rate * (25 + 20 * given.rounds))
    with processes.daemon(
        folder=given.folder, config="max_store_gb = 1000\nkeep_text_hours = 1000"
    ) as daemon:
        threading.Thread(target=produce, args=(daemon.port, frames, given.rate), daemon=True).start()
        time.sleep(20)
        began = time.perf_counter()
        daemon.get("/api/sessions?limit=1")
        print(f"The first query, which starts a process, took {1000 * (time.perf_counter() - began):.0f} ms.")
        before, began = daemon.counts()["events"], time.monotonic()
        print("\n| Queries | Median | Slowest | Which |\n|---|--:|--:|---|")
        for name, paths in QUERIES.items():
            times = []
            for path in paths * given.rounds:
                asked = time.perf_counter()
                daemon.get(f"/api/{path}")
                times.append((1000 * (time.perf_counter() - asked), path))
                time.sleep(0.05)
            median, (slowest, path) = statistics.median(it for it, _ in times), max(times)
            print(f"| {name} | {median:.0f} ms | {slowest:.0f} ms | {path} |")
        rate = (daemon.counts()["events"] - before) / (time.monotonic() - began)
        print(f"\nMeanwhile it scored {rate:,.0f} events a second.")


if __name__ == "__main__":
    main()
