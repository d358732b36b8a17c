//! Undoing what conversion to GGUF does to names and rows, to compare a file with its original.

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Result, ensure};

use crate::Weights;

/// The architectures whose conversion changes no value. Mistral and SmolLM are `llama`.
const ARCHITECTURES: [&str; 3] = ["llama", "qwen2", "qwen3"];
const OUTER: [(&str, &str); 3] =
    [("token_embd", "model.embed_tokens"), ("output", "lm_head"), ("output_norm", "model.norm")];
const INNER: [(&str, &str); 11] = [
    ("attn_norm", "input_layernorm"),
    ("attn_q", "self_attn.q_proj"),
    ("attn_k", "self_attn.k_proj"),
    ("attn_v", "self_attn.v_proj"),
    ("attn_output", "self_attn.o_proj"),
    ("attn_q_norm", "self_attn.q_norm"),
    ("attn_k_norm", "self_attn.k_norm"),
    ("ffn_norm", "post_attention_layernorm"),
    ("ffn_gate", "mlp.gate_proj"),
    ("ffn_up", "mlp.up_proj"),
    ("ffn_down", "mlp.down_proj"),
];
const MOST_HEAD_ROWS: usize = 1024;

/// Gives a GGUF file's tensors the names and the order of rows that Transformers has.
pub(crate) fn as_transformers(weights: &mut Weights) -> Result<()> {
    let Some(architecture) = &weights.architecture else { return Ok(()) };
    ensure!(
        ARCHITECTURES.contains(&&*architecture.name),
        "a GGUF file of the architecture {} cannot be matched with safetensors; only {} can", quoted(&architecture.name), listed(ARCHITECTURES);
        hint: "convert the original to an F16 or F32 GGUF file, and compare the two files"
    );
    for (name, mut tensor) in std::mem::take(&mut weights.tensors) {
        let find = |table: &[(&str, &'static str)], part: &str| {
            table.iter().find(|it| it.0 == part).map(|it| it.1)
        };
        let parts: Vec<&str> = name.split('.').collect();
        // For its rotary embedding, `llama` alone interleaves the halves of each head.
        let heads = match (&*architecture.name, parts.get(2).copied()) {
            ("llama", Some("attn_q")) => Some(architecture.query_heads),
            ("llama", Some("attn_k")) => Some(architecture.key_heads),
            _ => None,
        };
        if let Some(heads) = heads {
            let rows = tensor.elements() / tensor.columns();
            let is_even = heads.checked_mul(2).is_some_and(|halves| rows.is_multiple_of(halves));
            ensure!(
                is_even && rows / heads <= MOST_HEAD_ROWS,
                "{}: its {rows} rows do not make {heads} heads",
                quoted(&name)
            );
            tensor.head_rows = rows / heads;
        }
        let renamed = match parts[..] {
            ["blk", layer, part, kind] => {
                find(&INNER, part).map(|part| format!("model.layers.{layer}.{part}.{kind}"))
            }
            [part, kind] => find(&OUTER, part).map(|part| format!("{part}.{kind}")),
            _ => None,
        };
        weights.tensors.insert(renamed.unwrap_or(name), tensor);
    }
    Ok(())
}

/// The name that a GGUF file has for a tensor of Transformers.
pub(crate) fn in_gguf(name: &str) -> Option<String> {
    let (module, kind) = name.rsplit_once('.')?;
    let find = |table: &[(&'static str, &str)], part: &str| {
        table.iter().find(|it| it.1 == part).map(|it| it.0)
    };
    match module.strip_prefix("model.layers.").and_then(|rest| rest.split_once('.')) {
        Some((layer, part)) => Some(format!("blk.{layer}.{}.{kind}", find(&INNER, part)?)),
        None => Some(format!("{}.{kind}", find(&OUTER, module)?)),
    }
}
