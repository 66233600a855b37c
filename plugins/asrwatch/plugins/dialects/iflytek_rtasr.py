"""iFlytek's real-time transcription (RTASR). Results are cumulative, as JSON inside a string."""

from collections.abc import Mapping

from msgspec.json import decode

from asrwatch.api import Dialect, Message, Piece, seconds
from asrwatch.protocol import Word


class IflytekRtasr(Dialect):
    name = "iflytek-rtasr"
    meaning = "iFlytek real-time transcription, /v1/ws"
    marker = "action"

    @classmethod
    def fits(cls, message: Message) -> bool:
        return message.json.get("action") in ("started", "result", "error") and "code" in message.json

    @classmethod
    def starts(cls, message: Message) -> bool:
        return message.json.get("action") == "started"

    @classmethod
    def route(cls, message: Message) -> object:
        return message.json.get("sid")

    def opened(self, query: Mapping[str, str]) -> None:
        self.audio.declare("pcm16", 16_000)

    def received(self, message: Message) -> None:
        frame = message.json
        if frame["action"] == "error":
            self.error(frame["code"])
        elif frame["action"] == "result" and "cn" in (data := decode(frame["data"])):
            sentence = data["cn"]["st"]
            slots = [slot for run in sentence["rt"] for slot in run["ws"]]
            text, start = "".join(slot["cw"][0]["w"] for slot in slots), int(sentence["bg"])
            if str(sentence["type"]) != "0":
                self.partial(Piece(text, start=seconds(start, 0.001)))
            elif not self.is_repeat((start, sentence["ed"], data.get("seg_id"))):
                timed = [
                    Word(
                        slot["cw"][0]["w"], *(seconds(start + 10 * slot[key], 0.001) for key in ("wb", "we"))
                    )
                    for slot in slots
                    if slot["cw"][0].get("wp") != "p"
                ]
                self.final(Piece(text, timed, seconds(start, 0.001), seconds(sentence["ed"], 0.001)))
