//! Pairproof's own predicate, which attests captured packs and carries their verdict.

use pairproof_canon::{Context, Result, ensure, error, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AttestedModel, Claims, EmbeddedReceipt, Issue, Predicate, ReceiptFacts};
use super::{Signers, Timestamps};
use crate::Sides;
use crate::assessment::{AssessedRow, Assessment, Verdict};
use crate::captured::CapturedStatement;

const VERSION: &str = "1.0.0";

/// The receipts of all tasks of a comparison, and the verdict on them together.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VerdictPredicate {
    /// The version of the method behind the verdict.
    assessment_version: u32,
    baseline: AttestedModel,
    receipts: Vec<EmbeddedReceipt>,
    /// The rows that must pass, and any other row that is a regression.
    rows: Vec<AttestedRow>,
    signers: Signers,
    subject: AttestedModel,
    timestamps: Timestamps,
    verdict: Verdict,
    version: String,
    warnings: Vec<String>,
}

/// One row of the verdict. Its keys mean the same as in a report's rows.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AttestedRow {
    baseline_mean: Option<f64>,
    count: usize,
    higher_is_better: bool,
    lower: Option<f64>,
    margin: f64,
    metric: String,
    relative_margin: bool,
    slice: String,
    subject_mean: Option<f64>,
    task: String,
    upper: Option<f64>,
    verdict: Verdict,
}

impl VerdictPredicate {
    /// Builds the predicate. `assessment` and `warnings` must come from the receipts' packs.
    pub fn new(
        Sides { baseline, subject }: Sides<AttestedModel>,
        receipts: Vec<EmbeddedReceipt>,
        assessment: &Assessment,
        warnings: Vec<String>,
        issue: Issue,
    ) -> Result<Self> {
        let first = receipts.first().ok_or_else(|| error!("there is no receipt"))?;
        let verifier = ReceiptFacts::of(&first.open::<CapturedStatement>()?)?.verifier;
        let matters = |row: &&AssessedRow| row.required || row.verdict == Verdict::Regression;
        Ok(Self {
            assessment_version: assessment.version,
            baseline,
            receipts,
            rows: assessment.rows.iter().filter(matters).map(AttestedRow::new).collect(),
            signers: Signers::new(issue.signer, &verifier),
            subject,
            timestamps: issue.timestamps,
            verdict: assessment.verdict,
            version: VERSION.to_owned(),
            warnings,
        })
    }
}

impl Predicate for VerdictPredicate {
    const TYPE: &str = "urn:pairproof:attestation:verdict:v1";

    fn claims(&self) -> Result<Claims> {
        let facts = |it: &EmbeddedReceipt| ReceiptFacts::of(&it.open::<CapturedStatement>()?);
        let receipts = self.receipts.iter().map(facts).collect::<Result<Vec<_>>>()?;
        ensure!(!receipts.is_empty(), "it holds no receipt");
        for receipt in &receipts {
            let signers = Signers::new(self.signers.envelope.clone(), &receipt.verifier);
            json::demand_same(&signers, &self.signers)
                .within("its receipts are not all of the verifier that it names")?;
        }
        self.timestamps.check()?;
        let claims = Claims {
            predicate_type: Self::TYPE,
            contract_version: self.version.clone(),
            models: Sides { baseline: self.baseline.clone(), subject: self.subject.clone() },
            signers: self.signers.clone(),
            issued_at: self.timestamps.attestation_issued_at,
            receipts,
            verdict: Some(self.verdict),
            margins: self
                .rows
                .iter()
                .filter(|row| row.slice == "overall")
                .map(AttestedRow::margin)
                .collect(),
            warnings: self.warnings.clone(),
        };
        let rows_pass = self.rows.iter().all(|row| row.verdict == Verdict::Pass);
        ensure!(
            self.verdict != Verdict::Pass || (claims.is_accepted() && rows_pass),
            "its verdict is a pass, and a receipt or a row of it is not"
        );
        Ok(claims)
    }
}

impl AttestedRow {
    fn margin(&self) -> String {
        let way = if self.higher_is_better { "fall" } else { "rise" };
        let rounded = |figure: f64| (figure * 1e6).round() / 1e6;
        let is_share = |mean: Option<f64>| mean.is_some_and(|it| (0.0..=1.0).contains(&it));
        let amount = match (self.relative_margin, self.higher_is_better) {
            (true, _) => format!("{}%", rounded(100.0 * self.margin)),
            (_, true) if is_share(self.baseline_mean) && is_share(self.subject_mean) => {
                format!("{} points", rounded(100.0 * self.margin))
            }
            _ => rounded(self.margin).to_string(),
        };
        format!("{} may {way} by {amount}", pairproof_canon::text::quoted(&self.metric))
    }

    fn new(row: &AssessedRow) -> Self {
        let finite = |figure: Option<f64>| figure.filter(|it| it.is_finite());
        Self {
            baseline_mean: finite(row.baseline_mean),
            count: row.count,
            higher_is_better: row.higher_is_better,
            lower: finite(row.lower),
            margin: row.margin,
            metric: row.metric.clone(),
            relative_margin: row.relative_margin,
            slice: row.slice.clone(),
            subject_mean: finite(row.subject_mean),
            task: row.task.clone(),
            upper: finite(row.upper),
            verdict: row.verdict,
        }
    }
}
