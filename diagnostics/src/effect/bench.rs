//! The subject in the built-in decoder, with some of its tensors restored.

use std::collections::BTreeSet;

use pairproof_abi::Failure;
use pairproof_builtin::Workbench;
use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Result, ensure, error};
use rayon::prelude::*;

use super::parts::Changed;
use super::texts::{Texts, failed};
use crate::inventory::Stored;
use crate::matrix::whole;
use crate::{Weights, naming};

const EMBEDDING: &str = "model.embed_tokens.weight";
const HEAD: &str = "lm_head.weight";
/// A tensor counts as changed if its relative error is at least this share of the largest.
const NOTABLE: f64 = 0.01;

pub(super) struct Bench {
    sides: [Weights; 2],
    model: Workbench,
    pub(super) changed: Vec<Changed>,
    /// The indexes of the changed tensors that have the baseline's values now.
    restored: BTreeSet<usize>,
    /// The texts that rank the parts, and those that confirm a proposal.
    texts: [Texts; 2],
}

impl Bench {
    pub(super) fn new(mut sides: [Weights; 2]) -> Result<Self> {
        let is_gguf = sides[1].architecture.is_some();
        sides.iter_mut().try_for_each(naming::as_transformers)?;
        let config = sides[0].config.clone();
        let config = config
            .ok_or_else(|| error!("the baseline has no `config.json`"; hint: "name its folder"))?;
        let number = |key: &str| config.get(key)?.as_u64();
        let vocabulary = stored(&sides[0], EMBEDDING)?.shape[0];
        let start = (
            vocabulary,
            number("bos_token_id").filter(|it| *it < vocabulary as u64).map(|it| it as u32),
        );
        let slowdown =
            sides[0].tensors.get("rope_freqs.weight").map(whole).transpose()?.unwrap_or_default();
        let mut model = Workbench::new(config.clone(), &slowdown, &|name| values(&sides[0], name))
            .map_err(failed)
            .within("the baseline")?;
        let changed = changed(&sides, &model, is_gguf).within("the subject")?;
        ensure!(!changed.is_empty(), "no weight differs"; hint: "`pairproof compare` checks the other files");
        let texts = [Texts::write(&model, start, "rank")?, Texts::write(&model, start, "confirm")?];
        let names = Vec::from_iter(model.names().map(str::to_owned));
        model
            .exchange(&Vec::from_iter(names.iter().map(String::as_str)), &|name| {
                values(&sides[1], name)
            })
            .map_err(failed)?;
        Ok(Self { sides, model, changed, restored: BTreeSet::new(), texts })
    }

    pub(super) fn subject_bytes(&self) -> u64 {
        self.sides[1].tensors.values().map(|it| it.bytes).sum()
    }

    /// The subject's divergence with exactly these tensors restored.
    pub(super) fn divergence(
        &mut self,
        restored: &BTreeSet<usize>,
        is_confirming: bool,
    ) -> Result<f64> {
        let Self { sides, changed, .. } = self;
        let mut names = Vec::from_iter(
            restored.symmetric_difference(&self.restored).map(|at| &*changed[*at].name),
        );
        names.extend(names.contains(&stored_name(&sides[1], HEAD)).then_some(HEAD));
        let is_restored = |name: &str| {
            restored.iter().any(|at| changed[*at].name == stored_name(&sides[1], name))
        };
        let source = |name: &str| values(&sides[usize::from(!is_restored(name))], name);
        self.model.exchange(&names, &source).map_err(failed)?;
        self.restored.clone_from(restored);
        let divergence = self.texts[usize::from(is_confirming)].divergence(&self.model)?;
        ensure!(divergence.is_finite(), "a model's output is not a number"; hint: "`diagnose` without `--effect` shows such weights");
        Ok(divergence)
    }
}

/// The subject's tensors that differ from the baseline's by more than rounding.
fn changed(sides: &[Weights; 2], model: &Workbench, is_gguf: bool) -> Result<Vec<Changed>> {
    let names = Vec::from_iter(model.names().filter(|name| stored_name(&sides[1], name) == *name));
    let measure = |name: &str| {
        let pair = [stored(&sides[0], name)?, stored(&sides[1], name)?];
        ensure!(pair[0].shape == pair[1].shape, "its tensor {} has another shape", quoted(name));
        let (mut differences, mut squares) = (0.0, f64::MIN_POSITIVE);
        for (old, new) in whole(pair[0])?.into_iter().zip(whole(pair[1])?) {
            differences += f64::from(new - old).powi(2);
            squares += f64::from(old).powi(2);
        }
        Ok((Changed::new(name, pair, is_gguf), (differences / squares).sqrt()))
    };
    let all = names.into_par_iter().map(measure).collect::<Result<Vec<_>>>()?;
    // One ruined tensor must not hide others that lost as much as a quantization does.
    let least = NOTABLE * all.iter().map(|it| it.1).fold(0.0, f64::max).min(0.1);
    Ok(all.into_iter().filter(|(_, error)| *error > least).map(|it| it.0).collect())
}

/// A model without a head has its embedding for one.
fn stored_name<'a>(side: &Weights, name: &'a str) -> &'a str {
    if name == HEAD && !side.tensors.contains_key(HEAD) { EMBEDDING } else { name }
}

fn stored<'a>(side: &'a Weights, name: &str) -> Result<&'a Stored> {
    side.tensors.get(stored_name(side, name)).ok_or_else(|| {
        error!("it has no tensor {}", quoted(name); hint: "`--effect` takes whole models: merge an adapter, and unpack a quantized folder")
    })
}

fn values(side: &Weights, name: &str) -> Result<Vec<f32>, Failure> {
    let values = stored(side, name).and_then(|it| whole(it).within(quoted(name)));
    values.map_err(|error| Failure {
        hint: error.hint().map(str::to_owned),
        ..Failure::new(error.message())
    })
}
