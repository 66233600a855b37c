import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asrwatch.protocol import EVENT_TYPES, Final, Framing, Partial, Rejection
from harness.events import partial

FRAMING = Framing(EVENT_TYPES)
GOOD = [partial('a "quoted" {brace} [and] \\ 好', words=[{"text": "}"}]), partial("b")]
ONE, TWO = (json.dumps(event, ensure_ascii=False) for event in GOOD)

BAD = {
    '{"type": "partial", "text": 5}': "$.text",
    '{"type": "partial"}': "`text`",
    '{"text": "x"}': "`type`",
    '{"type": "interim", "text": "x"}': "one of partial, final, reference, audio, error, end - at `$.type`",
    '{"type": "partial", "text": "x", "t": NaN}': "NaN or Infinity - at `t`",
    '{"type": "partial", "text": "x", "t": -Infinity}': "NaN or Infinity - at `t`",
    '{"type": "partial", "text": "x", "t": 1e999}': "$.t",
    '{"type": "partial", "text": "x", "t": 1798761600}': "$.t",
    '{"type": "final", "text": "x", "words": [{"text": "x", "end": NaN}]}': "at `end`",
    '{"type": "final", "text": "x", "confidence": 87}': "$.confidence",
    '{"type": "final", "text": "x", "labels": {"engine": 2}}': "$.labels",
    '{"type": "audio", "seconds": -1}': "$.seconds",
    '{"type": "end", "session": ""}': "$.session",
    '{"type": "partial", "text": }': "at `text`",
    '{"type": "partial", "text": "x"': "malformed",
    '{"type": "partial", "text": "' + "x" * 200_001 + '"}': "length <= 200000 - at `$.text`",
    '{"type": "end", "x": ' + "[" * 50_000 + "]" * 50_000 + "}": "",
    '{"type": "final", "text": "5" nail"}': "malformed",
    '{"type": "final", "text": "C:\\"}': "malformed",
    '{"type": "final", "words": [{"text": "x"}': "",
    "42": "Expected `object`",
    "nonsense": "malformed",
}


def decode(text):
    return list(FRAMING.frame(text if isinstance(text, bytes) else text.encode()))


@pytest.mark.parametrize(
    "frame",
    [
        f"[{ONE},{TWO}]",
        f"{ONE}\n{TWO}",
        f"\ufeff{ONE}\r\n\r\n  {TWO}\r\n",
        f"[{ONE}]\n[{TWO}]\n",
        f"[\n{ONE},\n{TWO}\n]",
        f"{ONE}{TWO}",
        json.dumps(GOOD, indent=2),
        json.dumps(GOOD, indent=0),
        "\n".join(json.dumps(event, indent=2) for event in GOOD),
    ],
)
def test_every_layout_gives_the_same_events(frame):
    expected = decode(ONE) + decode(TWO)
    assert [event.text for event in expected] == [event["text"] for event in GOOD]
    assert decode(frame) == expected
    assert [event for _, event in FRAMING.lines(frame.lstrip("\ufeff").encode().splitlines(True))] == expected


@pytest.mark.parametrize(
    "layout", ["[{}, {}, {}]", "[{}]\n[{}\n[{}]", "{}\n{}\n{}\n", "[\n  {},\n  {},\n  {}\n]"]
)
@pytest.mark.parametrize("bad", BAD, ids=range(len(BAD)))
def test_a_bad_event_is_rejected_alone_and_names_its_field(bad, layout):
    before, rejection, after = decode(layout.format(ONE, bad, TWO))
    assert [before, after] == decode(ONE) + decode(TWO)
    assert isinstance(rejection, Rejection)
    assert BAD[bad] in rejection.error


@pytest.mark.parametrize("length", range(1, len(ONE)))
def test_a_line_cut_short_anywhere_spares_the_next(length):
    rejection, after = decode(f"{ONE[:length]}\n{TWO}\n")
    assert isinstance(rejection, Rejection)
    assert [after] == decode(TWO)


def test_bytes_that_are_not_utf8_are_named():
    rejection, after = decode('{"type": "partial", "text": "你好"}\n'.encode("gbk") + TWO.encode())
    assert "UTF-8" in rejection.error
    assert isinstance(after, Partial)


def test_no_message_quotes_a_value():
    frames = '{"type": "my pin is 1234"}', '{"type": "final", "text": my pin is 1234}', '"my pin is 1234"'
    assert all("pin" not in decode(frame)[0].error for frame in frames)


def test_unknown_fields_and_nulls_are_ignored():
    frame = '{"type": "final", "text": "x", "vendor": {"a": 1}, "t": null, "words": null, "labels": null}'
    assert decode(frame) == [Final(text="x")]


def test_empty_frames_hold_nothing():
    assert decode("") == decode("[]") == decode(" \n") == []


@given(st.text('{}[]",:\\ \na1', max_size=40))
def test_no_line_spoils_the_line_after_it(noise):
    assert decode(f"{noise}\n{TWO}")[-1:] == decode(TWO)


def test_singles_are_the_events_of_each_frame():
    assert FRAMING.singles([ONE.encode(), f" {TWO}\n".encode()]) == decode(ONE) + decode(TWO)


@pytest.mark.parametrize(
    "frames",
    [
        *([bad] for bad in BAD),
        [""],
        [f"[{ONE}]"],
        ['{"type": "partial",', '"text": "x"}', f"{ONE}\n{TWO}"],
        ['{"type": "end", "x": ' + "[" * 100 + "]" * 100 + "}"],
    ],
    ids=lambda frames: frames[0][:40],
)
def test_there_are_no_singles_unless_every_frame_is_one_good_event(frames):
    assert FRAMING.singles([frame.encode() for frame in (ONE, *frames, TWO)]) is None
