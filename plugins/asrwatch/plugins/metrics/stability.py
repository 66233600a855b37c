"""How evenly captions grow, and how much of them is taken back.

A step erases the tokens of the earlier result beyond what the two have in common at the start. For
`i` / `i scream` / `ice cream is` / `ice cream is god` and the final `Ice cream is good.`, the steps erase
0, 0, 2, 0 and 1 tokens: upwr is 3/4, upsr 2/1 and edit_overhead 6/10.

Denominators add up each step's growth, which makes them the length of the latest result at any moment.
"""

from collections.abc import Sequence

import numpy as np

from asrwatch.api import Metric, Outs, Ratio, Step, hookimpl

SMOOTHNESS = Ratio("smoothness", "Tokens gained per partial", best=1)
MEAN_STEP = Ratio("mean_step", "Tokens gained or lost per partial", best=1)
UPWR = Ratio("upwr", "Erased tokens per final token (flicker)", best=0)
UPSR = Ratio("upsr", "Updates that erase something, per utterance", best=0)
EDIT_OVERHEAD = Ratio("edit_overhead", "Share of token edits that were wasted", best=0)
DISPLAY_ERASURE = Ratio("display_erasure", "Erased characters per final character, as shown", best=0)


class Stability(Metric):
    scores = (SMOOTHNESS, MEAN_STEP, UPWR, UPSR, EDIT_OVERHEAD, DISPLAY_ERASURE)
    streams_only = True

    def on_steps(self, steps: Sequence[Step], outs: Outs) -> None:
        before = np.array([len(step.before) for step in steps], float)
        growth = np.array([len(step.after) for step in steps], float) - before
        erased = np.array([step.erased for step in steps], float)
        partial = ~np.array([step.final for step in steps], bool)
        outs.add(SMOOTHNESS, growth * partial, partial)
        outs.add(MEAN_STEP, np.abs(growth) * partial, partial)
        outs.add(UPWR, erased, growth)
        outs.add(UPSR, erased > 0, before == 0)
        outs.add(EDIT_OVERHEAD, 2 * erased, 2 * erased + growth)
        self.on_repeats(steps, outs)

    def on_repeats(self, steps: Sequence[Step], outs: Outs) -> None:
        shown = [len(step.text_after) - len(step.text_before) for step in steps]
        outs.add(DISPLAY_ERASURE, [step.text_erased for step in steps], shown)


@hookimpl
def asrwatch_metrics() -> list[type[Metric]]:
    return [Stability]
