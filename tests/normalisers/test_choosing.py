"""Options, the choice by label, and the name in the results."""

import json

import pytest

from asrwatch.api import Normaliser, Spelling, hookimpl, load_plugins
from asrwatch.protocol import AsrwatchError
from harness.bench import Bench
from harness.events import final, ratio
from harness.processes import asrwatch

CONFIG = """
[[normaliser]]
labels = { language = "en" }
fillers = true
replacements = { gonna = "going to" }

[[normaliser]]
name = "basic"
"""


@pytest.mark.parametrize(
    ("choice", "heard", "said", "expected"),
    [
        ("standard+fillers", "Um, 36 umbrellas 嗯好", "uh thirty six umbrellas 好", [0, 4]),
        ("basic+fillers", "um 36", "thirty six", [2, 2]),
        ("standard+fillers", "", "mm-hmm", [2, 2]),
        ({"fillers": ["you know"]}, "um it is, You  Know, red", "it is red", [1, 3]),
        ("standard+spellings", "the Colour of the centre", "the color of the center", [0, 5]),
        ("standard+spellings", "a tonne of philtre", "a ton of filter", [2, 4]),
        (
            {"replacements": {"Wi-Fi": "wifi", "ok": "okay"}},
            "OK wi-fi oklahoma",
            "okay WiFi oklahoma",
            [0, 3],
        ),
        ({"replacements": {"a": "x", "a b": "y", "a b c": "z"}}, "a b c a b a bc", "z y x bc", [0, 4]),
        ({"replacements": {"i": "eye"}}, "i'm", "eye'm", [1, 1]),
        ({"replacements": {"a": "b", "b": "c"}}, "a", "c", [1, 1]),
        ({"replacements": {"軟體": "软件"}}, "用軟體2次", "用软件两次", [0, 5]),
    ],
)
def test_options(choice, heard, said, expected):
    assert ratio(Bench(normaliser=choice).scores(final(heard, reference=said)), "error_rate") == expected


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ("standard+filers", "unknown field `filers`"),
        ({"replacements": {" ": "x"}}, "nothing to look for"),
        ({"replacements": {"a": 1}}, "Expected `str`"),
        ({"labels": "en"}, "`labels` must be a table"),
        ([{"name": "basic"}, {"fillers": True}], "Only one"),
        ([{"name": "fancy", "labels": {"language": "fr"}}], "no normaliser 'fancy'"),
    ],
)
def test_a_bad_choice_names_its_cause(choice, cause):
    with pytest.raises(AsrwatchError, match=cause):
        Bench(normaliser=choice)


def test_a_plugin_that_respells_badly_adds_no_error_and_one_that_raises_is_counted():
    class Plugin:
        @hookimpl
        def asrwatch_normalisers(self):
            return [
                Normaliser(
                    "wild", "", None, respell=lambda *_: Spelling({}, lambda _: [(0, 1, "b"), (2, 3, "c")])
                ),
                Normaliser("broken", "", None, respell=lambda *_: Spelling({}, lambda text: [int(text)])),
            ]

    plugins = load_plugins(extra=[Plugin()])
    for name, expected in {"wild": ([0, 2], 0), "broken": ([1, 2], 1)}.items():
        scores = Bench(plugins, normaliser=name).scores(final("a b", reference="a c"))
        assert (ratio(scores, "error_rate"), scores["counts"]["plugin_errors"]) == expected
    with pytest.raises(AsrwatchError, match="has no options"):
        Bench(plugins, normaliser="wild+fillers")


def test_labels_choose_alike_live_and_offline_and_the_results_say_so(start, tmp_path):
    events = [
        final("um gonna pay 36", reference="going to pay thirty six", session=it, labels={"language": it})
        for it in ("en", "fr")
    ]
    daemon = start(config=CONFIG)
    daemon.post(*events)
    (calls := tmp_path / "calls.jsonl").write_text("\n".join(map(json.dumps, events)))
    command = "score", calls, "--config", tmp_path / "asrwatch.toml"
    offline = json.loads(asrwatch(*command, "--json", "--by", "language").stdout)

    [english] = offline["normaliser"].pop("by_label")
    assert offline["normaliser"] == {"name": "basic", "version": "1"}
    assert (english["name"], english["labels"]) == ("standard+fillers+replacements", {"language": "en"})
    assert [ratio(group, "error_rate") for group in offline["groups"]] == [[0, 5], [4, 5]]
    for window in ("5m", "7d"):
        live = daemon.get(f"/api/scores?window={window}&by=language")
        assert [ratio(group, "error_rate") for group in live["groups"]] == [[0, 5], [4, 5]]
        assert live["normaliser"] == offline["normaliser"] | {"by_label": [english]}
    [listed] = daemon.get("/api/utterances?session=en")["utterances"]
    assert {it["kind"] for it in daemon.get(f"/api/utterances/{listed['key']}")["alignment"]} == {"equal"}
    assert "Normaliser: standard, version 1" in asrwatch("score", calls).stdout
