"""The base of a study file's tables, and pydantic's complaints in the words that crosslevel uses."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown


class Section(BaseModel):
    """A table of a study file. One with a ``name`` may be written as that name alone."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return {"name": data} if "name" in cls.model_fields else data
        for key in data:
            if key not in cls.model_fields:
                raise unknown("key", str(key), cls.model_fields)
        return data


def flatten(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Undo TOML's nesting of dotted keys, so that ``lesion.stn = 0.5`` needs no quotes."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in flatten(value).items()}
        else:
            flat[key] = value
    return flat


def pick(kind: str, name: str | None, valid: Iterable[str], first: bool = False) -> str:
    """Return `name` if it is valid or, if it is not given, the only (or the `first`) valid one."""
    choices = list(dict.fromkeys(valid))
    if not choices:
        raise InputError(f"There is no {kind} here.")
    if name and name not in choices:
        raise unknown(kind, name, choices)
    if not name and len(choices) > 1 and not first:
        raise InputError(f"Say which {kind}: {', '.join(choices)}.")
    return name or choices[0]


@contextmanager
def place(where: str) -> Iterator[None]:
    """Put `where` in front of the message of any bad input inside the block."""
    try:
        yield
    except ValidationError as error:
        complaints = [_complaint(entry) for entry in error.errors()]
        raise InputError("\n".join(f"{where}: {text}" for text in complaints[:5])) from None
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _complaint(entry: Mapping[str, Any]) -> str:
    path = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in entry["loc"])
    context, given = entry.get("ctx", {}), entry["input"]
    if entry["type"] == "value_error":
        text = str(context["error"])
    elif entry["type"] == "missing":
        text = "This key is required."
    elif entry["type"] == "literal_error":
        text = str(unknown("value", str(given), re.findall(r"'(.*?)'", context["expected"])))
    elif entry["type"] in ("greater_than_equal", "less_than_equal"):
        text = f"{given!r} is out of range. The nearest valid value is {next(iter(context.values())):g}."
    else:
        text = f"{entry['msg']}, not {given!r:.60}."
    return f"{path[1:]}: {text}" if path else text
