"""Read a TOML file into msgspec structs, reporting every mistake at once."""

import tomllib
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

import msgspec

from chillwatch.core.errors import InputError, suggestion

MAX_TOML_BYTES = 4_000_000

T = TypeVar("T", bound=msgspec.Struct)


def read_limited(path: Path, limit: int) -> bytes:
    """Return a file's bytes, refusing it as soon as it passes `limit`."""
    with path.open("rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise InputError(f"{path}: larger than the limit of {limit:,} bytes")
    return content


def read_text(path: Path, limit: int) -> str:
    try:
        return read_limited(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text (byte {error.start}); save as UTF-8") from None


def load_toml(path: Path, shape: type[T]) -> T:
    """A struct's `__post_init__` adds its own checks by raising ValueError, a mistake a line."""
    try:
        document = tomllib.loads(read_text(path, MAX_TOML_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    mistakes: list[tuple[str, str]] = []
    result: T = _build(document, shape, "", mistakes)
    if mistakes:
        raise InputError(
            "\n".join(": ".join(filter(None, (str(path), *mistake))) for mistake in mistakes)
        )
    return result


def _build(value: Any, shape: Any, place: str, mistakes: list[tuple[str, str]]) -> Any:
    options = get_args(shape) if isinstance(shape, UnionType) else (shape,)
    tables = [o for o in options if isinstance(o, type) and issubclass(o, msgspec.Struct)]
    for option in options:
        if isinstance(value, dict) and get_origin(option) is dict:
            inner = get_args(option)[1]
            return {k: _build(v, inner, f"{place}.{k}", mistakes) for k, v in value.items()}
        if isinstance(value, list) and get_origin(option) is list:
            inner = get_args(option)[0]
            return [_build(v, inner, f"{place}[{n}]", mistakes) for n, v in enumerate(value, 1)]
    if tables and isinstance(value, dict):
        closest = max(tables, key=lambda table: len(_fields(table).keys() & value.keys()))
        return _build_struct(value, closest, place, mistakes)
    if len(tables) > 1:
        mistakes.append((place, "expected a table of keys, in { }"))
        return None
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        choices = [choice for choice in get_args(shape) if isinstance(choice, str)]
        hint = suggestion(str(value), choices) if choices else ""
        mistakes.append((place, f"{error}{hint}"))
        return None


@cache
def _fields(shape: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(shape)}


def _build_struct(
    table: dict[str, Any], shape: type[T], place: str, mistakes: list[tuple[str, str]]
) -> T | None:
    fields = _fields(shape)
    before = len(mistakes)
    values = {
        field.name: _build(table[key], field.type, f"{place}.{key}".lstrip("."), mistakes)
        for key, field in fields.items()
        if key in table
    }
    for key, field in fields.items():
        if field.required and key not in table:
            mistakes.append((place, f"missing key {key!r}"))
    buildable = len(mistakes) == before
    for key in table:
        if key not in fields:
            mistakes.append((place, f"unknown key {key!r}{suggestion(key, fields)}"))
    if buildable:
        try:
            return shape(**values)
        except (ValueError, InputError) as error:
            mistakes.extend((place, line) for line in str(error).splitlines())
    return None
