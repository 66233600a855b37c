"""The dashboard in Chromium, on a real daemon."""

import re
import shlex
import subprocess
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from asrwatch.store.database import DataFolder
from harness.bench import Bench
from harness.events import end, event, final, partial, utterance
from harness.processes import ASRWATCH, environment, eventually, fetch

expect.set_options(timeout=20_000)

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
SAID = f"😀 {MARKUP} 我想喝拿铁"
CALM = {"engine": "calm", "language": "en"}
CALLS = [
    partial("😀 i scream", t=0.2, session=MARKUP, labels={"engine": MARKUP, "language": "中文"}),
    partial(f"😀 {MARKUP} 我想和", t=0.4, session=MARKUP),
    final(SAID, t=0.7, end=0.5, session=MARKUP),
    *utterance("hello", "hello word", reference="hello world", t=1, end=0.9, labels=CALM),
    event("audio", seconds=30, session="deaf", labels=CALM),
    end(session="deaf"),
]  # fmt: skip
VIEWS = "overview", "utterances?worst=upwr", "sessions", "edits", "transcribe", "health", "utterance?key=1-1"


def card(page, score):
    return page.locator(f'.card[data-score="{score}"]')


def press_until(page, text):
    """Tabs to the link or button with this text, and presses Enter."""
    expect(page.get_by_text(text).first).to_be_visible()
    for _ in range(100):
        page.keyboard.press("Tab")
        if page.evaluate(
            "text => document.querySelector(':is(a, button):focus')?.textContent.includes(text)",
            text,
        ):
            return page.keyboard.press("Enter")
    pytest.fail(f"The keyboard cannot reach {text}")


def test_from_the_overview_to_a_replay_and_a_reference(daemon, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    daemon.post(*CALLS)
    page.goto(daemon.http)
    expect(card(page, "error_rate").locator(".legend", has_text="calm")).to_contain_text("n = 250.0%")
    expect(card(page, "upwr").locator(".scatterlayer .trace")).to_have_count(2)
    card(page, "upwr").locator(".legend", has_text=f"{MARKUP} · 中文").click()
    page.locator(".utterances a", has_text=SAID).click()

    expect(page.locator(".results del")).to_have_text(["i scream", "和"])
    expect(page.get_by_role("button", name="Play")).to_be_visible()  # it has played by itself
    assert page.locator(".caption").text_content() == SAID
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator(".caption del")).to_have_text("i scream")
    expect(page.locator(".caption ins")).to_have_text(f"{MARKUP} 我想和")

    page.get_by_label("What was really said").fill(f"{MARKUP} 我想喝 latte")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".pair.replace")).to_have_text("latte铁")
    expect(page.locator(".pair.insert .heard")).to_have_text("拿")
    assert daemon.scores()["metrics"]["error_rate"]["denominator"] == 2
    assert all(url.startswith(daemon.http) for url in requests)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_every_view_fits_and_shows_markup_as_text(daemon, page, scheme, width):
    daemon.post(*CALLS)
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    for view in VIEWS:
        page.goto("about:blank")  # or the view before could answer for this one
        page.goto(f"{daemon.http}/#{view}")
        expect(page.locator("main")).to_contain_text(
            {"edits": "scream", "transcribe": "deaf", "health": "stability"}.get(view, MARKUP)
        )
        assert page.locator(".sheet img, .sheet b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width, view
    red = int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])
    assert (red < 128) == (scheme == "dark")


def test_the_keyboard_is_enough_and_the_url_keeps_the_view(daemon, page):
    daemon.post(*CALLS)
    page.goto(daemon.http)
    press_until(page, "24h")
    page.get_by_label("Split by").select_option("language")
    page.reload()
    expect(page).to_have_url(f"{daemon.http}/#overview?window=24h&by=language")
    expect(card(page, "upwr").locator(".legend .name")).to_have_text(["en", "中文"])
    press_until(page, "Utterances")
    press_until(page, "hello word")
    expect(page.locator(".pair.replace")).to_have_text("worldword")


def test_a_score_of_sessions_leads_to_the_worst_sessions(daemon, page):
    daemon.post(*CALLS)
    page.goto(daemon.http)
    card(page, "silent_session_rate").locator(".legend", has_text="100.0%").click()
    expect(page.locator("tbody tr").first).to_contain_text("deaf")


def test_the_error_rate_is_that_of_the_latest_period_with_references(start, page, tmp_path):
    with closing(DataFolder(tmp_path / "data")) as folder, closing(folder.connect()) as db:
        bench = Bench(live=True, db=db)
        for days, heard in ((9, "x y"), (3, "a x")):
            bench.now = time.time() - days * 86_400
            bench.scores(final(heard, reference="a b", session=heard), end(session=heard))
    daemon = start()
    daemon.post(final("now"))
    page.goto(daemon.http)
    expect(card(page, "error_rate").locator(".legend")).to_contain_text(re.compile(r"until \w.*n = 250.0%"))


def test_with_no_data_it_gives_a_command_that_works_and_it_asks_for_the_token(start, page):
    daemon = start(env={"ASRWATCH_TOKEN": "secret"})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(daemon.http)
    for token, then in (("wrong", "refused that token"), ("secret", "Nothing has come yet")):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(then)
    _, url, _, header, _, body = shlex.split(page.locator("pre").first.text_content())
    assert (
        fetch(url, body.encode(), dict([header.replace("$ASRWATCH_TOKEN", "secret").split(": ")]))[0] == 200
    )
    expect(card(page, "error_rate")).to_contain_text("25.0%")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert not any("secret" in url for url in requests)
    page.errors[:] = [error for error in page.errors if "401" not in error]


def test_it_says_when_the_daemon_has_gone(daemon, page):
    daemon.post(*CALLS)
    page.goto(daemon.http)
    expect(page.locator("#pulse")).to_have_text("live")
    daemon.stop()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.errors[:] = [error for error in page.errors if "ERR_" not in error]


def test_the_demo_opens_on_history_and_an_alert_and_leaves_nothing(tmp_path, cleanup, page):
    command = [ASRWATCH, "demo", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    env = environment(TMPDIR=str(tmp_path))
    demo = cleanup.enter_context(
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path, env=env)
    )
    cleanup.callback(demo.kill)
    url = next(line for line in demo.stdout if "http" in line).split()[-1]
    page.goto(url)
    expect(card(page, "error_rate").locator(".legend .name")).to_have_text(
        ["pocketsphinx · en", "whisper-tiny · en"]
    )
    page.locator(".alert", has_text="More recognition errors").click()
    expect(page.locator(".card.pinned .legend .name")).to_have_text(["pocketsphinx · en"])
    eventually(lambda: '"last_event":1' in fetch(f"{url}api/health")[1])
    assert (
        '"rejected":0,"duplicates":0,"dropped":0,"gaps":0,"unmatched_references":0,"plugin_errors":0'
        in fetch(f"{url}api/scores?window=all")[1]
    )
    page.close()
    demo.terminate()
    assert (demo.wait(20), list(tmp_path.iterdir())) == (0, [])
