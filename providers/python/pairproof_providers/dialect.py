"""The ways in which models mark their reasoning, by the same rules as the Rust providers."""

from collections.abc import Callable
from dataclasses import dataclass

from .protocol import Json

OPEN, CLOSE = "<think>", "</think>"


@dataclass(frozen=True)
class Dialect:
    """One way. Each is rewritten to a `<think>` block."""

    #: The tokens that a vocabulary has for it. They are kept when text is decoded.
    markers: tuple[str, ...]
    #: What comes before reasoning, and what comes between that and the answer.
    start: str
    end: str
    #: What begins a reply that has no reasoning.
    direct: str = ""

    def opens(self, prompt: str) -> bool:
        """Whether a rendered prompt leaves the model reasoning."""
        return prompt.rstrip().endswith((OPEN, self.start.rstrip()))

    def lead_in(self, prompt: str, answer: str) -> str:
        """What must come between a chat's prompt and an answer, unless one of them has it."""
        has_it = prompt.endswith(self.markers) or answer.startswith(self.markers[0])
        return "" if has_it else self.direct

    def tagged(self, text: str, opened: bool) -> str:
        """Generated text, with its reasoning in a block that the prompt may have opened."""
        if self is HARMONY:
            return from_channels(text, opened)
        text = text.replace(self.start.rstrip(), OPEN)
        return text.replace(self.markers[0], OPEN).replace(self.markers[1], CLOSE)

    def written_out(self, answer: Json, opened: bool, is_chat: bool) -> str:
        """All that a model generated for this answer, laid out as its chat template would."""
        text: str = answer["text"]
        if "thinking" not in answer:
            return self.direct + text if is_chat else text
        end = "" if answer.get("is_thinking") else self.end + text.lstrip()
        return f"{'' if opened else self.start}{answer['thinking'].strip()}{end}"


THINK = Dialect((OPEN, CLOSE), f"{OPEN}\n", f"\n{CLOSE}\n\n")
MISTRAL = Dialect(("[THINK]", "[/THINK]"), "[THINK]", "[/THINK]")
GEMMA = Dialect(("<|channel>", "<channel|>"), "<|channel>thought\n", "\n<channel|>")
HARMONY = Dialect(
    ("<|channel|>", "<|message|>", "<|end|>"),
    "<|channel|>analysis<|message|>",
    "<|end|><|start|>assistant<|channel|>final<|message|>",
    "<|channel|>final<|message|>",
)


def dialect_of(has_token: Callable[[str], bool]) -> Dialect:
    """The first whose markers a vocabulary has."""
    spoken = (it for it in (THINK, MISTRAL, GEMMA, HARMONY) if all(map(has_token, it.markers)))
    return next(spoken, THINK)


def from_channels(text: str, opened: bool) -> str:
    """gpt-oss's final channel is the answer, and all before it is reasoning."""
    if not opened and "<|channel|>" not in text:
        return text.replace("<|message|>", "").replace("<|end|>", "")
    thoughts: list[str] = []
    ending = ""
    for number, message in enumerate(text.split("<|end|>")):
        header, has_body, body = message.partition("<|message|>")
        if has_body and "<|channel|>final" in header:
            if not thoughts and not opened:
                return body
            ending = CLOSE + body
            break
        if has_body or (opened and number == 0):
            thoughts.append(body if has_body else message)
    return ("" if opened else OPEN) + "\n\n".join(thoughts) + ending
