"""Whether the recogniser hears at all. One that has gone deaf is perfectly stable, and only these show it."""

from collections.abc import Sequence
from typing import Any

from asrwatch.api import Metric, Notice, Out, Outs, Ratio, Session, Step, Utterance, hookimpl
from asrwatch.protocol import Error

TOKENS_PER_MINUTE = Ratio("tokens_per_minute", "Final tokens per minute of audio")
SILENT_SESSION_RATE = Ratio("silent_session_rate", "Share of sessions of 10 s or more with no token", best=0)
ABANDONED_RATE = Ratio("abandoned_rate", "Share of utterances that never got a final", best=0)
RETRACTED_RATE = Ratio("retracted_rate", "Share of utterances taken back by an empty final", best=0)
SERVICE_ERROR_RATE = Ratio("service_error_rate", "Share of sessions with a service error", best=0)

_LONG_ENOUGH_TO_SPEAK = 10  # seconds


class Coverage(Metric):
    scores = (TOKENS_PER_MINUTE, SILENT_SESSION_RATE, ABANDONED_RATE, RETRACTED_RATE, SERVICE_ERROR_RATE)
    plain_notes = True
    streams_only = True

    def on_finals(self, steps: Sequence[Step], outs: Outs) -> None:
        outs.add(ABANDONED_RATE, 0)
        outs.add(RETRACTED_RATE, [not step.after for step in steps])
        for step in steps:
            self._note(step.utterance.session_notes)["new_tokens"] += len(step.after)

    def on_abandon(self, utterance: Utterance, out: Out) -> None:
        out.add(ABANDONED_RATE, 1)
        out.add(RETRACTED_RATE, 0)

    def on_event(self, notice: Notice, out: Out) -> None:
        note = self._note(notice.session.notes)
        if isinstance(notice.event, Error) and not note["failed"]:
            note["failed"] = True
            out.add(SERVICE_ERROR_RATE, 1, 0)

    def on_progress(self, session: Session, out: Out) -> None:
        note = self._note(session.notes)
        if not note["counted"]:
            note["counted"] = True
            out.add(SERVICE_ERROR_RATE, 0, 1)
        # Tokens wait for a clock: with no minutes to set against them, they would inflate the pooled rate.
        if (seconds := session.seconds) is not None:
            out.add(TOKENS_PER_MINUTE, note["new_tokens"], (seconds - note["seconds"]) / 60)
            note["new_tokens"], note["seconds"] = 0, seconds

    def on_end(self, session: Session, out: Out) -> None:
        if (session.seconds or 0) >= _LONG_ENOUGH_TO_SPEAK:
            out.add(SILENT_SESSION_RATE, 0 if session.spoken else 1)

    def _note(self, notes: dict[str, Any]) -> Any:
        if self.name not in notes:
            notes[self.name] = {"new_tokens": 0, "seconds": 0, "counted": False, "failed": False}
        return notes[self.name]


@hookimpl
def asrwatch_metrics() -> list[type[Metric]]:
    return [Coverage]
