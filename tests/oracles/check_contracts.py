"""Checks the reference's files against the schemas, and that the schemas refuse an extra key."""

import json
import sys
from pathlib import Path

import jsonschema
import yaml

PATTERNS = {
    "pack-signature": "*/*/evidence/manifest.signature.json",
    "captured/comparison": "captured/*/evidence/reports/*",
    "captured/manifest": "captured/*/evidence/manifest.json",
    "captured/normalized-request": "captured/*/evidence/request.json",
    "captured/policy": "captured/*/policy.json",
    "captured/receipt": "captured/*/receipt.json",
    "captured/request": "captured/*/request.yaml",
    "captured/run": "captured/*/evidence/records/*",
    "captured/trust-profile": "captured/*/trust.json",
    "native/artifact-identity": "native/*/evidence/providers/*/model-artifact.*",
    "native/input-identity": "native/*/evidence/inputs/*",
    "native/manifest": "native/*/evidence/manifest.json",
    "native/normalized-request": "native/*/evidence/request.json",
    "native/observation": "native/*/evidence/observations/*",
    "native/paired-records": "native/*/evidence/records/*",
    "native/policy": "native/*/policy.json",
    "native/provider-receipt": "native/*/evidence/providers/*/runtime-provider.*",
    "native/receipt": "native/*/receipt.json",
    "native/report": "native/*/evidence/reports/*",
    "native/request": "native/*/request.yaml",
    "native/runtime-manifest": "native/*/evidence/providers/*/runtime.manifest.json",
    "native/schedule": "native/*/evidence/schedule/*",
    "native/scoring-observation": "native/*/evidence/providers/*/runtime-scoring.*",
    "native/side-config": "native/*/evidence/providers/*/run.yaml",
    "native/side-report": "native/*/evidence/runs/*/*",
    "native/trust-profile": "native/*/trust-profile.json",
}


def main() -> None:
    contracts, vectors = Path(sys.argv[1]), Path(sys.argv[2])
    for name, pattern in PATTERNS.items():
        schema = json.loads((contracts / f"{name}.schema.json").read_text())
        jsonschema.Draft202012Validator.check_schema(schema)
        validator = jsonschema.Draft202012Validator(schema)
        paths = list(vectors.glob(pattern))
        assert paths, name
        for path in paths:
            document = (yaml.safe_load if path.suffix == ".yaml" else json.loads)(path.read_text())
            validator.validate(document)
            assert not validator.is_valid({**document, "extra": 1}), path


if __name__ == "__main__":
    main()
