//! Measures where two models' weights differ, tensor by tensor, in bounded memory, and which of them
//! cause a divergence. It only observes: nothing here has a say in a verdict.

mod effect;
mod encoding;
mod figures;
mod inventory;
mod matrix;
mod naming;
mod spectral;

use std::collections::BTreeSet;

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Context, Result, ensure};
use pairproof_weights::{Compared, Diagnosis, Skipped};

pub use self::effect::effect;
pub use self::inventory::Weights;
use self::{inventory::Stored, matrix::Matrix};

/// The widest tensor that is compared, since whole rows are held in memory.
const MOST_COLUMNS: usize = 1 << 20;

/// Two models' tensors, paired by name.
#[derive(Debug)]
pub struct Pairing {
    pairs: Vec<(String, [Stored; 2])>,
    skipped: Vec<Skipped>,
}

impl Pairing {
    /// Pairs the baseline's tensors with the subject's. Fails if none can be compared.
    pub fn new(mut sides: [Weights; 2]) -> Result<Self> {
        if sides[0].architecture.is_some() != sides[1].architecture.is_some() {
            sides.iter_mut().try_for_each(naming::as_transformers)?;
        }
        let examples = sides.each_ref().map(|side| listed(side.tensors.keys().take(2)));
        let names: BTreeSet<String> =
            sides.iter().flat_map(|side| side.tensors.keys().cloned()).collect();
        let (mut pairs, mut skipped) = (Vec::new(), Vec::new());
        for name in names {
            match comparable(sides.each_mut().map(|side| side.tensors.remove(&name))) {
                Ok(pair) => pairs.push((name, pair)),
                Err(reason) => skipped.push(Skipped { name, reason }),
            }
        }
        let first = skipped
            .first()
            .map_or(String::new(), |it| format!(", and for {} {}", quoted(&it.name), it.reason));
        ensure!(
            !pairs.is_empty(), "no tensor can be compared: the baseline has {}, the subject {}{first}", examples[0], examples[1];
            hint: "the two must be forms of one model"
        );
        Ok(Self { pairs, skipped })
    }

    /// The bytes that the compared tensors take on disk.
    pub fn bytes(&self) -> u64 {
        self.pairs.iter().flat_map(|(_, pair)| pair).map(|tensor| tensor.bytes).sum()
    }

    /// Measures each pair. `advance` is told the bytes that are done, often with none, and may stop
    /// the work by failing.
    pub fn measure(
        self,
        models: [Compared; 2],
        advance: &dyn Fn(u64) -> Result<()>,
    ) -> Result<Diagnosis> {
        let (mut tensors, mut differences, mut weights) = (Vec::new(), 0.0, 0.0);
        for (name, [baseline, subject]) in &self.pairs {
            let proceed = || advance(0);
            let measure = || figures::measure(name, &Matrix::pair([baseline, subject], &proceed)?);
            let (change, sums) =
                measure().or_else(|error| proceed().and(Err(error).within(quoted(name))))?;
            (differences, weights) = (differences + sums.differences, weights + sums.squares[0]);
            tensors.push(change);
            advance(baseline.bytes + subject.bytes)?;
        }
        Ok(Diagnosis::new(
            models,
            figures::relative_error(differences, weights),
            tensors,
            self.skipped,
        ))
    }
}

/// The pair, or else why it cannot be compared.
fn comparable(pair: [Option<Stored>; 2]) -> Result<[Stored; 2], String> {
    let pair = match pair {
        [Some(baseline), Some(subject)] => [baseline, subject],
        [Some(_), None] => return Err("only the baseline has it".to_owned()),
        [None, _] => return Err("only the subject has it".to_owned()),
    };
    let [baseline, subject] = &pair;
    match pair.iter().find(|tensor| tensor.decoder().is_none()) {
        _ if baseline.shape != subject.shape => {
            Err(format!("its shape went from {:?} to {:?}", baseline.shape, subject.shape))
        }
        Some(tensor) => Err(format!("the type {} is not decoded", tensor.dtype)),
        None if baseline.shape.contains(&0) => Err("it is empty".to_owned()),
        None if baseline.columns() > MOST_COLUMNS => {
            Err(format!("it has more than {MOST_COLUMNS} columns"))
        }
        None => Ok(pair),
    }
}
