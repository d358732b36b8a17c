"""Two tests that fail if a model gets worse. Run them with `pytest test_model.py`."""

from collections.abc import Callable
from pathlib import Path

import pairproof

RELEASED = "hf://HuggingFaceTB/SmolLM2-135M-Instruct"
CANDIDATE = "hf://HuggingFaceTB/SmolLM2-135M"


def test_the_candidate_predicts_text_as_well(tmp_path: Path) -> None:
    # `data=` takes your own records. Without it, there are built-in ones.
    # The candidate has no chat template, which would block a pass. Only plain text matters here.
    pairproof.compare(
        RELEASED, CANDIDATE, limit=40, allow="template", out=tmp_path / "result"
    ).assert_pass()


def test_the_new_program_answers_as_well(tmp_path: Path) -> None:
    sums = [(f"{a}+{b}", str(a + b)) for a in range(20) for b in range(20)]

    def results(answer: Callable[[str], str]) -> list[dict[str, str]]:
        return [{"id": it, "prompt": it, "expected": to, "output": answer(it)} for it, to in sums]

    old = results(lambda question: str(sum(map(int, question.split("+")))))
    new = results(lambda question: f"{sum(map(float, question.split('+'))):g}")
    pairproof.compare(old, new, out=tmp_path / "result").assert_pass()
