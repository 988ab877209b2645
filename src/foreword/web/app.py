"""The FastAPI application: the API and the page, behind the middleware."""

from collections.abc import Mapping, Sequence, Set
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from foreword import __version__
from foreword.api.language_model import LanguageModel
from foreword.errors import ForewordError
from foreword.web.auth import TokenMiddleware
from foreword.web.clients import ClientDisconnected
from foreword.web.routes import api
from foreword.web.schema import MAX_BODY_BYTES

_PAGE = Path(__file__).parent / "page"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def application(
    models: Mapping[str, LanguageModel],
    sentences: Sequence[str],
    hosts: Sequence[str],
    token: str | None = None,
    blocked: Set[str] = frozenset(),
) -> FastAPI:
    """`sentences` are for the game, and `hosts` are the names by which a request may address the server."""
    app = FastAPI(
        title="Foreword",
        version=__version__,
        description=f"A body of more than {MAX_BODY_BYTES:,} bytes is refused with status 413.",
        docs_url=None,  # these two pages load their scripts from another site
        redoc_url=None,
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    if token:
        app.add_middleware(TokenMiddleware, token=token)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts)
    app.include_router(api(models, sentences, blocked))
    files = {
        path.name: (path.read_bytes(), media) for end, media in _MEDIA_TYPES.items() for path in _PAGE.glob(f"*{end}")
    }

    @app.get("/", include_in_schema=False)
    @app.get("/{name}", include_in_schema=False)
    async def page(name: str = "index.html") -> Response:
        if name not in files:
            raise HTTPException(404)
        content, media_type = files[name]
        return Response(content, media_type=media_type)

    @app.exception_handler(ForewordError)
    async def bad_input(_: Request, error: ForewordError) -> Response:
        return _unprocessable(str(error))

    @app.exception_handler(ClientDisconnected)
    async def disconnected(_: Request, error: ClientDisconnected) -> Response:
        return Response(status_code=408)

    @app.exception_handler(RequestValidationError)
    async def invalid_request(_: Request, error: RequestValidationError) -> Response:
        """FastAPI's own response echoes the input, and so fails on a NaN or a lone surrogate."""
        first = error.errors()[0]
        match first["loc"]:
            case [_, str(field)]:
                return _unprocessable(f"{field:.60}: {first['msg']}")
            case _:
                return _unprocessable(f"{first['msg']}; send a JSON object, with Content-Type: application/json")

    return app


def _unprocessable(message: str) -> Response:
    return JSONResponse({"detail": message}, 422)
