//! The decoder on tensors that the caller supplies and exchanges, for `diagnose --effect`.

use std::collections::BTreeMap;

use half::f16;
use pairproof_scoring::{Decoder as _, Row};
use serde_json::{Map, Value};

use crate::model::{Cache, Decoder, Decoding, Loader, shapes};
use crate::{Result, config::Config, refuse, values::Values};

/// Gives a tensor's values by its name in Transformers.
pub type Tensors<'a> = &'a (dyn Fn(&str) -> Result<Vec<f32>> + Sync);

/// A loaded model whose tensors can be exchanged.
#[expect(missing_debug_implementations, reason = "it holds a whole model")]
pub struct Workbench {
    decoder: Decoder,
    shapes: BTreeMap<String, Vec<usize>>,
}

impl Workbench {
    /// Loads the model that a `config.json` describes. Each rotary frequency is divided by its `slowdown`.
    pub fn new(config: Map<String, Value>, slowdown: &[f32], tensors: Tensors<'_>) -> Result<Self> {
        let mut config = Config::of(config)?;
        config
            .frequencies
            .iter_mut()
            .zip(slowdown)
            .for_each(|(frequency, factor)| *frequency /= factor);
        let shapes = shapes(&config);
        let read = |name: &str| values(name, &shapes, tensors);
        let decoder =
            Loader { shapes: &shapes, read: &read, adapter: None }.decoder(config, false)?;
        Ok(Self { decoder, shapes })
    }

    /// The names of the model's tensors.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.shapes.keys().map(String::as_str)
    }

    /// Takes these tensors, and the others of their layers, from `tensors`.
    pub fn exchange(&mut self, names: &[&str], tensors: Tensors<'_>) -> Result<()> {
        let read = |name: &str| values(name, &self.shapes, tensors);
        Loader { shapes: &self.shapes, read: &read, adapter: None }.reload(&mut self.decoder, names)
    }

    /// Continues texts of one length until they have `length` tokens. `pick` gets a text's index, its present
    /// length and the logits, and gives the next token.
    pub fn write(
        &self,
        texts: &mut [Vec<u32>],
        length: usize,
        pick: impl Fn(usize, usize, &[f32]) -> u32 + Sync,
    ) -> Result<()> {
        let (mut decoding, slots) = (self.decoding(), slots(texts.len(), length));
        let mut fed = 0;
        for known in texts.first().map_or(length, Vec::len)..length {
            let rows = rows(texts, &slots, fed..known, known - 1);
            let next = decoding.forward(&rows, |text, logits| pick(text, known, logits))?;
            texts.iter_mut().zip(next).for_each(|(text, token)| text.push(token));
            fed = known;
        }
        Ok(())
    }

    /// What `read` makes of each position's logits, text by text, from the position `first` on.
    pub fn read<T: Send>(
        &self,
        texts: &[Vec<u32>],
        first: usize,
        read: impl Fn(usize, &[f32]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let length = texts.first().map_or(0, Vec::len);
        self.decoding().forward(&rows(texts, &slots(texts.len(), length), 0..length, first), read)
    }

    fn decoding(&self) -> Decoding<'_> {
        Decoding::new(&self.decoder, Cache::new(self.decoder.config()))
    }
}

/// Matrices are held in 16 bits, whose error is far below any quantization's, so that a large model fits.
fn values(
    name: &str,
    shapes: &BTreeMap<String, Vec<usize>>,
    tensors: Tensors<'_>,
) -> Result<Values> {
    let (values, shape) = (tensors(name)?, &shapes[name]);
    if values.len() != shape.iter().product::<usize>() {
        refuse!("the tensor `{name}` does not have the shape {shape:?}");
    }
    Ok(match shape.len() {
        1 => Values::F32(values),
        _ => Values::F16(values.into_iter().map(|value| f16::from_f32(value).to_bits()).collect()),
    })
}

/// A cache slot for each position of each text.
fn slots(texts: usize, length: usize) -> Vec<Vec<u32>> {
    (0..texts)
        .map(|text| (text * length..(text + 1) * length).map(|slot| slot as u32).collect())
        .collect()
}

/// The rows for these positions of every text. Those from `first` on predict.
fn rows<'a>(
    texts: &[Vec<u32>],
    slots: &'a [Vec<u32>],
    positions: std::ops::Range<usize>,
    first: usize,
) -> Vec<Row<'a>> {
    let of_text = |(sequence, text): (usize, &Vec<u32>)| {
        let row = |at: usize| Row {
            token: text[at],
            sequence,
            slots: &slots[sequence][..=at],
            predicts: at >= first,
        };
        Vec::from_iter(positions.clone().map(row))
    };
    texts.iter().enumerate().flat_map(of_text).collect()
}
