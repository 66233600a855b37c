"""Collects young cycles in short steps, and old ones seldom.

Left to itself, the collector would often stall the event loop to scan every open session, and find nothing.
"""

import gc

_YOUNG_OBJECTS = 30_000  # which take a few milliseconds to scan
_NEVER = 10**9
_TICKS_TO_A_FULL_COLLECTION = 900  # which closed connections need


def take_over() -> None:
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS, _NEVER)


def collect(tick: int) -> None:
    """Call it just after a commit, when a tick's many short-lived objects are gone."""
    gc.collect(0 if tick % _TICKS_TO_A_FULL_COLLECTION else 2)
