"""The page of `foreword serve`, in a headless browser, on a server that can be held up and stopped."""

import asyncio
import json
import re
import socket
import threading
from contextlib import contextmanager
from functools import partial

import pytest
from playwright.sync_api import expect
from prose import CHINESE, ENGLISH
from support import FALLBACK, NEVER_IMPROVED, allowing, grammar_lines, may_warn, train_lines

import foreword
from foreword.web import game
from foreword.web.server import server_for

SCRIPT = "<script>document.title='run'</script>"
HIDDEN = f"the cat sees , {SCRIPT} today"
NAME = "<img src=x>.fw"
PASTE = "text => document.execCommand('insertText', false, text)"
OUTAGE = "the server gave no answer"  # the page handles this rejection, and Firefox reports it all the same
PHONE = {"width": 390, "height": 700}

expect.set_options(timeout=30_000)  # the first map imports scikit-learn


class Site:
    """A real server. A request waits for as long as one of `held` matches its route and its text."""

    def __init__(self):
        self.port = 0
        self.held = set()
        self.asked = []
        self.thread = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/"

    def start(self, models, sentences=(), token=None):
        self.server = server_for(models, sentences, ["127.0.0.1"], token)
        self.server.config.app = partial(self.answer, self.server.config.app)
        self.server.config.interface = "asgi3"
        listener = socket.create_server(("127.0.0.1", self.port))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listener.getsockname()[1]
        self.thread = threading.Thread(target=self.server.run, args=([listener],))
        self.thread.start()

    def stop(self):
        self.held.clear()
        if self.thread:
            self.server.should_exit = True
            self.thread.join()

    async def answer(self, app, scope, receive, send):
        if scope["type"] != "http":
            return await app(scope, receive, send)
        unread = [await receive()]
        fields = json.loads(unread[0].get("body") or "{}")
        self.asked.append(request := f"{scope['path'].removeprefix('/api/')} {fields.get('text', '')}")
        while any(re.fullmatch(pattern, request) for pattern in list(self.held)):
            await asyncio.sleep(0.01)

        async def receive_again():
            return unread.pop() if unread else await receive()

        return await app(scope, receive_again, send)


@pytest.fixture(scope="module")
@allowing(FALLBACK, NEVER_IMPROVED)
def models(lstm):
    lines = grammar_lines(300, seed=0)
    return {
        NAME: train_lines(*lines, *[f"beware {SCRIPT}"] * 9, order=3),
        "chars.fw": train_lines(*lines, tokenizer="chars", order=9),
        "lstm.fw": lstm,
        "prose.fw": train_lines(*ENGLISH, tokenizer="words", lowercase=True),
        "chinese.fw": train_lines(*CHINESE, tokenizer="words"),
        "letters.fw": train_lines(*ENGLISH, tokenizer="chars", model="lstm", width=8, epochs=1),
    }


@pytest.fixture
def site():
    yield (site := Site())
    site.stop()


@pytest.fixture
def visit(browser, site, models):
    """Serve some of the models, and open the page on a phone.

    It must not overflow, raise, run a text, or ask anything of another site.
    """
    context = browser.new_context(viewport=PHONE, has_touch=is_chromium(browser))
    faults = []
    page = context.new_page()
    page.on("pageerror", lambda error: error.message == OUTAGE or faults.append(error.message))
    page.on("console", lambda note: "Content Security Policy" in note.text and faults.append(note.text))
    page.on("request", lambda request: request.url.startswith(site.url) or faults.append(request.url))

    def visit(*names, view="write", sentences=(HIDDEN,)):
        site.start({name: models[name] for name in names}, sentences)
        page.goto(f"{site.url}#{view}")
        if view == "write":
            expect(page.locator("article.answered")).to_have_count(len(names))
        return page

    yield visit
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.locator("main script, main img").count() == 0
    assert (page.title(), faults) == ("Foreword", [])
    context.close()


def is_chromium(browser):
    return browser.browser_type.name == "chromium"


def enter(page, text):
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def bar(page, label):
    return page.locator(f"article .bar[title={json.dumps(label, ensure_ascii=False)}]")


def has_text(page, text):
    expect(page.locator("#text")).to_have_value(text)


def is_on_screen(locator):
    box = locator.bounding_box()
    return (
        box["x"] >= 0 and box["x"] + box["width"] <= PHONE["width"] and 0 <= box["y"] <= PHONE["height"] - box["height"]
    )


def test_writing_by_keyboard_with_markup_that_stays_text(visit):
    page = visit(NAME, "chars.fw")
    words, characters = page.locator("article").all()
    expect(words.locator("h3")).to_have_text(NAME)
    enter(page, "the cat s")
    has_text(page, "the cat sees ")
    expect(words.locator(".shaded bdi")).to_have_text(["the", "cat", "sees"])
    heat = "word => +word.style.getPropertyValue('--heat')"
    cat, sees = (word.evaluate(heat) for word in words.locator(".shaded bdi").all()[1:])
    assert cat > sees

    expect(page.locator(".stale")).to_have_count(0)
    best = words.locator(".label").first.inner_text()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    has_text(page, f"the cat sees {best} ")
    expect(page.locator("#text")).to_be_focused()

    page.fill("#text", "two dog s ch")
    expect(characters.locator(".label").first).to_have_text("chase")
    page.fill("#text", "beware ")
    expect(words.locator(".label").first).to_have_text(SCRIPT)
    page.fill("#text", f"{SCRIPT} <img/src=x> " + "long" * 50)
    expect(words.locator(".unknown")).to_have_text(["<img/src=x>", "long" * 50])
    assert "▁" not in page.inner_text("#cards")


def test_every_insertion_can_be_undone_and_the_text_survives_a_reload(visit):
    page = visit("prose.fw")
    page.keyboard.type(typed := "It was a fine day. Then Mr. Darcy ")
    page.get_by_role("button", name="Finish it").click()
    has_text(page, finished := f"{typed}walked home with Elizabeth.")
    page.keyboard.press("Control+z")
    has_text(page, typed)
    page.keyboard.press("Control+Shift+z")
    has_text(page, finished)
    enter(page, " 😀 eliz")
    has_text(page, f"{finished} 😀 Elizabeth ")
    page.keyboard.press("Control+z")
    has_text(page, f"{finished} 😀 eliz")
    page.reload()
    has_text(page, f"{finished} 😀 eliz")
    expect(page.locator("article .label").first).to_have_text("Elizabeth")


def test_typing_goes_on_after_an_undo(visit):
    page = visit("prose.fw")
    enter(page, "with eliz")
    has_text(page, "with Elizabeth ")
    page.keyboard.press("Control+z")
    page.keyboard.type("a")
    has_text(page, "with eliza")


def test_typing_goes_on_after_a_pick_however_slow_the_replies(visit, site, browser):
    page = visit("prose.fw")
    page.keyboard.type("It is a ")
    bar(page, "truth").tap() if is_chromium(browser) else bar(page, "truth").click()
    page.keyboard.type("good day")
    has_text(page, "It is a truth good day")

    site.held.add("bars .*")
    page.fill("#text", "")
    for letters in ("I am ve", "hap"):
        enter(page, letters)
    page.keyboard.type(", and")
    site.held.clear()
    has_text(page, "I am very happy, and")
    page.keyboard.type(" so")
    has_text(page, "I am very happy, and so")


def test_a_late_reply_changes_no_newer_text(visit, site):
    page = visit("prose.fw")
    site.held |= {"bars It is a tru", "finish .*"}
    page.fill("#text", "It is a tru")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Finish it").click()
    page.fill("#text", "I am very h")
    expect(page.locator(".shaded bdi")).to_have_text(["i", "am", "very", "h"])  # a later request is answered first
    site.held.clear()
    expect(page.locator("article .label").first).to_have_text("happy")
    expect(page.locator(".finish")).to_have_attribute("aria-busy", "false")
    has_text(page, "I am very h")


def test_marks_sentences_and_the_middle_of_the_text(visit):
    page = visit("prose.fw")
    page.fill("#text", "I am very happy ")
    bar(page, ",").click()
    has_text(page, "I am very happy, ")
    enter(page, "an")
    has_text(page, "I am very happy, and ")
    page.keyboard.type(". ")
    has_text(page, "I am very happy, and. ")
    page.fill("#text", "I am very happy. ")
    bar(page, "It").click()
    has_text(page, "I am very happy. It ")
    page.fill("#text", "It is a truth univers")
    page.get_by_role("button", name="Finish it").click()
    has_text(page, "It is a truth universally known.")

    page.fill("#text", "with eliz now")
    for _ in " now":
        page.keyboard.press("ArrowLeft")
    page.keyboard.press("Enter")
    has_text(page, "with Elizabeth now")

    page.fill("#text", "")
    page.evaluate(PASTE, long := "We met Moriarty. " + "It was a fine day. " * 160 + "Then Moria")
    expect(page.locator("#long")).to_be_visible()
    page.keyboard.press("Enter")
    has_text(page, f"{long}rty ")


def place_cursor(page, marked):
    """Fill the box, and put the cursor at the `|`."""
    page.fill("#text", marked.replace("|", ""))
    page.evaluate("at => document.getElementById('text').setSelectionRange(at, at)", marked.index("|"))


def take(page, label):
    expect(page.locator(".stale")).to_have_count(0)
    bar(page, label).click()


def test_a_cursor_inside_the_text_or_a_word(visit):
    page = visit("prose.fw")
    for marked, begun, label, taken, more, expected in [
        ("I am| glad.", " ver", "very", "I am very glad.", "much", "I am very much glad."),
        ("I am| glad.", " ver", "very", "I am very glad.", " much", "I am very much glad."),
        ("I am |glad.", "ver", "very", "I am very glad.", "much", "I am very much glad."),
        ("I am |glad.", "", "very", "I am very glad.", ",", "I am very, glad."),
        ("I am very hap|y now", "", "happy", "I am very happy now", "", None),
        ("I am very hap|y, and", "", "happy", "I am very happy, and", "too", "I am very happy too, and"),
        ("I am very |appy.", "h", "happy", "I am very happy.", "", None),
        ("with eli|zbeth's cat", "", "Elizabeth", "with Elizabeth's cat", "", None),
    ]:
        place_cursor(page, marked)
        page.keyboard.type(begun)
        take(page, label)
        has_text(page, taken)
        page.keyboard.type(more)
        has_text(page, expected or taken)

    place_cursor(page, "I am ver| today")
    for label in ("very", "happy", ","):
        take(page, label)
    has_text(page, "I am very happy, today")

    for marked, expected in [
        ("It is a truth univ|ersaly", "It is a truth universally known."),
        ("It is a truth univ|ersally. So", "It is a truth universally known. So"),
        ("It is a truth |So it is.", "It is a truth universally known. So it is."),
    ]:
        place_cursor(page, marked)
        page.get_by_role("button", name="Finish it").click()
        has_text(page, expected)


def test_the_space_after_a_word_yields_to_what_belongs_to_the_word(visit):
    page = visit("prose.fw")
    for before, typed, space in [
        ("with ", "'s cat", ""),
        ("with ", "’ll", ""),
        ("with ", "-like", ""),
        ('She said, "with ', '" and', ""),
        ("She said, “with ", "”", ""),
        ("She said, 'with ", "' and", ""),
        ("with ", '"Come', " "),
        ("with ", "'so", " "),
        ("with ", "- and", " "),
    ]:
        page.fill("#text", f"{before}eliz")
        page.keyboard.press("Enter")
        has_text(page, f"{before}Elizabeth ")
        page.keyboard.type(typed)
        has_text(page, f"{before}Elizabeth{space}{typed}")


def test_on_a_phone_that_composes_every_word(visit, browser):
    if not is_chromium(browser):
        pytest.skip("only Chromium can be made to compose, and to have a touch screen")
    page = visit("prose.fw")
    session = page.context.new_cdp_session(page)

    def compose(text):
        session.send("Input.imeSetComposition", {"text": text, "selectionStart": len(text), "selectionEnd": len(text)})

    place_cursor(page, "I am | today")
    compose("ve")
    expect(page.locator("h4 q")).to_have_text("ve")
    bar(page, "very").tap()
    has_text(page, "I am very today")
    compose("hap")
    expect(page.locator("h4 q")).to_have_text("hap")
    session.send("Input.insertText", {"text": "happy"})
    has_text(page, "I am very happy today")

    expect(page.get_by_text("Return takes the choice marked")).to_be_visible()
    page.get_by_role("button", name="New line").tap()
    has_text(page, "I am very happy\n today")


def test_long_suggestions_and_long_texts_can_be_read(visit):
    page = visit("prose.fw")
    words = ["acknowledgement", "acknowledgements", "acknowledgedly" * 4]
    page.fill("#text", f"It is {' '.join(words)}. It is ackn")
    for word in words:
        label = bar(page, word).locator(".label")
        assert label.evaluate("label => label.scrollWidth <= label.clientWidth")
    assert bar(page, words[1]).locator(".label").bounding_box()["height"] < 30

    page.fill("#text", "It is a truth universally known " * 14)
    expect(page.locator(".shaded bdi")).to_have_count(84)
    assert page.locator(".shaded").evaluate("panel => panel.scrollHeight <= panel.clientHeight")

    page.fill("#text", "universally " * 200)
    page.get_by_role("button", name="Show 46 more").click()
    expect(page.locator(".shaded bdi")).to_have_text(["universally"] * 166)
    expect(page.locator(".shaded > :first-child")).to_have_text("…")


@may_warn(FALLBACK)
def test_a_restart_with_a_new_model_of_the_same_name_renews_the_numbers(visit, site, models):
    page = visit("prose.fw")
    page.fill("#text", "the cat ")
    expect(page.locator(".unknown", has_text="cat")).to_be_visible()
    with_the_same_description = page.locator(".about").inner_text()
    lines = [line.replace("truth", "cat") for line in ENGLISH]
    site.stop()
    site.start({"prose.fw": train_lines(*lines, tokenizer="words", lowercase=True)})
    expect(page.locator("article .label").first).to_have_text("universally")
    expect(page.locator("#cards .unknown")).to_have_count(0)
    expect(page.locator(".about")).to_have_text(with_the_same_description)


def test_what_correct_would_change_is_underlined_and_can_be_taken(visit):
    page = visit("chars.fw", "prose.fw")
    page.fill("#text", typed := "😀 It is a turth universaly known. I am very hapy, and I am very hap")
    expect(page.locator(".mistake")).to_have_text(["turth", "universaly", "hapy"])
    assert page.locator("#underlay").bounding_box() == page.locator("#text").bounding_box()
    page.get_by_role("button", name="Change turth to truth").click()
    has_text(page, typed := typed.replace("turth", "truth"))
    page.get_by_role("button", name="Change all 2").click()
    page.keyboard.press("Control+z")
    has_text(page, typed)
    page.keyboard.press("Control+End")
    page.get_by_role("button", name="Change all 2").click()
    page.keyboard.type("py")
    has_text(page, "😀 It is a truth universally known. I am very happy, and I am very happy")
    expect(page.locator("#corrections button:visible")).to_have_count(0)


def test_an_outage_is_shown_and_outlasted(visit, site, models):
    page = visit("prose.fw")
    page.fill("#text", "It is a ")
    expect(bar(page, "truth")).to_be_visible()
    site.stop()
    page.keyboard.type("fine d")
    expect(page.locator("#problem")).to_contain_text("does not answer")
    bar(page, "truth").click()
    page.evaluate("scrollTo(0, 9999)")
    assert is_on_screen(page.locator("#problem"))
    for view in ("Play", "Map"):
        page.get_by_role("link", name=view).click()

    site.start({name: models[name] for name in ("prose.fw", "lstm.fw")}, [HIDDEN])
    expect(page.locator("#chart text").first).to_be_visible()
    expect(page.locator("#problem")).to_be_hidden()
    page.get_by_role("link", name="Play").click()
    expect(page.locator(".blank")).to_have_count(6)
    page.get_by_role("link", name="Write").click()
    expect(page.locator("article h3")).to_have_text(["prose.fw", "lstm.fw"])
    bar(page, "day").click()
    has_text(page, "It is a fine day ")


def test_a_server_that_hangs_is_asked_again(visit, site):
    page = visit("prose.fw")
    page.evaluate("() => { const real = setTimeout; window.setTimeout = (task, ms) => real(task, ms / 20) }")
    site.held.add(".*")
    page.fill("#text", "I am very h")
    expect(page.locator("#problem")).to_contain_text("does not answer")
    site.held.clear()
    expect(page.locator("article .label").first).to_have_text("happy")
    expect(page.locator("#problem")).to_be_hidden()


@contextmanager
def input_method(page, browser, spelling, text):
    """Keep `spelling` in the box as an input method does, and then turn it into `text`."""
    if is_chromium(browser):
        session = page.context.new_cdp_session(page)
        end = len(spelling)
        session.send("Input.imeSetComposition", {"text": spelling, "selectionStart": end, "selectionEnd": end})
        yield
        session.send("Input.insertText", {"text": text})
    else:
        before = page.input_value("#text")
        page.dispatch_event("#text", "compositionstart")
        page.keyboard.type(spelling)
        yield
        page.fill("#text", before + text)
        page.dispatch_event("#text", "compositionend")


@pytest.mark.parametrize("route", ["bars", "word-scores", "correct"])
def test_a_request_that_waited_its_turn_leaves_out_pinyin(visit, site, browser, route):
    page = visit("chinese.fw")
    site.held.add(f"{route} 这")
    with page.expect_request(lambda request: request.url.endswith(route) and request.post_data_json["text"] == "这"):
        page.fill("#text", "这")
    page.fill("#text", "这是")
    with input_method(page, browser, "yige", "一个"):
        site.held.clear()
        page.wait_for_timeout(500)  # for the reply, and for the pause after which the page asks for corrections
    expect(bar(page, "软件包")).to_be_visible()
    expect(page.locator(".shaded")).to_contain_text("个")
    assert not [request for request in site.asked if "yi" in request]


def test_chinese_with_an_input_method(visit, site, browser):
    page = visit("chinese.fw", sentences=["这是一个软件包。"])
    page.fill("#text", "这是")
    expect(bar(page, "一个软件")).to_be_visible()
    with input_method(page, browser, "yige", "一个"):
        page.dispatch_event("#text", "keydown", {"key": "Enter", "isComposing": True})
    bar(page, "软件包").click()
    has_text(page, "这是一个软件包")
    assert not [request for request in site.asked if "yi" in request]

    page.get_by_role("link", name="Play").click()
    expect(page.locator(".blank")).to_have_count(8)
    for guess in ("这是", "是", "三"):
        page.fill("#guess", guess)
        page.keyboard.press("Enter")
    expect(page.locator("#sentence")).to_have_text("这是一")
    expect(page.locator("#scores .figure")).to_have_text(["2 of 3", "3 of 3"])


def test_the_game_keeps_score_on_screen(visit, here):
    wrapped = foreword.Corpus(here("novel.txt", f"Oh. Then the\ncat sees , {SCRIPT}\ntoday. Oh\nno.\n"))
    (sentence,) = game.read_sentences(wrapped)
    page = visit(NAME, "chars.fw", "lstm.fw", view="play", sentences=[sentence.removeprefix("Then ")])
    expect(page.locator(".blank")).to_have_count(6)
    expect(page.locator("#guess")).to_be_focused()
    for guess in ("The", "<img src=x>", "sees", "", "today"):
        enter(page, guess)
    expect(page.locator("#sentence")).to_have_text(f"{HIDDEN}.")
    expect(page.locator("#scores .figure").first).to_have_text("3 of 5")
    expect(page.locator("#turns tr", has_text="sees").locator(".right")).to_have_count(4)
    assert is_on_screen(page.locator("#scores"))
    assert is_on_screen(page.locator("#guess"))
    page.wait_for_timeout(500)
    enter(page, "")
    expect(page.locator(".blank")).to_have_count(6)


def test_a_round_ends_with_a_result_that_a_double_tap_leaves_on_screen(visit, site):
    page = visit("prose.fw", view="play", sentences=["Quoth me--but zebras—never yawn..."])
    expect(page.locator(".blank")).to_have_count(6)
    for guess in ("quoth", "me", "but", "zebras", "never", "yawn"):
        page.fill("#guess", guess)
        page.locator("#submit").dblclick()
    expect(page.locator("#result")).to_have_text("You win this round. Of 6: You 6, prose.fw 0.")
    expect(page.locator("#sentence")).to_have_text("Quoth me--but zebras—never yawn...")
    assert site.asked.count("round ") == 1


def test_the_map_and_its_neighbours_fit_a_phone(visit, lstm):
    page = visit("lstm.fw", "letters.fw", view="map")
    page.locator("#chart").get_by_text("cat", exact=True).click()
    expect(page.locator("#neighbours .label")).to_have_text([word for word, _ in lstm.vectors.near("cat")])
    expect(page.locator("#chart .picked")).to_have_text("cat")
    assert is_on_screen(page.locator("#chart"))
    assert is_on_screen(page.locator("#neighbours"))

    for width, height in [(844, 390), (667, 375), (1024, 600), PHONE.values()]:
        page.set_viewport_size({"width": width, "height": height})
        expect(page.locator("#chart .picked")).to_have_text("cat")
        assert page.evaluate("11 * document.getElementById('chart').getScreenCTM().a") >= 9  # the labels' pixels

    page.fill("#word", "Chsae")
    page.keyboard.press("Enter")
    expect(page.locator("#neighbours .label")).to_have_text(["chase"])
    page.locator("#neighbours .bar").click()
    expect(page.locator("#chart .picked")).to_have_text("chase")
    page.fill("#word", SCRIPT)
    page.keyboard.press("Enter")
    expect(page.locator("#found")).to_have_text(f"“{SCRIPT}” has no vector.")

    expect(page.locator("#space-mark")).to_be_hidden()
    page.select_option("#mapped", "letters.fw")
    expect(page.get_by_text("▁ stands for a space")).to_be_visible()


def test_without_vectors_and_in_the_dark(visit, browser):
    page = visit(NAME, view="map")
    expect(page.get_by_text("None of these models has word vectors")).to_be_visible()
    if is_chromium(browser):  # the system's Firefox cannot be told to change its theme
        light = page.evaluate(background := "getComputedStyle(document.body).backgroundColor")
        page.emulate_media(color_scheme="dark")
        assert page.evaluate(background) != light


def test_the_page_works_through_a_link_with_a_token(browser, site, models):
    site.start({"lstm.fw": models["lstm.fw"]}, token="first")
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{site.url}?token=first")
        expect(page.locator("article.answered")).to_have_count(1)
        assert page.url == site.url
        page.reload()
        expect(page.locator("article.answered")).to_have_count(1)
        site.stop()
        site.start({"lstm.fw": models["lstm.fw"]}, token="second")
        page.locator("#text").fill("the")
        expect(page.locator("#problem")).to_contain_text("needs its token")
