"""Which normaliser applies to which labels, and an utterance and its reference as it leaves them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import msgspec

from asrwatch.core.hooks import Normaliser, Spelling
from asrwatch.core.metric import Comparison
from asrwatch.core.plugins import choose
from asrwatch.core.respelling import Respeller
from asrwatch.core.slices import Slices, finished
from asrwatch.core.tallies import Labels, matches
from asrwatch.core.tokens import Tokens, Vocabulary
from asrwatch.core.utterances import Utterance
from asrwatch.protocol import AsrwatchError, NormaliserUsed

DEFAULT = "standard"

# The setting `normaliser`: a name, a table of `name`, `labels` and options, or a list of such tables.
Choice: TypeAlias = str | Mapping[str, Any] | Sequence[Mapping[str, Any]]
Blame: TypeAlias = Callable[[str, Exception], None]


class Normalising:
    """Applies one normaliser. Where that raises, it is blamed, and the text is compared as it is."""

    def __init__(self, normaliser: Normaliser, blame: Blame) -> None:
        self.normaliser = normaliser
        self._blame = blame

    def rewrite(self, text: str) -> str:
        try:
            return (self.normaliser.rewrite or str)(text).strip()
        except Exception as error:
            self._blame(self.normaliser.name, error)
            return text

    def compare(self, utterance: Utterance, said: str) -> Comparison:
        """`said` is the reference, which has been through `rewrite`."""
        view = utterance.rewritten(self.rewrite) if self.normaliser.rewrite else utterance
        reference = utterance.vocabulary.encode(said)
        if respell := self.normaliser.respell:
            heard = "".join([change.added for change in view.record.changes])
            try:
                if spelling := respell(said, f"{heard} {view.text}"):
                    view = Respeller(spelling, reference, view.vocabulary).utterance(view)
            except Exception as error:
                self._blame(self.normaliser.name, error)
        return Comparison(view, reference, view is not utterance)

    def finals(self, texts: Sequence[str], said: str, vocabulary: Vocabulary) -> Slices[list[Tokens]]:
        """The tokens of texts that share one reference. All have been through `rewrite`."""
        respell = self.normaliser.respell
        yield
        try:
            spelling = (respell and respell(said, " ".join(texts))) or Spelling({})
            yield
            return (yield from Respeller(spelling, vocabulary.encode(said), vocabulary).finals(texts))
        except Exception as error:
            self._blame(self.normaliser.name, error)
            return list(map(vocabulary.encode, texts))


class Normalisers:
    """The first table whose labels match applies, and else the one with no labels, or the default."""

    def __init__(
        self, choice: Choice, installed: Mapping[str, Normaliser], blame: Blame = lambda name, error: None
    ) -> None:
        """Raises `AsrwatchError` for a bad choice."""
        choice = {"name": choice} if isinstance(choice, str) else choice
        rules = [_rule(table, installed) for table in ([choice] if isinstance(choice, Mapping) else choice)]
        general = [normaliser for labels, normaliser in rules if not labels] or [_rule({}, installed)[1]]
        if len(general) > 1:
            raise AsrwatchError("Only one [[normaliser]] may have no `labels`")
        self._general = Normalising(general[0], blame)
        self._by_label = [(labels, Normalising(normaliser, blame)) for labels, normaliser in rules if labels]
        self.used = NormaliserUsed(
            general[0].name,
            general[0].version,
            by_label=[NormaliserUsed(it.name, it.version, labels) for labels, it in rules if labels],
        )

    def warm_up(self) -> None:
        """Has each normaliser load now what it would load for its first numeral or Chinese character."""
        for normalising in (self._general, *(it for _, it in self._by_label)):
            finished(normalising.finals(["1 頭髮"], "one 头发", Vocabulary()))

    def of(self, labels: Labels) -> Normalising:
        for wanted, normalising in self._by_label:
            if matches(labels, wanted):
                return normalising
        return self._general


def _rule(table: Mapping[str, Any], installed: Mapping[str, Normaliser]) -> tuple[dict[str, str], Normaliser]:
    options = dict(table)
    written = str(options.pop("name", DEFAULT))
    name, *switches = [written] if written in installed else written.split("+")
    normaliser = choose("normaliser", name, installed)
    try:
        labels = msgspec.convert(options.pop("labels", {}), dict[str, str])
    except msgspec.ValidationError:
        raise AsrwatchError('A normaliser\'s `labels` must be a table such as {language = "en"}') from None
    if not (options := dict.fromkeys(switches, True) | options):
        return labels, normaliser
    if normaliser.configure is None:
        raise AsrwatchError(f"The normaliser {name} has no options, and was given {', '.join(options)}")
    try:
        return labels, normaliser.configure(options)
    except ValueError as error:
        raise AsrwatchError(f"The normaliser {name}: {error}") from None
