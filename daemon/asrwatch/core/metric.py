"""The contract between the host and a metric."""

from collections.abc import Sequence
from typing import Any, ClassVar

from msgspec import Struct

from asrwatch.core.packing import Table
from asrwatch.core.scores import Declared, Ratio
from asrwatch.core.sessions import Session
from asrwatch.core.sheets import Out, Outs
from asrwatch.core.slices import Slices
from asrwatch.core.tallies import Tally
from asrwatch.core.tokens import Tokens
from asrwatch.core.utterances import Step, Utterance
from asrwatch.protocol import Event


class Comparison(Struct, gc=False):
    """A closed utterance and its true transcript, both through the normaliser."""

    utterance: Utterance
    reference: Tokens
    rewritten: bool  # if not, the tokens are those that `on_step` saw


class Notice(Struct, gc=False):
    """An event that is neither a result, a reference nor an end, with its session."""

    event: Event
    session: Session


class Summary(Struct, gc=False):
    """A session, and all that it has added to the pooled scores."""

    session: Session
    _table: Table
    _row: int

    @property
    def totals(self) -> Tally:
        """It leaves out a score whose sums are both 0."""
        return self._table.tally(self._row)

    def sums(self, score: Ratio) -> list[float]:
        """One score's numerator and denominator, which is much quicker than `totals`."""
        pair: list[float] = self._table.sums(score.name)[:, self._row].tolist()
        return pair


class Settings(Struct, forbid_unknown_fields=True, frozen=True, kw_only=True):
    """The base of a metric's settings, which come from the table `[metrics.NAME]`."""


class Metric:
    """Declares `scores`, and overrides the methods that it needs. Each adds what it finds to `out`.

    The host promises that calls never overlap, and that an utterance's steps come in order, then its
    final, then its reference. Calls are batched, so an utterance or session may have moved on since the
    step at hand. A metric keeps no state in itself: it leaves `notes` on the utterance or session, which
    are stored with them. What a metric raises is counted, and touches no other metric.
    """

    name: ClassVar[str]  # of its settings table; the class's name by default
    settings: Any = Settings()  # a subclass gives its own defaults, and the host fills in the user's
    scores: Sequence[Declared] = ()
    deadline: float = 30.0  # seconds, after which the daemon gives up a deferred job
    plain_notes = False  # True promises that its notes hold no text, so they outlast an erasure
    streams_only = False  # True leaves it out for finished transcripts, which have no partials and no times
    _deferred: list[tuple[Any, Any]]

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__.lower())

    def start(self) -> None:
        """Called once, after the settings are filled in. An `AsrwatchError` stops start-up."""

    def refuses(self, event: Event) -> str | None:
        """A reason to reject an event of a plugin's own type. It is logged, so it must quote no text."""
        return None

    def on_step(self, step: Step, out: Out) -> None:
        """A partial whose tokens differ from the one before, or a final."""

    def on_run(self, steps: list[Step], out: Out) -> None:
        """The steps that one utterance has taken since the last batch. It is quicker than `on_step`."""

    def on_repeat(self, step: Step, out: Out) -> None:
        """A partial that changes only case, punctuation or spacing."""

    def on_final(self, step: Step, out: Out) -> None:
        """The step that closed an utterance, after `on_step` has seen it."""

    def on_abandon(self, utterance: Utterance, out: Out) -> None:
        """Its session ended with no final for it. `out` is taken back if more of it comes after all."""

    def on_reference(self, comparison: Comparison, out: Out) -> None:
        """A closed utterance has a reference. `out` is taken back if the reference is corrected."""

    def on_event(self, notice: Notice, out: Out) -> None:
        """An `audio` or `error` event, or one of a plugin's own type."""

    def on_progress(self, session: Session, out: Out) -> None:
        """Once a commit, for each session that had events. Add only what is new since the last call."""

    def on_end(self, session: Session, out: Out) -> None:
        """A session ended or idled out. `out` is taken back if it goes on after all."""

    def on_summary(self, summary: Summary, out: Out) -> None:
        """A session closed, or a reference of it was scored. `out` replaces that of the last call."""

    # To keep slow work off the event loop, `defer` it from any method, and override the other two.

    def defer(self, job: Any, out: Out) -> None:
        """Sets a job aside for `compute`. It may hold anything but tokens."""
        if not isinstance(out, Out):
            raise TypeError("A job has one `out`, such as `outs[i]`")
        self._deferred.append((job, out))

    def compute(self, jobs: Sequence[Any]) -> Sequence[Any] | Slices[Sequence[Any]]:
        """One result for each job. It runs in a thread, a batch at a time, beside the other methods.

        A generator that returns them runs on the event loop instead, in turns with all other work.
        """
        raise NotImplementedError

    def on_result(self, job: Any, result: Any, out: Out) -> None:
        """Results come in the order of their jobs. `out` counts where the one given to `defer` did."""

    # To vectorise, override one of these in place of its singular. `outs[i]` belongs to item i,
    # and `outs` itself takes a number for each item. A batch's utterances share their vocabulary.
    # One that takes long may be a generator, and at each `yield` the daemon may answer requests.

    def on_steps(self, steps: Sequence[Step], outs: Outs) -> Slices[None] | None: ...

    def on_runs(self, runs: Sequence[list[Step]], outs: Outs) -> Slices[None] | None: ...

    def on_repeats(self, steps: Sequence[Step], outs: Outs) -> Slices[None] | None: ...

    def on_finals(self, steps: Sequence[Step], outs: Outs) -> Slices[None] | None: ...

    def on_references(self, comparisons: Sequence[Comparison], outs: Outs) -> Slices[None] | None: ...
