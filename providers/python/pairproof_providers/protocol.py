"""The provider's end of the protocol."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TextIO, TypeVar, cast

ABI = 1

Value = TypeVar("Value")
Json = dict[str, Any]
Report = Callable[[list[Json]], None]


class Failure(Exception):
    """Why a call failed, written for the user. Any other exception ends the process."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint


class Provider(Protocol):
    """A model runtime, which keeps its model loaded between jobs."""

    def describe(self) -> Json: ...
    def identify(self, artifact: Json) -> Json: ...
    def check(self, job: Json) -> Json: ...
    def score(self, job: Json, report: Report) -> None: ...


class Kept:
    """The last model that was loaded, or a fact about it, with what it was loaded from."""

    def __init__(self) -> None:
        self.source: str | None = None
        self.value: Any = None

    def for_model(self, job: Json, load: Callable[[], Value]) -> Value:
        """The value is loaded unless the last job had the same files, device and precision."""
        how = setting(job, "device", "cpu"), setting(job, "precision", None)
        return self.for_source([job["artifact"], *how], load)

    def for_source(self, source: Any, load: Callable[[], Value]) -> Value:
        """The value is loaded unless the last call had the same source."""
        if (name := digest(source)) != self.source:
            # Any other model is freed first, since two may not fit in memory.
            self.source = self.value = None
            self.value = load()
            self.source = name
        return cast(Value, self.value)


@contextmanager
def within(place: str) -> Iterator[None]:
    """Names the file or record that a failure concerns. Libraries raise all kinds on bad input."""
    try:
        yield
    except Failure as failure:
        raise Failure(f"{place}: {failure}", failure.hint) from failure
    except Exception as error:
        raise Failure(f"{place}: {' '.join(str(error).split())[:600] or repr(error)}") from error


def about(record: Json) -> Any:
    """Names this record in whatever fails."""
    return within(f"record `{record['id']}`")


def setting(job: Json, name: str, default: Any) -> Any:
    """One of a job's settings."""
    return job.get("settings", {}).get(name, default)


def digest(value: Any) -> str:
    """The SHA-256 of a value's canonical JSON."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=str)
    return hashlib.sha256(text.encode()).hexdigest()


def serve(provider: Provider, requests: Iterable[bytes], replies: TextIO) -> None:
    """Answers requests until they end."""

    def send(reply: str, value: Any = None) -> None:
        message = {"reply": reply} if value is None else {"reply": reply, "with": value}
        print(json.dumps(message, allow_nan=False), file=replies, flush=True)

    for line in requests:
        try:
            with within("the request"):
                request = json.loads(line)
                abi, call, argument = request["abi"], request["call"], request.get("with")
            if abi != ABI:
                raise Failure(f"this provider speaks ABI {ABI}, not {abi}")
            if call == "describe":
                send("description", {"abi": ABI, **provider.describe()})
            elif call == "capabilities":
                send("capabilities", {"keeps_model": True})
            elif call == "identify":
                send("identity", provider.identify(argument))
            elif call == "check":
                send("plan", provider.check(argument))
            elif call == "score":
                provider.score(argument, lambda outcomes: send("outcomes", outcomes))
                send("done")
            else:
                raise Failure(f"there is no call `{call}`")
        except Failure as failure:
            send("failure", {"message": str(failure), "hint": failure.hint})
