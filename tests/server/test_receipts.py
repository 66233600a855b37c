"""When an MQTT source asks for a commit, on a clock that the test moves."""

import asyncio
from itertools import count

import pytest

from asrwatch.server.sources import receipts
from asrwatch.server.sources.receipts import Receipts

SECONDS = 10


class World:
    """A broker with a window, and a pipeline whose commits take 2 ms. A step is a millisecond."""

    def __init__(self, monkeypatch):
        self.step = self.commits = 0
        self.acknowledged, self.timers, self.wanted = [], [], False
        self.next_commit = asyncio.Future()
        monkeypatch.setattr(receipts, "time", self)
        monkeypatch.setattr(asyncio.get_running_loop(), "call_later", self.call_later)

    def monotonic(self):
        return 100 + self.step / 1000

    def call_later(self, delay, callback, *arguments):
        self.timers.append((self.step + round(delay * 1000), lambda: callback(*arguments)))

    def hurry(self):
        self.wanted = True

    def acknowledge(self, ids):
        self.acknowledged += ids

    async def run(self, rate, window):
        owing, sent, ids, committing = Receipts(self, self), 0, count(), None
        for self.step in range(1000 * SECONDS):
            due = min(self.step * rate // 1000, len(self.acknowledged) + window(self.step)) - sent
            owing.owe([next(ids) for _ in range(due)])
            sent += max(due, 0)
            for timer in [it for it in self.timers if it[0] <= self.step]:
                self.timers.remove(timer)
                timer[1]()
            self.wanted |= self.step % 1000 == 999
            if committing and committing.done():
                committing = None
            if self.wanted and not committing:
                committing, self.next_commit, self.wanted = self.next_commit, asyncio.Future(), False
                self.call_later(0.002, committing.set_result, True)
                self.commits += 1
            await asyncio.sleep(0)


def outcome(monkeypatch, rate, window):
    """Messages acknowledged, and commits, each a second."""

    async def run():
        with monkeypatch.context() as patch:
            await (world := World(patch)).run(rate, window)
        assert world.acknowledged == list(range(len(world.acknowledged)))
        return len(world.acknowledged) / SECONDS, world.commits / SECONDS

    return asyncio.run(run())


@pytest.mark.parametrize("rate", [1, 5, 15, 30, 100, 900])
def test_traffic_that_never_fills_the_window_makes_few_commits(monkeypatch, rate):
    acknowledged, commits = outcome(monkeypatch, rate, lambda step: 1000)
    assert acknowledged >= 0.8 * rate
    assert commits <= 3


@pytest.mark.parametrize(("window", "rate"), [(1, 100), (20, 3000), (1000, 50_000)])
def test_the_window_is_found_and_each_commit_is_nearly_full(monkeypatch, window, rate):
    acknowledged, commits = outcome(monkeypatch, rate, lambda step: window)
    assert acknowledged >= 0.8 * rate
    assert acknowledged / commits >= 0.8 * window


@pytest.mark.parametrize("windows", [(1000, 20), (20, 1000)])
def test_a_window_that_changes_is_followed(monkeypatch, windows):
    acknowledged, _ = outcome(monkeypatch, 3000, lambda step: windows[step > 3000])
    assert acknowledged >= 0.85 * 3000
