"""The API of `foreword serve`, and the process around it."""

import io
import json
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from ipaddress import ip_address
from pathlib import Path

import httpx2
import numpy as np
import pytest
from fastapi.testclient import TestClient
from support import FALLBACK, ONE_SENTENCE, allowing, grammar_lines, may_warn, start_stoppable, train_lines

import foreword
from foreword import store
from foreword.runtime.files.mapping import SMALL_BYTES
from foreword.web import game, schema
from foreword.web.app import application
from foreword.web.server import trusted_hosts

JSON = {"Content-Type": "application/json"}
KINDS = ["ngram", "arpa", "class", "lstm", "mixture", "words", "chars", "subwords"]


@contextmanager
def serving(*arguments):
    """The address of a server, which must end quietly on Ctrl-C."""
    with start_stoppable("serve", *arguments, "--port", 0, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[0] for line in server.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+/", line)))
        finally:
            server.send_signal(signal.SIGINT)
        assert [line for line in server.stderr if not line.startswith("compiling")] == []
        assert server.wait() == 0


def client_of(models):
    return TestClient(application(models, [], ["testserver"]))


@pytest.fixture(scope="module")
@allowing(FALLBACK, ONE_SENTENCE)
def models(texts, trigram, lstm, tmp_path_factory):
    import sentencepiece

    folder, pieces = tmp_path_factory.mktemp("models"), io.BytesIO()
    trigram.save(folder / "model.arpa")
    sentencepiece.SentencePieceTrainer.train(input=texts["valid"], model_writer=pieces, vocab_size=36, minloglevel=2)
    (folder / "pieces.model").write_bytes(pieces.getvalue())
    return {
        "ngram": trigram,
        "arpa": foreword.load(folder / "model.arpa"),
        "class": foreword.train(texts["train"], model="class", order=3),
        "lstm": lstm,
        "mixture": foreword.mix([trigram, lstm], weights=[1, 1]),
        "words": foreword.train(texts["train"], tokenizer="words"),
        "chars": foreword.train(texts["train"], tokenizer="chars", order=9),
        "subwords": foreword.train(texts["train"], tokenizer=folder / "pieces.model", order=9),
    }


@pytest.fixture(scope="module")
def client(models):
    with client_of(models) as client:
        yield client


@pytest.fixture(scope="module")
def live(trigram, tmp_path_factory):
    """A client of a real process, whose two models have files of one name."""
    paths = [tmp_path_factory.mktemp("served") / "model.fw" for _ in range(2)]
    for path in paths:
        trigram.save(path)
    (text := paths[0].with_name("held.txt")).write_text(
        "too short\n<s> the cat sees a dog </s>\nthe <unk> sees a dog\n"
    )
    with serving(*paths, "--text", text) as url, httpx2.Client(base_url=url, trust_env=False, timeout=60) as client:
        yield client


@pytest.mark.parametrize("name", KINDS)
def test_the_api_answers_as_python_does(client, models, name):
    def ask(route, **fields):
        return client.post(f"/api/{route}", json={"model": name, **fields}).raise_for_status().json()

    lm, text = models[name], "the cat sees a <script>zebra</script>"
    scored = ask("score", text=text)
    assert scored["log10_prob"] == pytest.approx(lm.score(text))
    assert scored["tokens"] == [
        {field: getattr(row, field) for field in ("token", "log10_prob", "surprisal_bits", "oov")}
        for row in lm.score_tokens(text)
    ]
    predicted = ask("predict", context="the", prefix="c", k=3)
    assert [(row["word"], row["probability"]) for row in predicted] == lm.predict("the", prefix="c", k=3)
    assert ask("complete", text="the cat s", k=3) == [row._asdict() for row in lm.complete("the cat s", k=3)]
    assert ask("generate", prompt="the", seed=3, top_k=4) == {"text": lm.generate("the", seed=3, top_k=4)}


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_guesses_whole_words(models, name):
    assert game.guess(models[name], "two dog s ") == "chase"


@may_warn(FALLBACK)
def test_a_round_comes_from_the_text_or_else_from_the_first_model(live, trigram):
    dealt = live.get("/api/round").json()
    assert (dealt["words"], dealt["author"]) == (["the", "cat", "sees", "a", "dog"], None)
    assert [guesses[2] for guesses in dealt["guesses"].values()] == ["sees", "sees"]
    assert client_of({"m": trigram}).get("/api/round").json()["author"] == "m"
    assert "--text" in client_of({"m": train_lines(*["a"] * 500)}).get("/api/round").json()["detail"]


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        (
            "It was a fine day, and\r\nMr. Darcy walked. Then he\r\ncame home to his\r\ntea.\r\n",
            ["It was a fine day, and Mr. Darcy walked.", "Then he came home to his tea."],
        ),
        ("the cat sees a dog\ntwo dog s chase a cat\n", ["the cat sees a dog", "two dog s chase a cat"]),
        ("这是一个软件包。我们使用软件包。\n", ["这是一个软件包。", "我们使用软件包。"]),
        (
            "It was a fine day, and\nhe walked. Then he\ncame home to tea.",
            ["It was a fine day, and he walked.", "Then he came home to tea."],
        ),
        ("so be it\n" * 9 + "the bills are dated oct. N and due soon\n", ["the bills are dated oct. N and due soon"]),
    ],
    ids=["wrapped", "lines", "unspaced", "no-last-line-end", "abbreviation"],
)
def test_the_game_deals_whole_sentences(here, text, sentences):
    assert game.read_sentences(foreword.Corpus(here("text.txt", text))) == sentences


def test_only_models_with_vectors_have_neighbours(client, lstm):
    assert [model["name"] for model in client.get("/api/models").json() if model["has_vectors"]] == ["lstm", "mixture"]
    near = client.post("/api/near", json={"model": "mixture", "word": "cat"}).json()
    assert [(row["word"], row["cosine"]) for row in near] == lstm.vectors.near("cat")
    assert "no word vectors" in client.post("/api/near", json={"word": "cat"}).json()["detail"]


@may_warn(ONE_SENTENCE)
def test_a_probability_of_zero_is_null():
    lm = train_lines("a b", order=2, smoothing="mle")
    scored = client_of({"m": lm}).post("/api/score", json={"text": "b a"}).json()
    assert scored["log10_prob"] is scored["tokens"][0]["surprisal_bits"] is None


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("score", "{}", "text: Field required"),
        ("score", '{"text": "%s"}' % ("a" * 2001), "at most 2000 characters"),
        ("score", r'{"text": "\ud800"}', "unicode"),
        ("score", r'{"text": "a", "\ud800": 1}', "unicode"),
        ("score", '{"text": "a", "path": "x"}', "path: Extra inputs"),
        ("score", '{"text": ', "send a JSON object"),
        ("score", "[]", "send a JSON object"),
        ("predict", '{"k": 0}', "k: Input should be greater than or equal to 1"),
        ("predict", '{"k": 1001}', "less than or equal to 1000"),
        ("predict", '{"k": true}', "integer"),
        ("complete", '{"k": 101}', "less than or equal to 100"),
        ("complete", '{"text": "%s"}' % ("a" * 100_001), "at most 100000 characters"),
        ("correct", '{"text": "a", "fix": ["grammar"]}', "spelling"),
        ("generate", '{"max_tokens": 501}', "less than or equal to 500"),
        ("generate", '{"temperature": NaN}', "finite"),
        ("near", '{"model": "lstm", "word": "Cat"}', "did you mean 'cat'"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_requests_are_told_why(client, route, body, cause):
    answer = client.post(f"/api/{route}", content=body, headers=JSON)
    assert answer.status_code == 422
    assert cause in answer.json()["detail"]


def test_correct_gives_what_the_command_does(client, trigram, cli, here):
    text = "😀 the cat chsae a dog and the brid sees the cat"
    trigram.save("m.fw")
    for options, flags in [({}, []), ({"keep": ["brid"]}, ["--keep", here("keep.txt", "brid\n")])]:
        answer = client.post("/api/correct", json={"text": text, **options}).json()
        assert answer == json.loads(cli("correct", "m.fw", here("typed.txt", f"{text}\n"), "--json", *flags).out)
        assert ("the bird sees" in answer["text"]) == (not options)
    assert "the bird sees" in client.post("/api/correct", json={"text": text, "also": ["arpa"]}).json()["text"]
    assert client.post("/api/correct", json={"text": text, "also": ["other.fw"]}).status_code == 404


def test_the_blocked_words_of_the_server_and_the_request_are_never_offered(trigram):
    first, second, third = (row.text for row in trigram.complete("the ", k=3))
    client = TestClient(application({"m": trigram}, [], ["*"], blocked={first}))
    assert client.post("/api/complete", json={"text": "the ", "blocked": [second]}).json()[0]["text"] == third
    assert client.post("/api/bars", json={"text": "the "}).json()[0]["label"] == second
    for _ in range(20):
        assert first not in client.post("/api/finish", json={"text": "the "}).json()["text"].split()


def test_no_path_in_a_request_is_opened(client, trigram, here):
    trigram.save("other.fw")
    for name in ("other.fw", str(Path("other.fw").resolve())):
        answer = client.post("/api/score", json={"model": name, "text": "a"})
        assert answer.status_code == 404
        assert "the models are ngram, arpa" in answer.json()["detail"]
    for path in ("/other.fw", "/..%2Fapp.py", "/%2E%2E/app.py", "/docs", "/redoc"):
        assert client.get(path).status_code == 404
    assert client.post("/api/score", json={"text": "other.fw"}).json()["tokens"][0]["token"] == "other.fw"


def test_the_schema_has_the_routes_and_their_limits(client):
    described = client.get("/openapi.json").json()
    routes = "models", "score", "predict", "complete", "correct", "generate", "near"
    assert set(described["paths"]) == {f"/api/{name}" for name in routes}
    assert described["components"]["schemas"]["PredictRequest"]["properties"]["k"]["maximum"] == schema.MAX_K


def test_the_body_limit_holds_with_or_without_a_length(live):
    fitting = b'{"text": "a"}'.ljust(schema.MAX_BODY_BYTES)
    for body, status in [(fitting, 200), (fitting + b" ", 413)]:
        assert live.post("/api/score", content=body, headers=JSON).status_code == status
        assert live.post("/api/score", content=iter([body[:99], body[99:]]), headers=JSON).status_code == status


def test_loopback_answers_only_to_its_own_names(live):
    page = live.get("/", headers={"Host": "localhost:8000"})
    assert page.status_code == 200
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert live.get("/api/models", headers={"Host": "rebound.invalid"}).status_code == 400
    assert trusted_hosts(ip_address("::1")) == ["localhost", "[::1]"]
    assert trusted_hosts(ip_address("0.0.0.0")) == ["*"]


def test_files_of_one_name_go_by_their_paths(live):
    assert len({Path(model["name"]).parent for model in live.get("/api/models").json()}) == 2


def test_concurrent_clients_get_their_own_answers(live, trigram):
    lines = grammar_lines(100, seed=4)
    with ThreadPoolExecutor(50) as pool:
        scores = pool.map(lambda line: live.post("/api/score", json={"text": line}).json()["log10_prob"], lines)
    assert list(scores) == pytest.approx(trigram.score_many(lines))


def test_mistakes_at_the_start_get_one_line(cli, here, trigram, monkeypatch):
    trigram.save("m.fw")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use; pass another --port" in cli("serve", "m.fw", "--port", taken.getsockname()[1], fails=True).err
    assert "must be an IP address" in cli("serve", "m.fw", "--host", "my laptop", fails=True).err
    assert "missing.fw" in cli("serve", "missing.fw", "--port", 0, fails=True).err
    assert "no sentence of 5 to 20" in cli("serve", "m.fw", "--port", 0, "--text", here("t", "a b\n"), fails=True).err


@pytest.mark.parametrize("missing", ["fastapi", "uvicorn", "httptools"])
def test_a_missing_library_names_the_extra(cli, monkeypatch, missing):
    monkeypatch.setitem(sys.modules, missing, None)
    assert 'pip install ".[web]"' in cli("serve", "m.fw", fails=True).err


def test_a_server_outlasts_what_is_done_to_a_large_models_file(here, trigram):
    store.write("live.fw", trigram.backend.pack() | store.Bundle({}, {"padding": np.zeros(SMALL_BYTES, np.uint8)}))
    with serving("live.fw") as url, httpx2.Client(base_url=url, trust_env=False) as client:
        for content in (bytes(SMALL_BYTES), b""):
            here("live.fw", content)
            answer = client.post("api/score", json={"text": "the cat"}).json()
            assert answer["log10_prob"] == pytest.approx(trigram.score("the cat"))
