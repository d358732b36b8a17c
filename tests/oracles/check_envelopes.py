"""Has the reference validate, normalize and hash each envelope's IR, and checks the schemas.

Usage: check_envelopes CONTRACTS ENVELOPES, where ENVELOPES has one envelope a line. Prints how many
were accepted, and fails at the first that is not.
"""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Any

import jsonschema
from arvis.ir.cognitive_ir import CognitiveIR
from arvis.ir.context import CognitiveContextIR
from arvis.ir.decision import (
    CognitiveActionIR,
    CognitiveConflictIR,
    CognitiveDecisionIR,
    CognitiveGapIR,
)
from arvis.ir.gate import CognitiveGateIR, CognitiveGateTraceStepIR
from arvis.ir.input import CognitiveInputIR
from arvis.ir.normalization.cognitive_ir_normalizer import CognitiveIRNormalizer
from arvis.ir.serialization.cognitive_ir_hasher import CognitiveIRHasher
from arvis.ir.serialization.cognitive_ir_serializer import CognitiveIRSerializer
from arvis.ir.validation.cognitive_ir_validator import CognitiveIRValidator


def record(kind: Any, fields: dict[str, Any], **lists: Any) -> Any:
    """One of the reference's objects, which must have exactly these fields."""
    assert set(fields) == {field.name for field in dataclasses.fields(kind)}, kind
    nested = {name: [record(item, it) for it in fields[name]] for name, item in lists.items()}
    given = (fields | nested).items()
    return kind(**{name: tuple(it) if isinstance(it, list) else it for name, it in given})


def as_objects(ir: dict[str, Any]) -> Any:
    parts = {
        "input": record(CognitiveInputIR, ir["input"]),
        "context": record(CognitiveContextIR, ir["context"]),
        "gate": record(CognitiveGateIR, ir["gate"], decision_trace=CognitiveGateTraceStepIR),
        "decision": record(
            CognitiveDecisionIR,
            ir["decision"],
            proposed_actions=CognitiveActionIR,
            gaps=CognitiveGapIR,
            conflicts=CognitiveConflictIR,
        ),
    }
    return record(CognitiveIR, ir | parts)


def main() -> None:
    contracts = Path(sys.argv[1]) / "decision"
    schemas = {
        name: json.loads((contracts / f"{name}.schema.json").read_text())
        for name in ["envelope", "rules", "confirmation"]
    }
    envelopes = [json.loads(line) for line in Path(sys.argv[2]).read_text().splitlines()]
    for envelope in envelopes:
        normalized = CognitiveIRNormalizer.normalize(as_objects(envelope["ir"]))
        CognitiveIRValidator.validate(normalized)
        assert CognitiveIRSerializer.serialize(normalized) == envelope["serialized"]
        assert CognitiveIRHasher.hash(normalized) == envelope["hash"]

        journal = envelope["ir"]["input"]["metadata"]
        jsonschema.validate(envelope, schemas["envelope"])
        jsonschema.validate(journal["rules"], schemas["rules"])
        if journal["confirmation"]:
            jsonschema.validate(journal["confirmation"]["offered"], schemas["confirmation"])
    print(len(envelopes))


if __name__ == "__main__":
    main()
