//! The Dead Simple Signing Envelope, with one Ed25519 signature.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use pairproof_canon::{Context, Digest, PrivateKey, PublicKey, Result, Signature, error, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rejection::{Classify, Rejection};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
pairproof_canon::constant!(PayloadType = "application/vnd.in-toto+json");

/// A payload that one of the recipient's keys has signed.
#[derive(Debug)]
pub struct SignedPayload {
    bytes: Vec<u8>,
    signer: Digest,
}

impl SignedPayload {
    /// Checks an envelope against `keys`. The envelope's own JSON layout is unsigned, so any is accepted.
    pub fn open(envelope: &[u8], keys: &[PublicKey]) -> Result<Self, Rejection> {
        let Envelope { payload, signatures: [signature], .. } =
            json::from_authored(envelope).within("it is no attestation").or_malformed()?;
        let bytes = decode(&payload).within("`payload`").or_malformed()?;
        let signer = signature.keyid;
        let check = || {
            let key = keys.iter().find(|key| key.fingerprint() == signer);
            let key =
                key.ok_or_else(|| error!("its signer is {signer}, whose key you did not name"))?;
            key.verify(&signed_form(&bytes), &Signature::from_base64(&signature.sig)?)
        };
        check().or_tampered()?;
        Ok(Self { bytes, signer })
    }

    /// The payload.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The fingerprint of the key that signed the payload.
    pub fn signer(&self) -> Digest {
        self.signer
    }
}

pub(super) fn seal(payload: &[u8], key: &PrivateKey) -> Result<Vec<u8>> {
    let signature = EnvelopeSignature {
        keyid: key.public().fingerprint(),
        sig: key.sign(&signed_form(payload)).to_base64(),
    };
    json::to_line(&Envelope {
        payload: encode(payload),
        payload_type: PayloadType::Tag,
        signatures: [signature],
    })
}

pub(crate) fn encode(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}

pub(crate) fn decode(text: &str) -> Result<Vec<u8>> {
    STANDARD.decode(text).map_err(|cause| error!("not base64: {cause}"))
}

/// DSSE's pre-authentication encoding.
fn signed_form(payload: &[u8]) -> Vec<u8> {
    let header = format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len());
    [header.as_bytes(), payload].concat()
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Envelope {
    payload: String,
    payload_type: PayloadType,
    signatures: [EnvelopeSignature; 1],
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EnvelopeSignature {
    keyid: Digest,
    sig: String,
}
