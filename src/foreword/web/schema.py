"""The API's requests and responses, with their limits. The OpenAPI schema is generated from these classes."""

import math
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

MAX_BODY_BYTES = 1 << 20
MAX_CHARACTERS = 2000
MAX_TYPED_CHARACTERS = 100_000  # for `complete`, which learns from the earlier text
MAX_LISTED_WORDS = 10_000
MAX_K = 1000
MAX_SUGGESTIONS = 100
MAX_TOKENS = 500

Text = Annotated[str, Field(max_length=MAX_CHARACTERS)]
Words = Annotated[list[Annotated[str, Field(max_length=200)]], Field(max_length=MAX_LISTED_WORDS)]
TopK = Annotated[int, Field(ge=1, le=MAX_K)]
Score = Annotated[
    float | None,
    AfterValidator(lambda score: score if score is not None and math.isfinite(score) else None),
    Field(description="null where the probability is 0, since JSON has no infinity."),
]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    model: Text | None = Field(None, description="A name from /api/models; by default, the first.")


class ScoreRequest(Request):
    text: Text


class PredictRequest(Request):
    context: Text = ""
    prefix: Text = ""
    k: TopK = 5


class CompleteRequest(Request):
    text: str = Field("", max_length=MAX_TYPED_CHARACTERS)
    k: int = Field(5, ge=1, le=MAX_SUGGESTIONS)
    blocked: Words = Field([], description="Words or phrases that are never offered, besides those of --blocked.")


class CursorRequest(CompleteRequest):
    after: Text = ""
    typed_here: int = 0


class CorrectRequest(Request):
    text: Text
    fix: Words = Field(["spelling"], description="One or more of spelling, case, punctuation and accents.")
    also: Words = Field([], description="Names from /api/models, of slower models that judge the close calls.")
    keep: Words = Field([], description="Words that are never changed.")


class MapRequest(Request):
    narrow: bool = False


class GenerateRequest(Request):
    prompt: Text = ""
    max_tokens: int = Field(100, ge=0, le=MAX_TOKENS)
    temperature: float = Field(1.0, ge=0)
    top_k: int | None = Field(None, ge=1)
    top_p: float = Field(1.0, gt=0, le=1)
    seed: int | None = Field(None, ge=0)


class NearRequest(Request):
    word: Text
    k: TopK = 10


class Served(BaseModel):
    name: str
    kind: str
    tokenizer: str
    vocabulary_size: int
    has_vectors: bool


class TokenScore(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    token: str
    log10_prob: Score
    surprisal_bits: Score
    oov: bool


class Scored(BaseModel):
    log10_prob: Score
    tokens: list[TokenScore]


class Prediction(BaseModel):
    word: str
    probability: float


class Suggestion(BaseModel):
    text: str
    replaces: int = Field(description="The code points to remove from the end of the typed text, before adding `text`.")
    probability: float
    space_after: bool


class Change(BaseModel):
    start: int = Field(description="This and `end` count code points of the text that was sent.")
    end: int
    typed: str
    text: str
    confidence: float


class Corrected(BaseModel):
    text: str
    changes: list[Change]


class Generated(BaseModel):
    text: str


class Neighbour(BaseModel):
    word: str
    cosine: float


class Refusal(BaseModel):
    detail: str
