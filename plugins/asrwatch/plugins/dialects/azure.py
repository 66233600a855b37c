"""Azure Speech. A frame has headers and a body. Hypotheses are cumulative, and a phrase ends them."""

from collections import defaultdict
from typing import Any

from asrwatch.api import Dialect, Message, Piece, Pieces, probability, seconds
from asrwatch.protocol import Alternative, Word

_TICK = 1e-7  # seconds
_NO_SPEECH = "NoMatch", "InitialSilenceTimeout", "BabbleTimeout"


class Azure(Dialect):
    name = "azure"
    meaning = "Azure Speech"

    def __init__(self) -> None:
        super().__init__()
        self._fragments: dict[object, Pieces] = defaultdict(lambda: Pieces(" "))
        self._turn: str | None = None
        self._turn_starts: dict[str, float | None] = {}

    @classmethod
    def fits(cls, message: Message) -> bool:
        return (
            not message.json and b"\npath:" in b"\n" + message.data[:1000].partition(b"\r\n\r\n")[0].lower()
        )

    def sent(self, message: Message) -> None:
        if message.binary:
            size = 2 + int.from_bytes(message.data[:2])
            headers = _headers(message.data[2:size])
            if headers.get("path") == "audio":
                self._turn_starts.setdefault(headers.get("x-requestid", ""), self.audio.seconds)
                self.audio.hear(message.data[size:])

    def received(self, message: Message) -> None:
        head, _, body = message.data.partition(b"\r\n\r\n")
        headers, frame = _headers(head), Message(body).json
        self.begin()
        # Times count from the start of the turn. Only the tap can tell where any but the first began.
        if (turn := headers.get("x-requestid", "")) != self._turn:
            self.offset = self._turn_starts.get(turn, self.offset if self._turn is None else None)
            self._turn = turn
        channel = self.unless_alone(frame.get("Channel", 0))
        match headers["path"]:
            case "speech.hypothesis":
                self.partial(_piece(frame["Text"], frame), channel=channel)
            case "speech.fragment":
                self._fragments[channel].add(_piece(frame["Text"], frame))
                self.partial(self._fragments[channel].joined(), channel=channel)
            case "speech.phrase":
                self._phrase(frame, channel)

    def _phrase(self, frame: dict[str, Any], channel: object) -> None:
        status = frame["RecognitionStatus"]
        if status in ("Success", *_NO_SPEECH):
            self._fragments.pop(channel, None)
            if self.is_repeat(
                (self._turn, channel, frame["Offset"], frame.get("Duration")) if "Offset" in frame else None
            ):
                return
            best, *others = frame.get("NBest") or [{}]
            piece = _piece(
                frame.get("DisplayText", best.get("Display", "")) if status == "Success" else "", frame
            )
            piece.words = [_word(word) for word in best.get("Words", ())]
            piece.confidence = probability(best.get("Confidence"))
            piece.nbest = [Alternative(str(one["Display"])) for one in (best, *others)] if others else None
            self.final(piece, channel=channel)
        elif status != "EndOfDictation":
            self.error(status)


def _headers(block: bytes) -> dict[str, str]:
    headers = {}
    for line in block.decode().lower().splitlines():
        name, _, value = line.partition(":")
        headers[name.strip()] = value.strip()
    return headers


def _piece(text: str, timed: dict[str, Any]) -> Piece:
    start = timed.get("Offset")
    end = None if start is None or "Duration" not in timed else start + timed["Duration"]
    return Piece(text, None, seconds(start, _TICK), seconds(end, _TICK))


def _word(word: dict[str, Any]) -> Word:
    piece = _piece(word["Word"], word)
    return Word(piece.text, piece.start, piece.end, probability(word.get("Confidence")))
