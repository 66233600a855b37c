"""The WeNet runtime. Results are cumulative, in an N-best list that is JSON inside a string."""

from collections.abc import Mapping

from msgspec.json import decode

from asrwatch.api import Dialect, Message, Piece, from_subwords, words
from asrwatch.protocol import Alternative

_TYPES = "server_ready", "partial_result", "final_result", "speech_end"


class WeNet(Dialect):
    name = "wenet"
    meaning = "WeNet runtime"
    marker = "status"

    @classmethod
    def fits(cls, message: Message) -> bool:
        return message.json.get("type") in _TYPES or message.json.get("status") == "failed"

    @classmethod
    def starts(cls, message: Message) -> bool:
        return message.json.get("type") == "server_ready"

    def opened(self, query: Mapping[str, str]) -> None:
        self.audio.declare("pcm16", 16_000)

    def received(self, message: Message) -> None:
        match frame := message.json:
            case {"status": "failed"}:
                self.error("failed")
            case {"type": "server_ready"}:
                self.begin()
            case {"type": "speech_end"}:
                self.end()
            case _:
                paths = decode(frame["nbest"]) or [{"sentence": ""}]
                piece = Piece(
                    paths[0]["sentence"],
                    from_subwords(words(paths[0].get("word_pieces"), "word", unit=0.001)),
                    nbest=[Alternative(path["sentence"]) for path in paths] if len(paths) > 1 else None,
                )
                (self.final if frame["type"] == "final_result" else self.partial)(piece)
