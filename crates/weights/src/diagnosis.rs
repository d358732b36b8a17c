//! Where two models' weights differ. The record is kept apart from the code that measures it, so that a
//! verifier without model code can still show it.

use pairproof_canon::{Digest, constant};
use serde::{Deserialize, Serialize};

constant!(pub DiagnosisFormat = "pairproof/diagnostics-v1");

/// Where the weights moved. A diagnosis has no say in any verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnosis {
    format: DiagnosisFormat,
    /// The baseline, then the subject.
    pub models: [Compared; 2],
    /// The norm of all differences over the norm of all the baseline's compared weights.
    pub relative_error: Option<f64>,
    /// How many tensors were compared.
    pub compared: usize,
    /// How many compared tensors differ.
    pub changed: usize,
    /// How many tensors could not be compared.
    pub not_compared: usize,
    /// The compared tensors, the worst first.
    pub tensors: Vec<TensorChange>,
    /// The tensors that could not be compared.
    pub skipped: Vec<Skipped>,
}

/// One of the two models.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compared {
    /// The model's name, for people.
    pub name: String,
    /// The digest of the model's folder tree, or of its one file.
    pub digest: Digest,
}

/// How one tensor differs. A pair is the baseline's, then the subject's. Every figure but
/// `non_finite` takes an infinity or a NaN for 0, and is null where it would divide by 0.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TensorChange {
    /// The tensor's name.
    pub name: String,
    /// The tensor's dimensions, the outermost first.
    pub shape: Vec<usize>,
    /// The type that each side stores the tensor in.
    pub dtypes: [String; 2],
    /// Whether any value differs.
    pub changed: bool,
    /// The Frobenius norm of the difference, over the baseline's.
    pub relative_error: Option<f64>,
    /// The cosine of the angle between the two tensors, as flat vectors.
    pub cosine: Option<f64>,
    /// The subject's largest singular value over the baseline's, with the last dimension as columns.
    pub spectral_norm_ratio: Option<f64>,
    /// The largest change in one value.
    pub max_error: f64,
    /// How many values lie more than 6 standard deviations from their own tensor's mean.
    pub outliers: [u64; 2],
    /// How many values are infinite or not a number.
    pub non_finite: [u64; 2],
}

/// A tensor that could not be compared.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Skipped {
    /// The tensor's name.
    pub name: String,
    /// Why the tensor could not be compared.
    pub reason: String,
}

impl Diagnosis {
    /// Puts first the tensors with new non-finite values, and then those with the largest errors.
    pub fn new(
        models: [Compared; 2],
        relative_error: Option<f64>,
        mut tensors: Vec<TensorChange>,
        skipped: Vec<Skipped>,
    ) -> Self {
        let class = |it: &TensorChange| (it.non_finite[1] > it.non_finite[0], it.changed);
        let error = |it: &TensorChange| it.relative_error.unwrap_or(f64::INFINITY);
        tensors.sort_by(|a, b| {
            class(b).cmp(&class(a)).then(error(b).total_cmp(&error(a))).then(a.name.cmp(&b.name))
        });
        Self {
            format: DiagnosisFormat::Tag,
            models,
            relative_error,
            compared: tensors.len(),
            changed: tensors.iter().filter(|it| it.changed).count(),
            not_compared: skipped.len(),
            tensors,
            skipped,
        }
    }
}
