from hypothesis import given
from hypothesis import strategies as st

from asrwatch.api import Dialect, Piece, Pieces
from asrwatch.core.dialects.pieces import shifted
from asrwatch.protocol import Word

near_ties = st.integers(0, 10**15).map(lambda n: (n + 0.5) / 1e6)


@given(st.floats(0, 1e10) | near_ties, st.just(0.0) | st.floats(-1e3, 1e10))
def test_times_are_rounded_to_the_microsecond(time, offset):
    assert shifted(time, offset) == round(time + offset, 6)


def test_parts_show_in_the_order_of_their_numbers():
    pieces = Pieces()
    for text, number in ("d", 4), ("x", 1), ("e", None), ("a", 1), ("b", 2), ("f", None):
        pieces.add(Piece(text), number)
    assert pieces.joined().text == "abdef"


def test_events_share_no_words_as_the_tap_changes_their_times():
    dialect, piece = Dialect(), Piece("a", [Word("a", 1.0, 2.0)])
    dialect.partial(piece)
    dialect.events[0].words[0].start = None
    dialect.final(piece)
    assert dialect.events[1].words == [Word("a", 1.0, 2.0)]
