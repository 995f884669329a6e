"""Frozen, validated settings, and one-line errors for the YAML files that hold them."""

import difflib
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from drivetone.errors import DrivetoneError

MAX_FILE_BYTES = 1_000_000


class Settings(BaseModel):
    """Base of everything that is read from a file: immutable, finite, and with no unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


S = TypeVar("S", bound=Settings)


class _Loader(yaml.SafeLoader):
    """Left alone, PyYAML drops the first of two equal keys, and reads -030 as −24 and 1:30 as 90."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' appears twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        try:
            return int(node.value)
        except ValueError:
            return node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int)


def read_yaml(path: Path) -> Any:
    """Return the file's content; an empty file is an empty mapping."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise DrivetoneError(f"{path} is over {MAX_FILE_BYTES} bytes; give the path of a YAML settings file")
        loaded = yaml.load(content, _Loader)
    except OSError as error:
        raise DrivetoneError(f"cannot read {path}: {error.strerror}; check the path") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise DrivetoneError(f"{path}, line {line}: {error.problem}; mend the YAML there") from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise DrivetoneError(f"{path} is not YAML text; save it as UTF-8") from error
    return {} if loaded is None else loaded


def validate(kind: type[S], values: Any, source: object) -> S:
    """Build `kind` from plain values, or raise an error that names `source`, the key and the rule."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A misspelt key also makes the right one look missing, so report it first.
        first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            problem = f"unknown key '{key}'; did you mean '{_nearest_key(kind, first['loc'])}'?"
        elif first["type"] == "missing":
            problem = f"'{key}' is missing; add it"
        elif first["type"] == "model_type":
            problem = f"{key or 'the file'} is {first['input']!r:.60}; it should hold 'key: value' lines"
        elif first["type"] == "value_error":
            problem = f"{key}: {first['ctx']['error']}" if key else str(first["ctx"]["error"])
        else:
            problem = f"{key} is {first['input']!r:.60}; {first['msg'].replace('Input', 'it', 1)}"
        raise DrivetoneError(f"{source}: {problem}") from error


def _keys(annotation: Any) -> list[str]:
    """Every dotted key below a settings type."""
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, Settings):
        fields = annotation.model_fields
        return [*fields, *(f"{name}.{key}" for name, field in fields.items() for key in _keys(field.annotation))]
    return [key for argument in get_args(annotation) for key in _keys(argument)]


def _nearest_key(kind: type[Settings], location: tuple[int | str, ...]) -> str:
    """Compare last parts before whole paths, so that a key in the wrong section is found too."""
    typed = ".".join(part for part in location if isinstance(part, str)).lower()

    def likeness(key: str) -> float:
        last = difflib.SequenceMatcher(None, typed.rpartition(".")[2], key.rpartition(".")[2]).ratio()
        return 2 * last + difflib.SequenceMatcher(None, typed, key).ratio()

    return max(_keys(kind), key=likeness)
