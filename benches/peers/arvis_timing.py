"""Times the reference as the benchmark's Rust program times Pairproof, with the same arguments."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from arvis import CognitiveOS
from arvis.ir.normalization.cognitive_ir_normalizer import CognitiveIRNormalizer
from arvis.ir.serialization.cognitive_ir_hasher import CognitiveIRHasher
from arvis.ir.validation.cognitive_ir_validator import CognitiveIRValidator
from check_envelopes import as_objects

VERDICTS = {
    "ALLOWED": "allow",
    "REQUIRES_CONFIRMATION": "require_confirmation",
    "BLOCKED": "abstain",
}


def sealing(file: str) -> Callable[[], str]:
    ir = as_objects(json.loads(Path(file).read_text()))

    def seal() -> str:
        normalized = CognitiveIRNormalizer.normalize(ir)
        CognitiveIRValidator.validate(normalized)
        # The hasher serializes by itself, so the serializer is not called as well.
        return str(CognitiveIRHasher.hash(normalized))

    return seal


def deciding(risk: str) -> Callable[[], str]:
    engine = CognitiveOS()
    return lambda: VERDICTS[str(engine.run("agent", {"risk": float(risk)}).status)]


def replaying(risk: str) -> Callable[[], str]:
    engine = CognitiveOS()
    decided = engine.run("agent", {"risk": float(risk)})
    ir, pin = decided.to_ir(), decided.global_commitment
    return lambda: VERDICTS[str(engine.replay_verified(ir, expected_global_commitment=pin).status)]


def main() -> None:
    call = {"seal": sealing, "decide": deciding, "replay": replaying}[sys.argv[1]](sys.argv[2])
    result, started, calls = call(), time.perf_counter(), 0
    while time.perf_counter() - started < 1:
        call()
        calls += 1
    print(json.dumps({"seconds": (time.perf_counter() - started) / calls, "result": result}))


if __name__ == "__main__":
    main()
