#!/usr/bin/env python3
"""From a file of hypothesis and reference pairs to totals: `asrwatch score` beside a jiwer script.

Each is a process of its own, timed from start to exit in CPU seconds, and they must count the same errors.
The pairs are the finals and references of the recordings, repeated with their words swapped about, so that
no sentence recurs. Needs the `test` extra.
"""

import argparse
import csv
import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import traffic
from processes import ASRWATCH

# The `basic` rule as far as Chinese and English need it, and jiwer on so many pairs at a time.
SCRIPT = r"""
import csv, itertools, re, sys, unicodedata
import jiwer

TAG = re.compile(r"<[^\s<>]*>|\[[^\s\[\]]*\]")
LETTER = r"[^\W_\u4e00-\u9fff]"
TOKEN = re.compile(rf"[\u4e00-\u9fff]|{LETTER}+(?:(?:'|(?<=\d)[.,](?=\d)){LETTER}+)*")

def basic(text):
    text = unicodedata.normalize("NFKC", text.replace("，", " ")).casefold().replace("’", "'")
    return " ".join(TOKEN.findall(TAG.sub(" ", text)))

errors = tokens = 0
with open(sys.argv[1], encoding="utf-8", newline="") as file:
    rows = csv.DictReader(file)
    while some := list(itertools.islice(rows, int(sys.argv[2]))):
        said, heard = ([basic(row[side]) for row in some] for side in ("reference", "hypothesis"))
        out = jiwer.process_words(said, heard)
        errors += out.substitutions + out.deletions + out.insertions
        tokens += out.hits + out.substitutions + out.deletions
print(errors, tokens)
"""


def pairs_of(calls: Iterable[traffic.Call]) -> Iterator[list[str]]:
    for call in calls:
        finals = {}
        for event in call:
            if event["type"] == "final":
                finals[event.get("utterance")] = event["text"]
            if said := event["text"] if event["type"] == "reference" else event.get("reference"):
                yield [finals[event.get("utterance")], said]


def write(path: Path, pairs: Iterable[list[str]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "hypothesis", "reference"])
        table.writerows([f"u{number}", *pair] for number, pair in enumerate(pairs))
    return path


def measured(*command: str) -> tuple[str, float, float]:
    """A command's output, its CPU seconds, and its peak memory in MB."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command[0]} failed")
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def race(title: str, path: Path, runs: int, batches: dict[str, int]) -> None:
    commands = {"asrwatch": [ASRWATCH, "score", str(path), "--normaliser", "basic", "--json"]}
    commands |= {name: [sys.executable, "-c", SCRIPT, str(path), str(size)] for name, size in batches.items()}
    rounds = [[measured(*command) for command in commands.values()] for _ in range(runs)]
    ours, *theirs = (
        sorted(results, key=lambda it: it[1])[runs // 2] for results in zip(*rounds, strict=True)
    )
    rate = json.loads(ours[0])["metrics"]["error_rate"]
    if any(output.split() != [str(rate["numerator"]), str(rate["denominator"])] for output, _, _ in theirs):
        raise SystemExit("The totals differ")
    print(f"{title}: {rate['numerator']:,} errors in {rate['denominator']:,} tokens")
    for name, (_, seconds, megabytes) in zip(commands, [ours, *theirs], strict=True):
        print(f"  {name:28}{seconds:7.2f} s{seconds / ours[1]:6.2f} times{megabytes:7.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", metavar="RECORDING.jsonl.gz", nargs="+")
    parser.add_argument("--pairs", type=int, default=200_000)
    parser.add_argument("--runs", type=int, default=3, help="the median is reported")
    options = parser.parse_args()

    pairs = pairs_of(traffic.fresh(traffic.recorded(*options.recordings)))
    with tempfile.TemporaryDirectory() as folder:
        many = write(Path(folder, "many.csv"), itertools.islice(pairs, options.pairs))
        batches = {"jiwer, all at once": options.pairs, "jiwer, one by one": 1, "jiwer, 100 at a time": 100}
        race(f"{options.pairs:,} pairs", many, options.runs, batches)
        heard, said = [], []
        while len(said) < 10_000:
            for words, text in zip((heard, said), next(pairs), strict=True):
                words += text.split()
        long = write(Path(folder, "long.csv"), [[" ".join(heard), " ".join(said)]])
        race(f"One pair of {len(said):,} words", long, options.runs, {"jiwer": 1})


if __name__ == "__main__":
    main()
