"""The JSON API. A request picks a model by its name, and nothing here opens a file."""

from collections.abc import Callable, Mapping, Sequence, Set
from functools import cache, lru_cache, partial
from typing import Any

from fastapi import APIRouter, HTTPException, Response

from foreword.api.corrector import Corrector
from foreword.api.language_model import LanguageModel
from foreword.uses.correct.job import as_json_row
from foreword.web import clients, game, responses, schema, writing
from foreword.web.batching import Batcher
from foreword.web.wordmap import Neighbourhood, WordMap, neighbourhood, word_map

_Handler = Callable[[LanguageModel, Any], Sequence[bytes | None]]
_CORRECTORS_KEPT = 8


def api(served: Mapping[str, LanguageModel], sentences: Sequence[str], blocked: Set[str]) -> APIRouter:
    errors = {404: "There is no such model.", 422: "A field is wrong, or past its limit."}
    router = APIRouter(
        prefix="/api",
        responses={status: {"model": schema.Refusal, "description": cause} for status, cause in errors.items()},
    )
    cached_map = cache(word_map)

    def model_for(request: schema.Request) -> LanguageModel:
        clients.raise_if_disconnected()  # the request may have waited long for a thread
        return model_named(next(iter(served)) if request.model is None else request.model)

    def model_named(name: str) -> LanguageModel:
        if name not in served:
            raise HTTPException(404, f"there is no model {name!r:.60}; the models are {', '.join(served)}")
        return served[name]

    @router.get("/models")
    async def models() -> list[schema.Served]:
        """The models of this server."""
        return [
            schema.Served(
                name=name,
                kind=model.backend.kind,
                tokenizer=model.backend.lexicon.rules.tokenizer.name,
                vocabulary_size=len(model.vocabulary),
                has_vectors=hasattr(model, "vectors"),
            )
            for name, model in served.items()
        ]

    @cache
    def batcher(handler: _Handler, model: LanguageModel) -> Batcher[Any, bytes]:
        return Batcher(partial(handler, model))

    async def batched(handler: _Handler, model: LanguageModel, request: object) -> Response:
        return Response(await batcher(handler, model).answer(request), media_type="application/json")

    @router.post("/score", response_model=schema.Scored)
    async def score(request: schema.ScoreRequest) -> Response:
        """The log10 probability of a sentence, and the terms that add up to it."""
        return await batched(responses.scores, model_for(request), request)

    @router.post("/predict", response_model=list[schema.Prediction])
    async def predict(request: schema.PredictRequest) -> Response:
        """The likeliest next words that start with `prefix`, best first."""
        return await batched(responses.predictions, model_for(request), request)

    @router.post("/complete")
    def complete(request: schema.CompleteRequest) -> list[schema.Suggestion]:
        """The likeliest words or marks to go on with, best first, given all that has been typed so far."""
        suggestions = model_for(request).complete(request.text, request.k, {*blocked, *request.blocked})
        return [schema.Suggestion(**found._asdict()) for found in suggestions]

    @lru_cache(_CORRECTORS_KEPT)
    def corrector(model: LanguageModel, fix: tuple[str, ...], also: tuple[str, ...], keep: frozenset[str]) -> Corrector:
        return Corrector(model, fix=fix, also=list(map(model_named, also)), keep=keep)

    @router.post("/correct")
    def correct(request: schema.CorrectRequest) -> schema.Corrected:
        """The corrected text, and each change with its place and a confidence."""
        options = tuple(request.fix), tuple(dict.fromkeys(request.also)), frozenset(request.keep)
        found = corrector(model_for(request), *options).correct(request.text)
        return schema.Corrected(**as_json_row(request.text, found))

    @router.post("/generate", response_model=schema.Generated)
    async def generate(request: schema.GenerateRequest) -> Response:
        """The prompt, continued at random to the end of a sentence."""
        model = model_for(request)
        return await batched(responses.continuations, model, responses.Generation(model, request))

    @router.post("/near")
    def near(request: schema.NearRequest) -> list[schema.Neighbour]:
        """The words whose vectors are closest to that of `word`, best first."""
        ranked = model_for(request).vectors.near(request.word, k=request.k)
        return [schema.Neighbour(word=word, cosine=cosine) for word, cosine in ranked]

    # The rest is for the page alone.

    @router.post("/bars", include_in_schema=False)
    def bars(request: schema.CursorRequest) -> list[writing.Bar]:
        cursor = writing.Cursor(request.text, request.after, request.typed_here)
        return writing.bars(model_for(request), cursor, request.k, blocked)

    @router.post("/finish", include_in_schema=False)
    def finish(request: schema.CursorRequest) -> writing.Edit:
        cursor = writing.Cursor(request.text, request.after, request.typed_here)
        return writing.finish_sentence(model_for(request), cursor, blocked)

    @router.post("/word-scores", include_in_schema=False)
    def word_scores(request: schema.ScoreRequest) -> list[schema.TokenScore]:
        return list(map(schema.TokenScore.model_validate, writing.word_scores(model_for(request), request.text)))

    @router.post("/map", include_in_schema=False)
    def map_of_words(request: schema.MapRequest) -> WordMap:
        return cached_map(model_for(request).vectors, request.narrow)

    @router.post("/neighbours", include_in_schema=False)
    def neighbours(request: schema.NearRequest) -> Neighbourhood:
        return neighbourhood(model_for(request).vectors, request.word, request.k)

    @router.get("/round", include_in_schema=False)
    def new_round() -> game.Round:
        return game.new_round(served, sentences)

    return router
