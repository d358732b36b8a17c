"""The gate in front of an agent's tools."""

from __future__ import annotations

import asyncio
import functools
import inspect
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, cast, overload

from ._flags import flags
from ._options import PathLike
from ._program import Error, run
from ._stream import Stream
from ._values import plain

GateVerdict = Literal["allow", "require_confirmation", "abstain"]
Tool = TypeVar("Tool", bound=Callable[..., Any])


@dataclass(frozen=True)
class Decision:
    """The decision on one action. It is true only if that is allowed."""

    action: str
    verdict: GateVerdict
    reasons: list[str]
    #: Why a rule failed, or why a confirmation was refused.
    warnings: list[str]
    #: The envelope as one line, for a file that `decision confirm` or `decision replay` reads.
    line: str = field(repr=False)

    @property
    def allowed(self) -> bool:
        return self.verdict == "allow"

    @property
    def envelope(self) -> dict[str, Any]:
        return cast(dict[str, Any], json.loads(self.line))

    def __bool__(self) -> bool:
        return self.allowed


class Refused(Exception):
    """The gate did not allow a call, so the tool has not run."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        is_pending = self.decision.verdict == "require_confirmation"
        outcome = "needs an approver" if is_pending else "was refused"
        return f"`{self.decision.action}` {outcome} ({', '.join(self.decision.reasons)})"


class Gate:
    """Decides on actions by rules, through one process that threads may share.

    Every decision goes into `log`, and to `on_decision`, before its action runs. `confirm` is
    asked when one needs an approver, and returns what `decision confirm` wrote, or None.
    """

    def __init__(
        self,
        rules: PathLike | None = None,
        *,
        actor: str = "agent",
        memory: PathLike | None = None,
        signing_key: PathLike | None = None,
        log: PathLike | None = None,
        on_decision: Callable[[Decision], object] | None = None,
        confirm: Callable[[Decision], Mapping[str, Any] | None] | None = None,
    ) -> None:
        if any(map(inspect.iscoroutinefunction, [on_decision, confirm])):
            raise Error("`on_decision` and `confirm` are not awaited", "pass plain functions")
        options = {"rules": rules, "memory": memory, "signing_key": signing_key, "log": log}
        arguments = ["decision", "make", "--stream", *flags(options)]
        # Without any input, this only reads the rules, the key and the store.
        run(arguments)
        self._stream = Stream(arguments)
        self._actor = actor
        self._on_decision = on_decision
        self._confirm = confirm

    def decide(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        tags: Sequence[str] = (),
        **context: Any,
    ) -> Decision:
        """`context` has the input's other keys, such as `facts`. Never let a model choose those."""
        action = {"name": name, "arguments": arguments or {}, "tags": tags}
        request = {"actor": self._actor, **context, "action": action}
        decision = self._ask(name, request)
        if decision.verdict == "require_confirmation" and self._confirm:
            confirmation = self._confirm(decision)
            if confirmation is not None:
                return self._ask(name, request | {"confirmation": confirmation})
        return decision

    @overload
    def tool(self, function: Tool, /) -> Tool: ...

    @overload
    def tool(
        self, /, *, name: str | None = None, tags: Sequence[str] = (), ignore: Collection[str] = ()
    ) -> Callable[[Tool], Tool]: ...

    def tool(
        self,
        function: Tool | None = None,
        /,
        *,
        name: str | None = None,
        tags: Sequence[str] = (),
        ignore: Collection[str] = (),
    ) -> Tool | Callable[[Tool], Tool]:
        """A decorator: the function runs only if its call is allowed, and else raises `Refused`.

        Rules see every argument by name, defaults too, but for `self` and those in `ignore`.
        """

        def decorate(function: Tool) -> Tool:
            signature = inspect.signature(function)

            def check(args: Any, kwargs: Any) -> None:
                arguments = _by_name(signature.bind(*args, **kwargs), {"self", *ignore})
                decision = self.decide(name or function.__name__, arguments, tags=tags)
                if not decision.allowed:
                    raise Refused(decision)

            def guarded(*args: Any, **kwargs: Any) -> Any:
                check(args, kwargs)
                return function(*args, **kwargs)

            async def guarded_async(*args: Any, **kwargs: Any) -> Any:
                # `confirm` may wait for a person.
                await asyncio.to_thread(check, args, kwargs)
                return await function(*args, **kwargs)

            wrapper = guarded_async if inspect.iscoroutinefunction(function) else guarded
            return cast(Tool, functools.wraps(function)(wrapper))

        return decorate(function) if function else decorate

    def close(self) -> None:
        self._stream.close()

    def __enter__(self) -> Gate:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _ask(self, name: str, request: Mapping[str, Any]) -> Decision:
        try:
            question = json.dumps(request, default=plain, allow_nan=False)
        except (TypeError, ValueError, RecursionError) as cause:
            hint = "if no rule needs that argument, name it in `ignore`"
            raise Error(f"the arguments of `{name}`: {cause}", hint) from None
        line, remarks = self._stream.ask(question)
        outcome = json.loads(line)["ir"]["gate"]
        warnings = [remark.rstrip().removeprefix("warning: ") for remark in remarks]
        decision = Decision(name, outcome["verdict"], outcome["reason_codes"], warnings, line)
        if self._on_decision:
            self._on_decision(decision)
        return decision


def _by_name(call: inspect.BoundArguments, ignored: Collection[str]) -> dict[str, Any]:
    call.apply_defaults()
    named: dict[str, Any] = {}
    further: dict[str, Any] = {}
    for name, value in call.arguments.items():
        if call.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            further = value
        elif name not in ignored:
            named[name] = value
    if twice := named.keys() & further.keys():
        raise Error(f"two arguments are called `{min(twice)}`, and rules could see only one")
    return named | {name: value for name, value in further.items() if name not in ignored}
