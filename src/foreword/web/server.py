"""Load the models, listen, and serve until stopped."""

import logging
import os
import secrets
import signal
import socket
import sys
from collections.abc import Mapping, Sequence, Set
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

import uvicorn

from foreword.api.language_model import LanguageModel
from foreword.api.load import load
from foreword.errors import ForewordError
from foreword.runtime import threads
from foreword.text.corpus import Corpus
from foreword.text.word_lists import read_word_list
from foreword.web import game
from foreword.web.app import application
from foreword.web.connection import Connection
from foreword.web.settings import ServeSettings

_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]
_SHUTDOWN_SECONDS = 3
_TOKEN_BYTES = 24


def serve(paths: Sequence[str], settings: ServeSettings, device: str | None, precision: str | None) -> None:
    address = settings.address
    with _listen(address, settings.port) as listener, threads.limit(settings.threads):
        sentences = game.read_sentences(Corpus.of_files([settings.text], settings)) if settings.text else []
        blocked = frozenset(read_word_list(settings.blocked) if settings.blocked else ())
        models = {
            name: _warmed_up(load(path, device=device, precision=precision))
            for name, path in _paths_by_name(paths).items()
        }
        random_token = None if settings.token or address.is_loopback else secrets.token_urlsafe(_TOKEN_BYTES)
        server = server_for(models, sentences, trusted_hosts(address), settings.token or random_token, blocked)
        for stop in (signal.SIGINT, signal.SIGTERM):  # an exception would break into the start of the event loop
            signal.signal(stop, server.handle_exit)
        link = _link(address, listener.getsockname()[1], random_token)
        # Not through the logger, which takes the query out of a URL.
        print(f"serving {', '.join(models)} at {link} (Ctrl-C stops it)", file=sys.stderr, flush=True)
        _log_access_hints(address, settings.token)
        server.run([listener])


def _link(address: IPv4Address | IPv6Address, port: int, token: str | None) -> str:
    if address.is_unspecified:  # browsers do not open 0.0.0.0
        address = ip_address("127.0.0.1" if address.version == 4 else "::1")
    return f"http://{_url_host(address)}:{port}/" + (f"?token={token}" if token else "")


def _log_access_hints(address: IPv4Address | IPv6Address, given_token: str | None) -> None:
    note = logging.getLogger("foreword").info
    if given_token:
        note("to open the page, add ?token= and your token to the link")
    if address.is_unspecified:
        note("on another machine, put this one's name or address into the link; nothing is encrypted")


def server_for(
    models: Mapping[str, LanguageModel],
    sentences: Sequence[str],
    hosts: Sequence[str],
    token: str | None = None,
    blocked: Set[str] = frozenset(),
) -> uvicorn.Server:
    app = application(models, sentences, hosts, token, blocked)
    run = ("Foreword-Run", secrets.token_hex(4))  # by which the page sees a restart, and so models that may be new
    config = uvicorn.Config(
        app,
        http=Connection,
        ws="none",
        headers=[*_HEADERS, run],
        log_level="error",
        access_log=False,  # even at this level, each line would be put together
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    server = uvicorn.Server(config)
    logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)  # a stop cuts requests short
    return server


def trusted_hosts(address: IPv4Address | IPv6Address) -> list[str]:
    """On loopback, any other Host header is a sign of DNS rebinding."""
    return ["localhost", _url_host(address)] if address.is_loopback else ["*"]


def _listen(address: IPv4Address | IPv6Address, port: int) -> socket.socket:
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    try:
        listener = socket.create_server((str(address), port), family=family)
    except OSError as error:
        raise ForewordError(
            f"cannot listen on {_url_host(address)}:{port}: {os.strerror(error.errno or 0)}; "
            "pass another --port (0 takes a free one) or --host"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets of its own
    return listener


def _url_host(address: IPv4Address | IPv6Address) -> str:
    return str(address) if address.version == 4 else f"[{address}]"


def _paths_by_name(paths: Sequence[str]) -> dict[str, str]:
    """A model goes by its file's name, or by its path as typed where two files share a name."""
    names = [Path(path).name for path in set(paths)]
    named = ((path if names.count(Path(path).name) > 1 else Path(path).name, path) for path in paths)
    return {os.fsencode(name).decode(errors="replace"): path for name, path in named}


def _warmed_up(model: LanguageModel) -> LanguageModel:
    """Load the model's kernels now, so that no request waits for them."""
    model.score_tokens("a")
    model.predict("a", prefix="a")
    model.predict("a")
    model.generate(max_tokens=1)
    model.complete("A. b, c'")
    model.complete("a qzxj")
    return model
