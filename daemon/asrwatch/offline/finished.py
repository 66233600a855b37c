"""What the engine need not do for finished transcripts, such as a table of hypotheses and references."""

from copy import copy

from asrwatch.core.lifecycle import SCORED, Lifecycle
from asrwatch.core.plugins import Plugins
from asrwatch.core.records import Transcript, UtteranceRecord
from asrwatch.core.sessions import Session
from asrwatch.core.sheets import count
from asrwatch.core.utterances import Utterance
from asrwatch.protocol import Final, Result


def without_stream_metrics(plugins: Plugins) -> Plugins:
    """Their scores then have no data, where they would otherwise claim that nothing ever flickered."""
    fewer = copy(plugins)
    fewer.metrics = {name: metric for name, metric in plugins.metrics.items() if not metric.streams_only}
    return fewer


class TotalsOnly(Lifecycle):
    """For finals that nothing will name again. Metrics add to the session's tally, and no more is kept."""

    def result(self, session: Session, event: Result, now: float | None) -> str:
        assert type(event) is Final
        self._advance(session, event)
        whole, out, agenda = session.record, session.out or self._ledger.gain(session), self._agenda
        whole.utterances += 1
        id = None if event.utterance is None else str(event.utterance)
        record = UtteranceRecord(whole.utterances, id, b"", "final", 0.0, whole.labels)
        utterance = Utterance(record, whole.id, whole.notes, self._roster.vocabulary)
        if (step := utterance.show(event, now)) and step.after:
            whole.spoken = True
            count(out, "utterances")
            if agenda.wants_steps:
                agenda.start_run(step, out)
            if agenda.finals.wanted:
                agenda.finals.add(step, out)
        if event.reference is not None:
            record.reference = Transcript(event.reference, targeted=False)
            comparison = self._references.comparison(utterance)
            if comparison.reference or utterance.tokens:
                agenda.references.add(comparison, out)
        return SCORED
