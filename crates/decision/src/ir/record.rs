//! Reading a stored decision, and checking that nothing in it was altered.

use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::text::listed;
use pairproof_canon::{BareDigest, Context, Digest, Result, bail, ensure, error, files};

use super::layers::{self, FILE_LIMIT};
use super::{Builder, Ir, validate, version};
use crate::signature::{Purpose, Signed};

/// The only keys that a signed envelope may have, since the signature covers no others.
const SIGNED_KEYS: [&str; 4] = ["hash", "ir", "serialized", "signature"];

/// How a decision was stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// `{ir, serialized, hash}`.
    Envelope,
    /// The output of the reference implementation's `to_ir()`, which has its own kind of hash.
    Export,
    /// An IR alone, with no hash to check.
    Bare,
}

/// A stored decision whose IR is valid, and agrees with whatever hash came with it.
#[derive(Clone, Debug)]
pub struct Record {
    form: Form,
    ir: Ir,
    /// The IR with any fields of a later minor version.
    whole: Value,
    hash: BareDigest,
    signer: Option<Result<Digest>>,
    warnings: Vec<String>,
}

impl Record {
    /// Reads an envelope, an export or a bare IR.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        files::check_size(bytes.len() as u64, FILE_LIMIT)?;
        let document: Value = json::from_authored(bytes)?;
        version::check(&document)?;
        let has = |keys: &[&str]| keys.iter().any(|key| document.get(key).is_some());
        match document {
            Value::Object(fields) if has(&SIGNED_KEYS) => Self::of_envelope(fields),
            Value::Object(fields) if has(&["meta", "fingerprint", "commitment_inputs"]) => {
                Self::of_export(fields)
            }
            _ => Self::new(Form::Bare, document, None),
        }
    }

    /// How the decision was stored.
    pub fn form(&self) -> Form {
        self.form
    }

    /// The IR as it was stored, which for an envelope is normalized.
    pub fn ir(&self) -> &Ir {
        &self.ir
    }

    /// The envelope's or the export's hash, or the one that a bare IR would get.
    pub fn hash(&self) -> String {
        self.hash.0.hex()
    }

    /// Reasons for doubt that the format does not treat as errors.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The fingerprint of the key that signed the decision, if any. Fails if the signature is invalid,
    /// or is not by the `demanded` key.
    pub fn signer(&self, demanded: Option<Digest>) -> Result<Option<Digest>> {
        let signer = self.signer.clone().transpose().within("`signature`")?;
        match (demanded, signer) {
            (Some(demanded), None) => {
                bail!("it has no signature, and one by {demanded} is demanded")
            }
            (Some(demanded), Some(signer)) => demanded.demand("the signer", signer)?,
            (None, _) => {}
        }
        Ok(signer)
    }

    pub(crate) fn unknown_fields(&self) -> Result<Vec<String>> {
        Ok(version::unknown_fields(&self.whole, &json::convert(&self.ir)?))
    }

    pub(crate) fn whole(&self) -> &Value {
        &self.whole
    }

    fn new(form: Form, whole: Value, hash: Option<BareDigest>) -> Result<Self> {
        let ir = layers::read(&whole)?;
        let sealed = Builder::new(ir.clone()).seal()?;
        let (warnings, hash) = (validate::doubts(&ir), hash.unwrap_or(sealed.digest()));
        Ok(Self { form, ir, whole, hash, signer: None, warnings })
    }

    fn of_envelope(mut fields: Map) -> Result<Self> {
        let extra: Vec<String> =
            fields.keys().filter(|key| !SIGNED_KEYS.contains(key)).map(str::to_owned).collect();
        let mut take =
            |key| fields.remove(key).ok_or_else(|| error!("the envelope has no `{key}`"));
        let (ir, serialized) = (take("ir")?, take("serialized")?);
        let hash: BareDigest = json::convert(&take("hash")?).within("`hash`")?;
        let is_text = serialized.as_str().is_some();
        // The reference implementation stores `serialized` as parsed JSON, not as text.
        let (text, whole) = match serialized {
            Value::String(text) => {
                (text.clone(), json::from_slice(text.as_bytes()).within("`serialized`")?)
            }
            parsed => (json::to_ascii(&parsed)?, parsed),
        };
        if let Some(difference) = json::first_difference(&whole, &ir.rounded()) {
            bail!("`ir` is not what `serialized` holds: {difference}");
        }
        BareDigest::of(&text).demand("`hash` is not that of `serialized`", hash)?;
        ensure!(
            json::to_rounded_ascii(&whole)? == text,
            "`serialized` is not written in the format's one way"
        );

        let is_exact = is_text && ir == whole;
        let mut record = Self::new(Form::Envelope, whole, Some(hash))?;
        record.check_normalized()?;
        record.signer = fields.remove("signature").map(|signature| {
            ensure!(extra.is_empty(), "it does not cover {}", listed(extra));
            ensure!(is_exact, "it does not cover this spelling of `ir` and `serialized`");
            json::convert::<Signed>(&signature)?.signer(Purpose::Decision, &record.hash())
        });
        Ok(record)
    }

    fn check_normalized(&mut self) -> Result<()> {
        let mut unknown = Vec::new();
        let known = version::known_part(&self.whole, &json::convert(&self.ir)?, "", &mut unknown);
        let mut normal = Builder::new(self.ir.clone()).normalize().ir().clone();
        normal
            .state
            .iter_mut()
            .zip(&self.ir.state)
            .for_each(|(ours, theirs)| ours.version.clone_from(&theirs.version));
        json::demand_same(&normal, &known).within("the IR is not normalized")?;
        if !unknown.is_empty() {
            self.warnings.push(format!(
                "Fields of a later minor version are hashed, but not read: {}.",
                listed(unknown)
            ));
        }
        Ok(())
    }

    fn of_export(mut body: Map) -> Result<Self> {
        let digest = |body: &Map| json::to_ascii(body).map(BareDigest::of);
        let commitments = body.remove("commitment_inputs");
        let hash = digest(&body)?;
        let stated = match body.get_mut("meta") {
            Some(Value::Object(meta)) => meta.remove("canonical_hash"),
            _ => None,
        };
        let stated = stated.ok_or_else(|| error!("the export has no `meta.canonical_hash`"))?;
        digest(&body)?.demand(
            "`meta.canonical_hash`",
            json::convert(&stated).within("`meta.canonical_hash`")?,
        )?;
        let mut record = Self::new(Form::Export, Value::Object(body), Some(hash))?;
        record.warnings.extend(
            commitments.map(|_| "No hash in an export covers its `commitment_inputs`.".to_owned()),
        );
        Ok(record)
    }
}
