"""Google Speech-to-Text v1 and v2, as JSON that an application relays. Interim results are pieces to join."""

import re
from collections import defaultdict
from typing import Any

from asrwatch.api import Dialect, Message, Piece, Pieces, probability, seconds
from asrwatch.protocol import Alternative, Word

_SNAKE = re.compile("_(.)")
_EVENT_FIELDS = {"speechEventType", "totalBilledTime", "speechEventOffset", "speechEventTime"}


class Google(Dialect):
    name = "google"
    meaning = "Google Speech-to-Text v1 and v2, relayed as JSON"
    marker = "metadata"

    def __init__(self) -> None:
        super().__init__()
        self._last_ends: dict[int | None, float | None] = {}

    @classmethod
    def fits(cls, message: Message) -> bool:
        frame = {_camel(key): value for key, value in message.json.items()}
        failed = frame.keys() <= {"error", "requestId"} and isinstance(frame.get("error"), dict)
        return "message" not in frame and bool(
            isinstance(frame.get("results"), list) or frame.keys() & _EVENT_FIELDS or failed
        )

    @classmethod
    def route(cls, message: Message) -> object:
        return message.json.get("requestId", message.json.get("request_id"))

    def received(self, message: Message) -> None:
        frame = _in_camel_case(message.json)
        self.begin()
        if (frame.get("error") or {}).get("code"):
            self.error(frame["error"]["code"])
        interim: dict[int | None, Pieces] = defaultdict(Pieces)
        for result in frame.get("results", ()):
            channel = result["channelTag"] - 1 if result.get("channelTag") else None
            end = _time(result, "resultEnd")
            if not result.get("isFinal"):
                interim[channel].add(_piece(result, None))
            elif end is None or end != self._last_ends.get(
                channel
            ):  # a relay's next stream starts at 0 again
                self._last_ends[channel] = end
                self.final(_piece(result, end), channel=channel)
        for channel, pieces in interim.items():
            self.partial(pieces.joined(), channel=channel)


def _piece(result: dict[str, Any], end: float | None) -> Piece:
    """Default values are left out, and a confidence of 0 means that there is none."""
    best, *others = result.get("alternatives") or [{}]
    timed = [
        Word(
            word["word"],
            _time(word, "start"),
            _time(word, "end"),
            probability(word.get("confidence") or None),
        )
        for word in best.get("words", ())
    ]
    return Piece(
        best.get("transcript", ""),
        timed,
        end=None if timed else end,
        confidence=best.get("confidence") or None,
        nbest=[Alternative(one.get("transcript", "").strip()) for one in (best, *others)] if others else None,
    )


def _time(item: dict[str, Any], name: str) -> float | None:
    value = item.get(f"{name}Time", item.get(f"{name}Offset"))
    if isinstance(value, dict):
        return seconds(int(value.get("seconds", 0)) + value.get("nanos", 0) / 1e9)
    return seconds(value.removesuffix("s") if isinstance(value, str) else value)


def _in_camel_case(value: Any) -> Any:
    if isinstance(value, dict):
        renamed = {}
        for key, item in value.items():
            renamed[_camel(key)] = _in_camel_case(item) if isinstance(item, (dict, list)) else item
        return renamed
    return [_in_camel_case(item) for item in value] if isinstance(value, list) else value


def _camel(key: str) -> str:
    return _SNAKE.sub(lambda found: found[1].upper(), key) if "_" in key else key
