"""Frozen, validated settings, and one-line errors for the YAML files that hold them."""

import difflib
import re
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from drivetone.errors import DrivetoneError
from drivetone.small_file import read_small_file

MAX_FILE_BYTES = 1_000_000
_MOST_REPEATED_CHARACTERS = 20_000  # by all of a file's aliases together
_TRUTH_WORDS = "YAML reads yes, no, on and off as true or false"
_LOOKALIKES = {
    "\N{NO-BREAK SPACE}": "a no-break space",
    "\N{MINUS SIGN}": "a typeset minus sign",
    "\N{EN DASH}": "a dash for a hyphen",
}


class Settings(BaseModel):
    """Base of everything that is read from a file: immutable, finite, and with no unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _takes_no_truth_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        """Left alone, pydantic reads true as 1."""
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
        if any(isinstance(item, bool) for item in items) and _is_numeric(
            cls.model_fields[str(info.field_name)].annotation
        ):
            raise ValueError(f"it should be a number, and {_TRUTH_WORDS}")
        return value


def _is_numeric(annotation: Any) -> bool:
    return annotation in (int, float) or any(map(_is_numeric, get_args(annotation)))


S = TypeVar("S", bound=Settings)


class _Loader(yaml.SafeLoader):
    """Left alone, PyYAML drops the first of two equal keys, and reads -030 as −24 and 1:30 as 90.

    A name such as 007 or 2027-01-08 stays as it is written, and pydantic makes a number of it where one is wanted.

    It also lets a few lines of nested aliases stand for more values than memory holds.
    """

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._sizes: dict[yaml.Node | None, int] = {}  # in characters, with aliases written out
        self._written = self._repeated = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        event = self.peek_event()
        before = self._written + self._repeated
        node = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            self._repeated += self._sizes.get(node, MAX_FILE_BYTES)  # a node with no size yet holds itself
            if self._repeated > _MOST_REPEATED_CHARACTERS:
                problem = f"aliases repeat over {_MOST_REPEATED_CHARACTERS} characters"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]
        else:
            self._written += 1 + len(getattr(event, "value", ""))
            self._sizes[node] = self._written + self._repeated - before
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' appears twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        return int(node.value) if re.fullmatch(r"[-+]?(0|[1-9]\d*)", node.value) else node.value

    def construct_yaml_float(self, node: yaml.ScalarNode) -> Any:
        return node.value if ":" in node.value else super().construct_yaml_float(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_yaml_float)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_yaml(path: Path) -> Any:
    """Return the file's content; an empty file is an empty mapping."""
    try:
        content = read_small_file(path, MAX_FILE_BYTES, "; give the path of a YAML settings file")
        loaded = yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        pasted = ", and replace the file's no-break spaces with plain ones" if "\xa0".encode() in content else ""
        raise DrivetoneError(f"{path}, line {line}: {error.problem}; mend the YAML there{pasted}") from error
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
        elif first["input"] is None:
            problem = f"'{key}' has no value; give it one"
        elif first["type"] == "model_type":
            problem = f"{key or 'the file'} is {first['input']!r:.60}; it should hold 'key: value' lines"
        elif first["type"] == "tuple_type":
            problem = f"{key} is {first['input']!r:.60}; it should be a list in square brackets"
        elif first["type"] == "string_type" and isinstance(first["input"], bool):
            problem = f"{key} should be text, and {_TRUTH_WORDS}; put it in quotes"
        elif first["type"] == "value_error":
            problem = f"{key}: {first['ctx']['error']}" if key else str(first["ctx"]["error"])
        else:
            problem = f"{key} is {first['input']!r:.60}; {first['msg'].replace('Input', 'it', 1)}"
        written = key + (first["input"] if isinstance(first["input"], str) else "")
        if pasted := next((name for character, name in _LOOKALIKES.items() if character in written), None):
            problem += f" (it has {pasted}, as pasted text may; type it again)"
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
