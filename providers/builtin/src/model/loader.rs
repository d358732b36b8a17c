//! From a decoder's tensors to its layers.

use std::collections::BTreeMap;

use pairproof_abi::Precision;
use rayon::prelude::*;

use super::{Decoder, Layer, Linear, Projection};
use crate::{Result, adapter::Adapter, config::Config, values::Values};

pub(crate) const EMBEDDING: &str = "model.embed_tokens.weight";
pub(crate) const FINAL_NORM: &str = "model.norm.weight";
pub(crate) const HEAD: &str = "lm_head.weight";

/// Where a decoder's tensors come from.
pub(crate) struct Loader<'a> {
    /// The shape of each tensor, by its name.
    pub(crate) shapes: &'a BTreeMap<String, Vec<usize>>,
    pub(crate) read: &'a (dyn Fn(&str) -> Result<Values> + Sync),
    pub(crate) adapter: Option<&'a Adapter>,
}

impl Loader<'_> {
    /// With `is_tied`, the head is the embedding, and is not read again.
    pub(crate) fn decoder(&self, config: Config, is_tied: bool) -> Result<Decoder> {
        let embedding = (self.read)(EMBEDDING)?;
        let head = (!is_tied).then(|| (self.read)(HEAD)).transpose()?;
        let layers =
            (0..config.windows.len()).into_par_iter().map(|index| self.layer(&config, index));
        Ok(Decoder {
            head: Linear::new(
                head.as_ref().unwrap_or(&embedding),
                config.hidden,
                Vec::new(),
                config.precision,
            ),
            layers: layers.collect::<Result<_>>()?,
            final_norm: self.vector(FINAL_NORM)?,
            embedding,
            config,
        })
    }

    /// Reads again the parts of a decoder that hold any of these tensors.
    pub(crate) fn reload(&self, decoder: &mut Decoder, names: &[&str]) -> Result<()> {
        let Decoder { config, embedding, layers, final_norm, head } = decoder;
        layers.par_iter_mut().enumerate().try_for_each(|(index, layer)| -> Result<()> {
            if names.iter().any(|name| name.starts_with(&format!("model.layers.{index}."))) {
                *layer = self.layer(config, index)?;
            }
            Ok(())
        })?;
        if names.contains(&EMBEDDING) {
            *embedding = (self.read)(EMBEDDING)?;
        }
        if names.contains(&HEAD) {
            *head = Linear::new(&(self.read)(HEAD)?, config.hidden, Vec::new(), config.precision);
        }
        *final_norm = self.vector(FINAL_NORM)?;
        Ok(())
    }

    fn layer(&self, config: &Config, index: usize) -> Result<Layer> {
        let module = |name: &str| format!("model.layers.{index}.{name}");
        let norm = |name| self.vector(&(module(name) + ".weight"));
        let projection = |names: &[&str], inputs| {
            self.projection(
                &Vec::from_iter(names.iter().map(|name| module(name))),
                inputs,
                config.precision,
            )
        };
        let head_norms =
            || -> Result<_> { Ok([norm("self_attn.q_norm")?, norm("self_attn.k_norm")?]) };
        Ok(Layer {
            attention_norm: norm("input_layernorm")?,
            qkv: projection(
                &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
                config.hidden,
            )?,
            head_norms: config.head_norms.then(head_norms).transpose()?,
            output: projection(&["self_attn.o_proj"], config.heads * config.head_size)?,
            mlp_norm: norm("post_attention_layernorm")?,
            gate_up: projection(&["mlp.gate_proj", "mlp.up_proj"], config.hidden)?,
            down: projection(&["mlp.down_proj"], config.intermediate)?,
        })
    }

    fn projection(
        &self,
        modules: &[String],
        inputs: usize,
        precision: Precision,
    ) -> Result<Projection> {
        let joined = |part: &str| {
            let names = modules.iter().map(|module| format!("{module}.{part}"));
            let stored = names.filter(|name| self.shapes.contains_key(name));
            stored.map(|name| (self.read)(&name)).collect::<Result<_>>().map(Values::join)
        };
        let (mut updates, mut first) = (Vec::new(), 0);
        for (adapter, module) in self.adapter.iter().cycle().zip(modules) {
            updates.extend(adapter.update(module)?.map(|update| (first, update)));
            first += self.shapes[&format!("{module}.weight")][0];
        }
        let linear = Linear::new(&joined("weight")?, inputs, joined("bias")?.widened(), precision);
        Ok(Projection::new(linear, inputs, updates))
    }

    fn vector(&self, name: &str) -> Result<Vec<f32>> {
        Ok((self.read)(name)?.widened())
    }
}
