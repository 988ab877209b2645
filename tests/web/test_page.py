"""The page of `foreword serve`, in headless Chromium."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect
from support import FALLBACK, allowing, grammar_lines, train_lines

from foreword.web.server import server_for

SCRIPT = "<script>document.title='run'</script>"
HIDDEN = f"the cat sees , {SCRIPT} today"
NAME = "<img src=x>.fw"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def url(browser, lstm):
    lines = grammar_lines(300, seed=0)
    with allowing(FALLBACK):
        models = {
            NAME: train_lines(*lines, *[f"beware {SCRIPT}"] * 9, order=3),
            "chars.fw": train_lines(*lines, tokenizer="chars", order=9),
            "lstm.fw": lstm,
        }
    server = server_for(models, [HIDDEN], ["127.0.0.1"])
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        pool.submit(server.run, [listener])
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server.should_exit = True


@pytest.fixture
def page(browser, url):
    """At a phone's width. It must not overflow, raise, run a text, or ask anything of another site."""
    page, faults = browser.new_page(viewport={"width": 340, "height": 700}), []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda note: "Content Security Policy" in note.text and faults.append(note.text))
    page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert page.locator("main script, main img").count() == 0
    assert (page.title(), faults) == ("Foreword", [])
    page.close()


def enter(page, text):
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def test_writing_by_keyboard(page, url):
    page.goto(url)
    text, (words, characters, _) = page.locator("#text"), (page.locator("article").nth(n) for n in range(3))
    expect(text).to_be_focused()
    enter(page, "the cat s")
    expect(text).to_have_value("the cat sees ")
    expect(characters.locator(".next")).to_have_text("Next character")
    expect(words.locator(".shaded bdi")).to_have_text(["the", "cat", "sees"])
    cat, sees = (
        word.evaluate("w => +w.style.getPropertyValue('--heat')") for word in words.locator(".shaded bdi").all()[1:]
    )
    assert cat > sees

    best = words.locator(".label").first.inner_text()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(words.locator(".shaded bdi")).to_have_text(["the", "cat", "sees", best])
    expect(words.locator(".bar").first).to_be_focused()

    text.fill("two dog s chas")
    expect(characters.locator(".label").first).to_have_text("e")
    characters.locator(".bar").first.click()
    expect(text).to_have_value("two dog s chase")
    words.get_by_role("button", name="Finish it").click()
    expect(text).not_to_have_value("two dog s chase")


def test_markup_stays_text_in_light_and_dark(page, url):
    page.goto(url)
    card = page.locator("article").first
    expect(card.locator("h3")).to_have_text(NAME)
    page.fill("#text", "beware ")
    expect(card.locator(".label").first).to_have_text(SCRIPT)
    page.fill("#text", f"{SCRIPT} <img/src=x> " + "long" * 50)
    expect(card.locator(".unknown")).to_have_text(["<img/src=x>", "long" * 50])

    light = page.evaluate(background := "getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light


def test_the_game_keeps_score(page, url):
    page.goto(f"{url}#play")
    expect(page.locator("#guess")).to_be_focused()
    assert "cat" not in page.inner_text("#sentence")
    for guess in ("The", "<img src=x>", "sees", "", "today"):
        enter(page, guess)
    expect(page.locator("#sentence")).to_have_text(HIDDEN)
    expect(page.locator("#scores .figure").first).to_have_text("3 of 5")
    expect(page.locator("#turns tr", has_text="sees").locator(".right")).to_have_count(4)
    enter(page, "")
    expect(page.locator(".blank")).to_have_count(6)


def test_the_map_shows_neighbours(page, url, lstm):
    page.goto(url)
    page.get_by_role("link", name="Map").press("Enter")
    page.locator("#chart").get_by_text("cat", exact=True).click()
    expect(page.locator("#neighbours .label")).to_have_text([word for word, _ in lstm.vectors.near("cat")])
    expect(page.locator("#chart .picked")).to_have_text("cat")
    page.fill("#word", "")
    enter(page, SCRIPT)
    expect(page.locator("#found")).to_contain_text(f'{SCRIPT}" has no vector')


def test_the_map_says_when_no_model_has_vectors(page, url):
    page.route("**/api/models", lambda route: route.fulfill(json=route.fetch().json()[:2]))
    page.goto(f"{url}#map")
    expect(page.get_by_text("None of these models has word vectors")).to_be_visible()
