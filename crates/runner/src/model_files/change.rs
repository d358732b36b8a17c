//! Whether a subject is a copy of the baseline, or a tuned model.

use std::fs::File;
use std::os::unix::fs::FileExt;

use half::{bf16, f16};
use pairproof_abi::adapter;
use pairproof_canon::json::Value;
use pairproof_canon::{Observer, Result};
use pairproof_evidence::Sides;
use pairproof_evidence::differences::{Change, ComparisonFacts};
use pairproof_weights::safetensors::{Dtype, Tensor};

use super::read;
use crate::model::Model;

/// How many values are compared at a time.
const PIECE: usize = 1 << 18;

/// Records the kind of change that the models' files suggest, and the one that counts: `stated`, if the user gave it.
pub fn note_change(
    facts: &mut ComparisonFacts,
    models: Sides<&Model>,
    stated: Option<Change>,
    observer: &dyn Observer,
) -> Result<()> {
    let has_adapter = models.map(|it| it.file(adapter::CONFIG).is_some());
    let is_plain = models.map(|it| {
        let config = read::json::<Value>(it, "config.json");
        let is_quantized =
            |key| config.as_ref().and_then(|it| it.get(key)).is_some_and(|it| *it != Value::Null);
        it.artifact.format == "hf_snapshot"
            && !["quantization_config", "quantization"].into_iter().any(is_quantized)
    });
    facts.has_equal_weights = models.baseline.digest == models.subject.digest
        || (has_adapter == Sides::default() && has_equal_tensors(models, observer) == Some(true));
    observer.proceed()?;
    let is_tuned = !facts.has_equal_weights && (has_adapter.subject || is_plain.subject);
    facts.assumed_change = Some(if is_tuned { Change::Tuned } else { Change::Copy });
    facts.change = stated.or(facts.assumed_change);
    Ok(())
}

/// Whether two folders hold the same values, perhaps in other types or shards. It ends at the first difference.
fn has_equal_tensors(models: Sides<&Model>, observer: &dyn Observer) -> Option<bool> {
    let Sides { baseline, subject } = models.map(read::tensors).both()?;
    if baseline.is_empty() || !baseline.keys().eq(subject.keys()) {
        return Some(false);
    }
    for (old, new) in baseline.values().zip(subject.values()) {
        if old.1.shape != new.1.shape || observer.is_cancelled() {
            return Some(false);
        }
        // Both folders may link to one file.
        if old.0 == new.0 {
            continue;
        }
        let files = [File::open(old.0).ok()?, File::open(new.0).ok()?];
        let count: usize = old.1.shape.iter().product();
        for first in (0..count).step_by(PIECE) {
            let range = [first, count.min(first + PIECE)];
            let [one, other] = [piece(&files[0], &old.1, range)?, piece(&files[1], &new.1, range)?];
            if !is_same((&one, old.1.dtype), (&other, new.1.dtype))? {
                return Some(false);
            }
        }
    }
    Some(true)
}

/// The bytes of a tensor's values from one index up to another.
fn piece(file: &File, tensor: &Tensor, range: [usize; 2]) -> Option<Vec<u8>> {
    let [start, end] = range.map(|index| index * tensor.dtype.bitsize() / 8);
    let mut bytes = vec![0; end - start];
    file.read_exact_at(&mut bytes, tensor.start + start as u64).ok().map(|()| bytes)
}

/// Whether the subject's values are the baseline's, rounded to the subject's type.
fn is_same((old, old_type): (&[u8], Dtype), (new, new_type): (&[u8], Dtype)) -> Option<bool> {
    if old_type == new_type {
        return Some(old == new);
    }
    let round: fn(f32) -> f32 = match new_type {
        Dtype::F16 => |value| f16::from_f32(value).to_f32(),
        Dtype::BF16 => |value| bf16::from_f32(value).to_f32(),
        _ => |value| value,
    };
    Some(widened(old, old_type)?.into_iter().map(round).eq(widened(new, new_type)?))
}

fn widened(bytes: &[u8], dtype: Dtype) -> Option<Vec<f32>> {
    Some(match dtype {
        Dtype::F32 => bytes.as_chunks().0.iter().map(|it| f32::from_le_bytes(*it)).collect(),
        Dtype::F16 => {
            bytes.as_chunks().0.iter().map(|it| f16::from_le_bytes(*it).to_f32()).collect()
        }
        Dtype::BF16 => {
            bytes.as_chunks().0.iter().map(|it| bf16::from_le_bytes(*it).to_f32()).collect()
        }
        _ => return None,
    })
}
