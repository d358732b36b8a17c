"""Keyword arguments as flags."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ._program import Error
from ._values import plain

#: In these, the command line reads a backslash as an escape. Python has read them already.
ESCAPED = {"prompt", "rubric", "stop", "system", "target"}
#: In these, a path stands for its file's text.
FROM_FILES = {"prompt", "rubric", "system"}
#: Their values are JSON, so that "1" and 1 stay apart.
TYPED = {"request_option", "sampling", "template_option"}


def flags(options: Mapping[str, Any]) -> list[str]:
    """The program alone knows which flags there are, and what each may hold."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words += [f"{flag}={text}" for text in _texts(name, value)]
    return words


def operand(path: "str | os.PathLike[str]") -> str:
    """A path or a URL, such that it cannot be taken for a flag."""
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") else text


def _texts(name: str, value: Any) -> Iterator[str]:
    kind = re.sub("^(baseline|subject|judge)_", "", name)
    if isinstance(value, Mapping):
        for key, own in value.items():
            yield f"{key}={_json(name, own) if kind in TYPED else own}"
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(name, item)
    elif isinstance(value, os.PathLike) and kind in FROM_FILES:
        yield f"@{os.path.abspath(value)}"
    else:
        text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
        text = f"@{text}" if kind in FROM_FILES and text.startswith("@") else text
        yield text.replace("\\", "\\\\") if kind in ESCAPED else text


def _json(name: str, value: Any) -> str:
    try:
        return json.dumps(value, default=plain, allow_nan=False)
    except (TypeError, ValueError) as cause:
        raise Error(f"`{name}`: {cause}") from None
