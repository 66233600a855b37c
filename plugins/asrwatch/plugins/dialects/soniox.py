"""Soniox. Final tokens come once, the others replace the unsettled tail, and a marker ends the utterance."""

from typing import Any

from asrwatch.api import Dialect, Message, Piece, Pieces, from_subwords, words

_OWN_FIELDS = {"total_audio_proc_ms", "error_message", "finished"}


class Soniox(Dialect):
    name = "soniox"
    meaning = "Soniox, /transcribe-websocket"

    def __init__(self) -> None:
        super().__init__()
        self._pieces = Pieces()

    @classmethod
    def fits(cls, message: Message) -> bool:
        frame = message.json
        return not _OWN_FIELDS.isdisjoint(frame) or frame.keys() == {"tokens"}

    def configure(self, frame: dict[str, Any]) -> None:
        if "audio_format" in frame:
            self.audio.declare(frame["audio_format"], frame.get("sample_rate"), frame.get("num_channels"))
            self.label(model=frame.get("model"))

    def received(self, message: Message) -> None:
        frame = message.json
        self.begin()
        if frame.get("error_code"):
            self.error(frame["error_code"])
            return
        tail = []
        for token in frame.get("tokens") or ():
            if token.get("translation_status") == "translation":
                continue
            if token["text"] in ("<end>", "<fin>"):
                if token.get("is_final"):
                    self._finish()
            elif not token.get("is_final"):
                tail.append(token)
            elif not self.is_repeat(_id(token)):
                if self._pieces.overlong and not "!" <= token["text"] < "\u2e80":  # between words
                    self._finish()
                self._pieces.add(_piece([token]))
        self._pieces.tail = _piece(tail)
        if frame.get("finished"):
            self.final(_in_words(self._pieces.take()))
            self.end()
        elif frame.get("tokens"):
            self.partial(_in_words(self._pieces.joined()))

    def _finish(self) -> None:
        """Ends the utterance with what has settled."""
        self._pieces.tail = Piece()
        self.final(_in_words(self._pieces.take()))


def _id(token: dict[str, Any]) -> tuple[object, ...] | None:
    """A token is known by its place in the audio. Neighbours may share that, so its text is needed too."""
    start, end = token.get("start_ms"), token.get("end_ms")
    return (start, end, token["text"]) if start is not None and start != end else None


def _piece(tokens: list[dict[str, Any]]) -> Piece:
    timed = words(tokens, "text", "start_ms", "end_ms", unit=0.001)
    return Piece("".join([token.text for token in timed]), timed)


def _in_words(piece: Piece) -> Piece:
    piece.words = from_subwords(piece.words or ())
    return piece
