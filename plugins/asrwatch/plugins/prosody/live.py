"""A rolling `prosody_score`, from events that each carry one prediction."""

from typing import Annotated

from msgspec import Meta

from asrwatch.api import Metric, Notice, Out, Ratio, Settings, hookimpl
from asrwatch.plugins.prosody.phrasings import Notation, first_difference, name
from asrwatch.plugins.prosody.weights import Case, Level, load
from asrwatch.protocol import Event

PROSODY_SCORE = Ratio("prosody_score", "Listeners' weight for predicted pauses, of the most possible", best=1)


class Prediction(Event, tag="prosody", kw_only=True):
    """Where an engine would pause in one of the weighed cases."""

    case: Annotated[str, Meta(min_length=1, max_length=256)] | int
    phrasing: Annotated[str, Meta(max_length=10_000)]


class ProsodySettings(Settings, frozen=True):
    weights: Annotated[str | None, Meta(description="The file that `asrwatch prosody weigh` wrote")] = None
    level: Annotated[
        Level | None, Meta(description="The least `#` mark that is a pause; by default, the file's")
    ] = None


class Prosody(Metric):
    settings = ProsodySettings()
    scores = (PROSODY_SCORE,)

    def start(self) -> None:
        self._cases: dict[str, Case] = {}
        if self.settings.weights is not None:
            loaded = load(self.settings.weights)
            self._cases = {case.case: case for case in loaded.cases}
            self._notation = Notation(self.settings.level or loaded.level)

    def refuses(self, event: Event) -> str | None:
        if not isinstance(event, Prediction):
            return None
        if not self._cases:
            return "There are no weights to score by. Set `weights` in [metrics.prosody]"
        if (case := self._cases.get(name(str(event.case)))) is None:
            return f"The weights have no case {event.case!r} - at `$.case`"
        if (words := self._notation.read(event.phrasing).words) != case.words:
            at, _, _ = first_difference(words, case.words)
            return f"The words differ from those of case {event.case!r} at token {at} - at `$.phrasing`"
        return None

    def on_event(self, notice: Notice, out: Out) -> None:
        if isinstance(event := notice.event, Prediction):
            case = self._cases[name(str(event.case))]
            out.add(
                PROSODY_SCORE, case.weight_of(self._notation.read(event.phrasing).pauses), case.best.weight
            )


@hookimpl
def asrwatch_event_types() -> list[type[Event]]:
    return [Prediction]


@hookimpl
def asrwatch_metrics() -> list[type[Metric]]:
    return [Prosody]
