import json
from contextlib import suppress

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from asrwatch.protocol import MAX_FRAME_BYTES
from harness.events import final, partial, ratio
from harness.processes import fetch


def test_a_bad_event_gets_an_error_frame_and_harms_nothing(daemon):
    with connect(daemon.ingest) as socket:
        socket.send(json.dumps([partial("a"), partial("secret", t=float("nan")), partial("a b")]))
        assert json.loads(socket.recv(10)) == {
            "type": "rejected",
            "error": "Expected a finite number, got NaN or Infinity - at `t`",
            "index": 1,
        }
        for frame, cause in [("{secret", "malformed"), (json.dumps(partial("secret " * 10**6)), "$.text")]:
            socket.send(frame)
            assert cause in json.loads(socket.recv(10))["error"]
        socket.send(b'{"type": "partial", "text": "\xff"}', text=True)
        assert "UTF-8" in json.loads(socket.recv(10))["error"]
        socket.send(json.dumps(final("a b c")).encode())
    scores = daemon.scores(events=3)
    assert (scores["counts"]["rejected"], ratio(scores, "upwr")) == (4, [0, 3])
    assert "Rejected an event" in daemon.log
    assert "secret" not in daemon.log


def test_a_producer_that_never_reads_its_errors_is_not_held_up(daemon):
    with connect(daemon.ingest, close_timeout=0.1) as socket:
        for _ in range(200):
            socket.send(json.dumps([{}] * 1000))
        socket.send(json.dumps(final("a")))
        assert daemon.scores(events=1)["counts"]["rejected"] == 200_000


def test_the_url_gives_a_session_and_labels_but_no_credential(daemon):
    query = "?session=call-1&engine=e&token=x&api_key=x&X-Amz-Signature=x&accessToken=x&keyboard=qwerty"
    for event in ({"type": "partial", "text": "a"}, {"type": "final", "text": "a b"}):
        with connect(daemon.ingest + query) as socket:
            socket.send(json.dumps(event))
    assert daemon.scores(events=2)["counts"]["utterances"] == 1
    [session] = daemon.get("/api/sessions")["sessions"]
    assert (session["session"], session["state"]) == ("call-1", "open")
    assert session["labels"] == {"engine": "e", "keyboard": "qwerty"}


def test_without_a_session_each_connection_is_one_and_ends_with_it(daemon):
    for _ in range(2):
        with connect(daemon.ingest) as socket:
            socket.send('{"type": "partial", "text": "a"}')
    daemon.scores(sessions=2)
    daemon.post()
    assert ratio(daemon.scores(), "abandoned_rate") == [2, 2]


def test_an_unknown_dialect_is_refused(daemon):
    with pytest.raises(InvalidStatus) as refusal:
        connect(daemon.ingest + "?dialect=klingon")
    assert b"dialect" in refusal.value.response.body


def test_a_frame_over_the_limit_is_refused_and_counted(daemon):
    huge = b" " * (MAX_FRAME_BYTES + 1)
    with connect(daemon.ingest) as socket, pytest.raises(ConnectionClosed):
        socket.send(huge)
        socket.recv(10)
    with suppress(OSError):  # the refusal may come before the last byte has gone
        assert fetch(daemon.http + "/api/events", huge)[0] == 413
    assert daemon.scores(rejected=2)["counts"]["events"] == 0


def test_a_post_is_answered_when_it_is_stored(start):
    daemon = start()
    receipt = daemon.post(*[partial("a")] * 2500, partial(5), {"type": "end"}, final("a"))
    assert (receipt["accepted"], receipt["rejected"]) == (2501, 2)
    assert [(one["index"], one["error"][-9:]) for one in receipt["errors"]] == [
        (2500, " `$.text`"),
        (2501, "`session`"),
    ]
    daemon.kill()
    assert start().scores()["counts"]["events"] == 2501


def test_a_post_fails_only_if_all_of_it_is_bad(daemon):
    assert fetch(daemon.http + "/api/events", b"{nonsense")[0] == 400
    assert daemon.post({"type": "final", "text": "a"}, query="?session=s&engine=e")["accepted"] == 1
    assert daemon.scores("engine=e")["counts"]["events"] == 1


def test_a_rejection_has_its_place_in_its_own_frame_among_many(start):
    daemon = start(config="[limits]\nutterance_tokens = 2")
    good, bad = partial("a"), partial("a b c")
    with connect(daemon.ingest) as socket:
        for frames, places in [([good] * 1500 + [bad], [0]), ([good, [good] * 1500 + [bad], bad], [1500, 0])]:
            for frame in frames:
                socket.send(json.dumps(frame))
            assert [json.loads(socket.recv(10))["index"] for _ in places] == places
