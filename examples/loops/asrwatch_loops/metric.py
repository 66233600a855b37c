"""Decoders such as Whisper's can get stuck: `thank you thank you thank you thank you`."""

import re
from typing import Annotated

from msgspec import Meta

from asrwatch.api import Metric, Out, Ratio, Settings, Step, Tokens, hookimpl

LOOP_RATE = Ratio("loop_rate", "Share of finals that are stuck on a phrase", best=0)


class LoopSettings(Settings, frozen=True):
    times: Annotated[int, Meta(ge=2, le=100, description="How often in a row a phrase must come")] = 4


class Loops(Metric):
    settings = LoopSettings()
    scores = (LOOP_RATE,)

    def on_final(self, step: Step, out: Out) -> None:
        out.add(LOOP_RATE, has_loop(step.after, self.settings.times))


def has_loop(tokens: Tokens, times: int) -> bool:
    """Each token is one character, so a pattern can look for a phrase of up to eight of them."""
    return re.search(rf"(.{{1,8}})\1{{{times - 1}}}", tokens) is not None


@hookimpl
def asrwatch_metrics() -> list[type[Metric]]:
    return [Loops]
