"""The kinds of score that a metric may declare."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from msgspec import Struct

from asrwatch.protocol import DerivedScore


class Declared(Struct, frozen=True):
    """A score's public name and its meaning in one line.

    `best` is the ideal value, or None where there is none. `unit` is empty for a pure number.
    A `hidden` score is never published: it only feeds a `Derived`.
    """

    name: str
    meaning: str
    best: float | None = None
    unit: str = ""
    hidden: bool = False
    kind: ClassVar[str]


class Ratio(Declared, frozen=True):
    """A sum of numerators over a sum of denominators, fed by `Out.add`."""

    kind = "ratio"


class Distribution(Declared, frozen=True):
    """The mean and percentiles of observations, fed by `Out.observe`."""

    kind = "distribution"


class Bins(Declared, frozen=True):
    """Counts by a whole number, fed by `Out.put`. A `Derived` gets them as a dict."""

    hidden: bool = True
    kind = "bins"


class Derived(Declared, frozen=True, kw_only=True):
    """Worked out on reading, from the other pooled scores by name.

    `derive` may run in any thread, or in another process, so it reads only its argument and the settings.
    Set `pooled_only` if the score means nothing for one utterance, which saves ranking them by it.
    """

    derive: Callable[[Mapping[str, Any]], DerivedScore]
    pooled_only: bool = False
    kind = "derived"
