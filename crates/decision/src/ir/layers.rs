//! Build, normalize, validate, serialize, hash, wrap: six types, each made only from the one before.

use pairproof_canon::json::{self, LastWins, Value};
use pairproof_canon::{BareDigest, PrivateKey, Result, ensure, files};

use super::components::state_version;
use super::{Ir, validate, version};
use crate::signature::{Purpose, Signed};

/// The deepest nesting in an IR.
const MAX_DEPTH: usize = 128;

/// An IR as it was put together, with its defaults filled in.
#[derive(Clone, Debug)]
pub struct Builder(Ir);

/// An IR whose collections are in order, and whose derived fields are erased.
#[derive(Clone, Debug)]
pub struct Normalized(Ir);

/// A normalized IR that satisfies every rule of the format.
#[derive(Clone, Debug)]
pub struct Validated(Ir);

/// A valid IR with its canonical serialization.
#[derive(Clone, Debug)]
pub struct Serialized {
    ir: Ir,
    text: String,
}

/// A serialized IR with its hash.
#[derive(Clone, Debug)]
pub struct Hashed {
    serialized: Serialized,
    hash: BareDigest,
}

/// The portable form, `{ir, serialized, hash}`, and perhaps a signature beside them.
#[derive(Clone, Debug)]
pub struct Envelope {
    hashed: Hashed,
    signature: Option<Signed>,
}

impl Builder {
    /// Starts from an IR.
    pub fn new(ir: Ir) -> Self {
        Self(ir)
    }

    /// Reads an IR as JSON. Also returns the fields that were dropped because this version does not
    /// know them.
    pub fn parse(bytes: &[u8]) -> Result<(Self, Vec<String>)> {
        let LastWins(value) = json::from_authored(bytes)?;
        ensure!(
            value.get("ir").is_none() || value.get("gate").is_some(), "this holds an IR under `ir`, and is not one itself";
            hint: "`pairproof decision check` takes an envelope"
        );
        let ir = read(&value)?;
        let dropped = version::unknown_fields(&value, &json::convert(&ir)?);
        Ok((Self(ir), dropped))
    }

    /// Sorts as the format prescribes: stably, and keeping duplicates.
    pub fn normalize(self) -> Normalized {
        let Self(mut ir) = self;
        let (gate, decision) = (&mut ir.gate, &mut ir.decision);
        for codes in
            [&mut gate.reason_codes, &mut decision.reason_codes, &mut decision.reasoning_intents]
        {
            codes.sort();
        }
        decision.proposed_actions.sort_by(|a, b| a.action_id.cmp(&b.action_id));
        decision.gaps.sort_by(|a, b| (&a.gap_type, &a.severity).cmp(&(&b.gap_type, &b.severity)));
        decision
            .conflicts
            .sort_by(|a, b| (&a.conflict_type, &a.severity).cmp(&(&b.conflict_type, &b.severity)));
        decision.uncertainty_frames.sort_by(|a, b| a.axis.cmp(&b.axis));
        (gate.risk_level, gate.total_severity, gate.max_severity, gate.instability_score) =
            (None, None, None, None);
        gate.triggered_rules.clear();
        ir.state.iter_mut().for_each(|state| state.version = state_version());
        Normalized(ir)
    }

    /// Normalizes, validates, serializes and hashes the IR, and wraps it in an envelope.
    pub fn seal(self) -> Result<Envelope> {
        Ok(self.normalize().validate()?.serialize()?.hash().envelope())
    }
}

/// Reads the fields that this version knows, from an IR of any minor version.
pub(super) fn read(value: &Value) -> Result<Ir> {
    ensure!(value.depth() <= MAX_DEPTH, "the IR is nested more than {MAX_DEPTH} deep");
    version::check(value)?;
    json::convert(value)
}

impl Normalized {
    /// The normalized IR.
    pub fn ir(&self) -> &Ir {
        &self.0
    }

    /// Checks the rules that the types do not express.
    pub fn validate(self) -> Result<Validated> {
        validate::check(&self.0).map(|()| Validated(self.0))
    }
}

impl Validated {
    /// Writes ASCII JSON with sorted keys, and floats rounded to 12 places.
    pub fn serialize(self) -> Result<Serialized> {
        Ok(Serialized { text: json::to_rounded_ascii(&self.0)?, ir: self.0 })
    }
}

impl Serialized {
    /// Takes the SHA-256 of the text.
    pub fn hash(self) -> Hashed {
        Hashed { hash: BareDigest::of(&self.text), serialized: self }
    }
}

impl Hashed {
    /// Wraps the hashed IR in an unsigned envelope.
    pub fn envelope(self) -> Envelope {
        Envelope { hashed: self, signature: None }
    }
}

impl Envelope {
    /// The IR.
    pub fn ir(&self) -> &Ir {
        &self.hashed.serialized.ir
    }

    /// The text that is hashed.
    pub fn serialized(&self) -> &str {
        &self.hashed.serialized.text
    }

    /// The hash, as 64 hex digits.
    pub fn hash(&self) -> String {
        self.digest().0.hex()
    }

    pub(crate) fn digest(&self) -> BareDigest {
        self.hashed.hash
    }

    /// Adds a signature of the hash.
    pub fn sign(mut self, key: &PrivateKey) -> Result<Self> {
        self.signature = Some(Signed::new(Purpose::Decision, &self.hash(), key)?);
        Ok(self)
    }

    /// Adds a signature that was stored separately. Fails if the signature is invalid.
    pub(crate) fn with_signature(mut self, signature: Signed) -> Result<Self> {
        signature.signer(Purpose::Decision, &self.hash())?;
        self.signature = Some(signature);
        Ok(self)
    }

    /// One line of JSON, with its line feed.
    pub fn to_line(&self) -> Result<String> {
        let (hash, text) = (self.hash(), self.serialized());
        let signature = self.signature.as_ref().map(json::to_ascii).transpose()?;
        let signature = signature.map_or(String::new(), |it| format!(",\"signature\":{it}"));
        let line = format!(
            "{{\"hash\":\"{hash}\",\"ir\":{text},\"serialized\":{}{signature}}}\n",
            json::to_ascii(text)?
        );
        let fits = files::check_size(line.len() as u64, FILE_LIMIT);
        fits.map(|()| line).map_err(|error| error.within("the envelope would be"))
    }
}

/// The maximum size of a decision that is read or written, in bytes.
pub const FILE_LIMIT: u64 = 64 * files::MIB;
