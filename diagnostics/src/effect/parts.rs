//! The changed tensors, and the sets of them that are restored together.

use std::collections::{BTreeMap, BTreeSet};

use crate::inventory::Stored;
use crate::naming::in_gguf;

/// The bytes of a block of Q8_0, and its values.
const Q8_0: (u64, u64) = (34, 32);

/// A tensor of the subject whose values are not the baseline's.
pub(super) struct Changed {
    /// Its name in Transformers.
    pub(super) name: String,
    /// Its name in the subject's own format.
    pub(super) shown: String,
    added_bytes: u64,
    /// The GGUF type that it would be raised to, if it is a matrix.
    finer_type: Option<&'static str>,
}

/// Tensors that are restored together, by their indexes among the changed ones.
pub(super) struct Part {
    pub(super) name: String,
    pub(super) members: BTreeSet<usize>,
    pub(super) added_bytes: u64,
}

impl Changed {
    pub(super) fn new(name: &str, [baseline, subject]: [&Stored; 2], is_gguf: bool) -> Self {
        let count = subject.elements() as u64;
        // A tensor that is stored as finely as any type could raise it counts by the baseline's whole size.
        let (finer_type, added_bytes) = match (count * Q8_0.0 / Q8_0.1, 2 * count) {
            (bytes, _) if bytes > subject.bytes => ("q8_0", bytes - subject.bytes),
            (_, bytes) if bytes > subject.bytes => ("f16", bytes - subject.bytes),
            _ => ("q8_0", baseline.bytes),
        };
        Self {
            name: name.to_owned(),
            shown: in_gguf(name).filter(|_| is_gguf).unwrap_or(name.to_owned()),
            added_bytes,
            finer_type: (subject.shape.len() > 1).then_some(finer_type),
        }
    }

    /// The arguments that make `llama-quantize` store this tensor in its finer type.
    pub(super) fn raised(&self) -> Vec<String> {
        let Some((name, kind)) = in_gguf(&self.name).zip(self.finer_type) else {
            return Vec::new();
        };
        match &*name {
            "token_embd.weight" => vec!["--token-embedding-type".to_owned(), kind.to_owned()],
            "output.weight" => vec!["--output-tensor-type".to_owned(), kind.to_owned()],
            // The name is read as a regular expression.
            _ => vec!["--tensor-type".to_owned(), format!("{}={kind}", name.replace('.', "\\."))],
        }
    }

    /// The number of the tensor's layer and the rest of its shown name, unless it is outside the layers.
    fn place(&self) -> Option<(&str, &str)> {
        let rest = self.shown.strip_prefix("blk.").or(self.shown.strip_prefix("model.layers."))?;
        rest.split_once('.').map(|(layer, kind)| (layer, kind.trim_end_matches(".weight")))
    }
}

pub(super) fn tensors(changed: &[Changed]) -> Vec<Part> {
    grouped(changed, |it| Some(it.shown.clone()))
}

pub(super) fn layers(changed: &[Changed]) -> Vec<Part> {
    grouped(changed, |it| Some(format!("layer {}", it.place()?.0)))
}

pub(super) fn kinds(changed: &[Changed]) -> Vec<Part> {
    grouped(changed, |it| Some(format!("every {}", it.place()?.1)))
}

fn grouped(changed: &[Changed], group: impl Fn(&Changed) -> Option<String>) -> Vec<Part> {
    let mut groups = BTreeMap::<String, BTreeSet<usize>>::new();
    for (at, name) in changed.iter().enumerate().filter_map(|(at, it)| Some((at, group(it)?))) {
        groups.entry(name).or_default().insert(at);
    }
    let part = |(name, members): (String, BTreeSet<usize>)| Part {
        name,
        added_bytes: members.iter().map(|at| changed[*at].added_bytes).sum(),
        members,
    };
    groups.into_iter().map(part).collect()
}
