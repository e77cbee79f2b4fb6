"""What a run folder's JSON must look like, so that a damaged file is named as one."""

import functools
from collections.abc import Callable
from typing import Any, NotRequired, TypedDict

import pydantic


@pydantic.with_config(extra="forbid")
class StoredTokenizer(TypedDict):
    kind: str
    lowercase: bool


@pydantic.with_config(extra="allow")
class Header(TypedDict):
    settings: dict[str, Any]


@pydantic.with_config(extra="allow")
class Description(Header):
    tokenizer: StoredTokenizer
    data: dict[str, Any]
    chosen: list[str]
    inherited: list[str]
    parent: dict[str, Any] | None


@pydantic.with_config(extra="allow")
class Record(TypedDict):
    """Of results.json or of a checkpoint, in any format."""

    stages: NotRequired[dict[str, dict[str, Any]]]


@pydantic.with_config(extra="allow")
class Evaluation(TypedDict):
    scores: dict[str, Any]
    samples: list[dict[str, Any]]


_adapter: Callable[[object], pydantic.TypeAdapter] = functools.cache(pydantic.TypeAdapter)


def checked[Value](kind: type[Value], stored: object) -> Value:
    """Raises a ValueError if it is not of that kind."""
    return _adapter(kind).validate_python(stored)
