import json

import pytest

from harness.events import final, partial, ratio
from harness.processes import eventually, fetch, free_port


def test_it_sends_its_headers_and_opening_message_at_every_reconnect(start, server):
    seen, script = [], [[partial("a")], [partial(7), final("a b")]]

    def handler(socket):
        seen.append((socket.request.path, socket.request.headers["X-Api-Key"], socket.recv()))
        if not script:
            return list(socket)
        for event in script.pop(0):
            socket.send(json.dumps(event))

    config = f"""
        [[sources]]
        url = "{server(handler)}/results?key=${{KEY}}"
        headers = {{ X-Api-Key = "${{KEY}}" }}
        opening_message = '{{"subscribe": "all"}}'
        labels = {{ engine = "e" }}
    """
    daemon = start(config=config, env={"KEY": "hunter2"})
    scores = daemon.scores("engine=e", events=2)
    assert (ratio(scores, "upwr"), scores["counts"]["rejected"]) == ([0, 2], 1)
    assert seen[:2] == [("/results?key=hunter2", "hunter2", '{"subscribe": "all"}')] * 2
    assert "hunter2" not in daemon.log + fetch(daemon.http + "/metrics")[1]
    daemon.stop()


def test_it_is_not_ready_until_its_source_is_up(start, server):
    port = free_port()
    daemon = start("--source", f"ws://127.0.0.1:{port}/")
    status, body = fetch(daemon.http + "/readyz")
    assert (status, f"127.0.0.1:{port}" in body) == (503, True)
    assert fetch(daemon.http + "/healthz")[0] == 200
    server(list, port)
    daemon.ready()


@pytest.mark.parametrize("status", [401, 307])
def test_a_refusal_is_named_without_the_key_and_no_redirect_is_followed(start, server, status):
    reached = []
    elsewhere = server(reached.append)

    def refuse(socket, request):
        response = socket.respond(status, "no")
        response.headers["Location"] = elsewhere.replace("ws:", "http:")
        return response

    daemon = start("--source", server(list, process_request=refuse) + "/?key=hunter2")
    eventually(lambda: f"HTTP status {status}" in daemon.log)
    assert "hunter2" not in daemon.log + fetch(daemon.http + "/readyz")[1]
    assert reached == []


def test_it_answers_pings_and_takes_what_came_with_the_handshake(start, server):
    def handler(socket):
        socket.send(json.dumps(partial("a")))
        if socket.ping().wait(30):
            socket.send(json.dumps(final("a b")))
        list(socket)

    assert ratio(start("--source", server(handler)).scores(events=2), "upwr") == [0, 2]
