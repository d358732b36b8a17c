"""Writes and checks attestations with the reference, and with securesystemslib.

Each argument is a call as JSON: a function's name, and then its arguments.
"""

import json
import sys
from datetime import datetime
from pathlib import Path

from cryptography.hazmat.primitives.serialization import load_pem_public_key
from invarlock import engine
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey


def write(receipt: str, evidence: str, key: str, signer: str, time: str, out: str) -> bool:
    try:
        engine.write_acceptance_attestation(
            Path(receipt),
            Path(evidence),
            Path(out),
            signing_key_path=Path(key),
            signer_identity=signer,
            policy_identity="team/policy",
            issued_at=datetime.fromisoformat(time),
            evaluation_completed_at=datetime.fromisoformat("2026-01-01T02:00:00+02:00"),
        )
    except engine.AcceptanceAttestationError:
        return False
    return True


def check(envelope: str, key: str, policy: str, subject: str, time: str) -> bool:
    decision = engine.verify_acceptance_attestation(
        Path(envelope),
        trusted_public_keys={key_id(envelope): Path(key)},
        recipient_policy=Path(policy),
        expected_subject_digest=subject,
        now=datetime.fromisoformat(time),
    )
    return decision.accepted


def signature_holds(envelope: str, key: str) -> bool:
    public = SSlibKey.from_crypto(load_pem_public_key(Path(key).read_bytes()), key_id(envelope))
    try:
        Envelope.from_dict(json.loads(Path(envelope).read_text())).verify([public], 1)
    except VerificationError:
        return False
    return True


def key_id(envelope: str) -> str:
    return str(json.loads(Path(envelope).read_text())["signatures"][0]["keyid"])


if __name__ == "__main__":
    calls = map(json.loads, sys.argv[1:])
    print(json.dumps([globals()[name](*arguments) for name, *arguments in calls]))
