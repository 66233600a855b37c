"""Tencent Cloud's real-time recognition. Results are cumulative by `index`. `final` ends the session."""

from collections.abc import Mapping

from asrwatch.api import Dialect, Message, Piece, seconds, words

_SETTLED = 2  # `slice_type`


class Tencent(Dialect):
    name = "tencent"
    meaning = "Tencent Cloud real-time recognition, /asr/v2"

    @classmethod
    def fits(cls, message: Message) -> bool:
        return "voice_id" in message.json

    @classmethod
    def route(cls, message: Message) -> object:
        return message.json["voice_id"]

    def opened(self, query: Mapping[str, str]) -> None:
        model = query.get("engine_model_type", "")
        rate = query.get("input_sample_rate") or {"8k": 8000, "16k": 16_000}.get(model.partition("_")[0])
        self.audio.declare("pcm" if query.get("voice_format") == "1" else None, rate)
        self.label(model=model)

    def received(self, message: Message) -> None:
        frame = message.json
        if frame.get("code"):
            self.error(frame["code"])
        elif result := frame.get("result"):
            start, end = seconds(result.get("start_time"), 0.001), seconds(result.get("end_time"), 0.001)
            timed = words(result.get("word_list"), "word", "start_time", "end_time", unit=0.001)
            report = self.final if result["slice_type"] == _SETTLED else self.partial
            report(Piece(result["voice_text_str"], timed, start, end), key=result["index"])
        if frame.get("final"):
            self.end()
