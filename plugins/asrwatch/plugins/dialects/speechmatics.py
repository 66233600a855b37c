"""Speechmatics Realtime. `AddTranscript` settles a few words, and a partial has only what follows them."""

from base64 import b64decode
from collections import defaultdict
from typing import Any

from asrwatch.api import Dialect, Message, Piece, Pieces, probability, seconds
from asrwatch.protocol import Word

_MESSAGES = (
    "RecognitionStarted", "AudioAdded", "ChannelAudioAdded", "AddPartialTranscript", "AddTranscript",
    "EndOfUtterance", "EndOfTranscript", "Error",
)  # fmt: skip
_SEGMENTS = "AddPartialSegment", "AddSegment"  # of /v2/agent, in place of transcripts
_PAUSE = 1.5  # seconds, which end an utterance if the service is not asked to


class _Channel:
    def __init__(self) -> None:
        self.pieces = Pieces()
        self.tail: list[dict[str, Any]] = []
        self.last: dict[str, Any] = {}  # the last settled result
        self.last_t: float | None = None


class Speechmatics(Dialect):
    name = "speechmatics"
    meaning = "Speechmatics Realtime, /v2"
    marker = "message"

    def __init__(self) -> None:
        super().__init__()
        self._states: dict[str | None, _Channel] = defaultdict(_Channel)
        self._delimiter = " "
        self._marks_ends = False

    @classmethod
    def fits(cls, message: Message) -> bool:
        return message.json.get("message") in (_SEGMENTS if "segment" in message.json else _MESSAGES)

    @classmethod
    def starts(cls, message: Message) -> bool:
        return message.json.get("message") == "RecognitionStarted"

    def configure(self, frame: dict[str, Any]) -> None:
        if frame.get("message") == "StartRecognition":
            audio, config = frame["audio_format"], frame["transcription_config"]
            self.audio.declare(audio.get("encoding"), audio.get("sample_rate"))
            self.label(language=config.get("language"), model=config.get("operating_point"))
            self.channels = [str(name)[:32] for name in config.get("channel_diarization_labels") or ()]
            self._marks_ends = bool(
                (config.get("conversation_config") or {}).get("end_of_utterance_silence_trigger")
            )
        elif frame.get("message") == "AddChannelAudio" and self.channels[:1] == [frame["channel"]]:
            self.audio.hear(b64decode(frame["data"]))

    def received(self, message: Message) -> None:
        frame = message.json
        channel = frame.get("channel")
        match frame["message"]:
            case "RecognitionStarted":
                self.begin(frame.get("id"))
                self._delimiter = frame.get("language_pack_info", {}).get("word_delimiter", " ")
            case "AddPartialTranscript" | "AddTranscript":
                self._transcript(frame, channel)
            case "AddPartialSegment" | "AddSegment":
                bounds = frame.get("metadata") or {}
                start, end = seconds(bounds.get("start_time")), seconds(bounds.get("end_time"))
                report = self.final if frame["message"] == "AddSegment" else self.partial
                report(Piece(frame["segment"]["transcript"], None, start, end), channel=channel)
            case "EndOfUtterance":
                self._marks_ends = True
                self._finish(channel)
            case "EndOfTranscript":
                for channel in list(self._states):
                    self._finish(channel)
                self.end()
            case "Error":
                self.error(frame.get("type", "Error"))

    def closed(self) -> None:
        for channel, state in list(self._states.items()):
            if state.last.get("is_eos") and not state.tail:
                self._finish(channel, state.last_t)

    def _transcript(self, frame: dict[str, Any], channel: str | None) -> None:
        results, until = frame["results"], frame["metadata"]["end_time"]
        settles = frame["message"] == "AddTranscript"
        if (
            settles
            and results
            and self.is_repeat((channel, results[0]["start_time"], until, results[0]["type"]))
        ):
            return
        state = self._states[channel]
        # Unless the service marks them, utterances end at a sentence that nothing follows yet, or at a pause.
        over = state.last and (
            state.last.get("is_eos") if results else until - state.last["end_time"] > _PAUSE
        )
        if over and (state.pieces.overlong or not (state.tail or self._marks_ends)):
            self._finish(channel, state.last_t)
            state = self._states[channel]
        if settles:
            state.pieces.add(self._piece(results, state.last, rated=True))
            if results:
                state.last, state.last_t = results[-1], self.t
            # It may settle only the front of the last partial. To clear the rest would be a false retraction.
            state.tail = [one for one in state.tail if one["start_time"] >= until and one["end_time"] > until]
        else:
            state.tail = results
        state.pieces.tail = self._piece(state.tail, state.last, rated=False)
        self.partial(state.pieces.joined(), channel=channel)

    def _finish(self, channel: str | None, t: float | None = None) -> None:
        """Ends with what has settled. Any words after that open the next utterance."""
        if channel in self._states and (pieces := self._states.pop(channel).pieces):
            pieces.tail = Piece()
            self.final(pieces.take(), channel=channel, t=t)

    def _piece(self, results: list[dict[str, Any]], before: dict[str, Any], *, rated: bool) -> Piece:
        """Built from `results`, as joining the service's own texts puts a space before punctuation."""
        text, timed, attached = "", [], before.get("attaches_to")
        for result in results:
            best, attaches = result["alternatives"][0], result.get("attaches_to")
            joined = attaches in ("previous", "both") or attached in ("next", "both")
            text += ("" if joined else self._delimiter) + best["content"]
            if result["type"] != "punctuation":
                start, end = seconds(result["start_time"]), seconds(result["end_time"])
                confidence = probability(best.get("confidence")) if rated else None
                timed.append(Word(best["content"], start, end, confidence))
            attached = attaches
        return Piece(text, timed)
