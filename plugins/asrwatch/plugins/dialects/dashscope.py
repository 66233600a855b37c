"""Alibaba's DashScope (Paraformer, Fun-ASR). Results are cumulative. A connection may run task after task."""

from typing import Any

from asrwatch.api import Dialect, Message, Piece, seconds, words


class DashScope(Dialect):
    name = "dashscope"
    meaning = "Alibaba DashScope, /api-ws/v1/inference"

    @classmethod
    def fits(cls, message: Message) -> bool:
        return "event" in message.json["header"]

    @classmethod
    def starts(cls, message: Message) -> bool:
        return bool(message.json["header"]["event"] == "task-started")

    @classmethod
    def route(cls, message: Message) -> object:
        return message.json["header"].get("task_id")

    def configure(self, frame: dict[str, Any]) -> None:
        if frame["header"].get("action") == "run-task":
            settings = frame["payload"].get("parameters") or {}
            self.audio.declare(settings.get("format"), settings.get("sample_rate"))
            self.label(model=frame["payload"].get("model"))

    def received(self, message: Message) -> None:
        header = message.json["header"]
        match header["event"]:
            case "task-failed":
                self.error(header.get("error_code", "task-failed"))
            case "task-finished":
                self.end()
            case "result-generated":
                sentence = message.json["payload"]["output"].get("sentence") or {}
                if "text" in sentence and not sentence.get("heartbeat"):  # speech synthesis has no `text`
                    self._sentence(sentence)

    def _sentence(self, sentence: dict[str, Any]) -> None:
        start, end = seconds(sentence.get("begin_time"), 0.001), seconds(sentence.get("end_time"), 0.001)
        timed = words(sentence.get("words"), "text", "begin_time", "end_time", unit=0.001)
        report = self.final if sentence.get("sentence_end", end is not None) else self.partial
        report(Piece(sentence["text"], timed, start, end), key=sentence.get("sentence_id"))
