//! The header of a GGUF file, which is streamed under a budget.

mod names;

use std::collections::BTreeMap;
use std::io::Read;

use pairproof_canon::files::MIB;
use pairproof_canon::text::quoted;
use pairproof_canon::{BareDigest, Context, Digest, Hasher, Result, bail, ensure, error};

use serde::Serialize;

pub use self::names::{is_gguf_name, part_names, whole_stem};

const FILE_LIMIT: u64 = 2 << 40;
const HEADER_LIMIT: u64 = 512 * MIB;
const MAX_KEYS: u64 = 16_384;
const MAX_KEY_LENGTH: u64 = 65_535;
const MAX_TENSORS: u64 = 262_144;
const MAX_STRING: u64 = 16 * MIB;
const MAX_ARRAY: u64 = 2_000_000;
const MAX_ITEMS: u64 = 4_000_000;
const MAX_NESTING: usize = 4;
/// The longest string value that is kept.
const SHORT_TEXT: usize = 256;

/// Each tensor type, with the elements and the bytes of one block, and its name.
#[rustfmt::skip]
const BLOCKS: [(u32, u64, u64, &str); 35] = [
    (0, 1, 4, "F32"), (1, 1, 2, "F16"), (2, 32, 18, "Q4_0"), (3, 32, 20, "Q4_1"),
    (6, 32, 22, "Q5_0"), (7, 32, 24, "Q5_1"), (8, 32, 34, "Q8_0"), (9, 32, 40, "Q8_1"),
    (10, 256, 84, "Q2_K"), (11, 256, 110, "Q3_K"), (12, 256, 144, "Q4_K"), (13, 256, 176, "Q5_K"),
    (14, 256, 210, "Q6_K"), (15, 256, 292, "Q8_K"), (16, 256, 66, "IQ2_XXS"), (17, 256, 74, "IQ2_XS"),
    (18, 256, 98, "IQ3_XXS"), (19, 256, 50, "IQ1_S"), (20, 32, 18, "IQ4_NL"), (21, 256, 110, "IQ3_S"),
    (22, 256, 82, "IQ2_S"), (23, 256, 136, "IQ4_XS"), (24, 1, 1, "I8"), (25, 1, 2, "I16"),
    (26, 1, 4, "I32"), (27, 1, 8, "I64"), (28, 1, 8, "F64"), (29, 256, 56, "IQ1_M"),
    (30, 1, 2, "BF16"), (34, 256, 54, "TQ1_0"), (35, 256, 66, "TQ2_0"), (39, 32, 17, "MXFP4"),
    (40, 64, 36, "NVFP4"), (41, 128, 18, "Q1_0"), (42, 64, 18, "type 42"),
];

/// What a file's header says.
#[derive(Debug)]
pub struct Gguf {
    /// The metadata, by key.
    pub entries: Vec<Entry>,
    /// The tensors, by name.
    pub tensors: Vec<Tensor>,
    /// The byte that the tensors' offsets count from.
    pub data_start: u64,
    /// The value of `general.architecture`.
    pub architecture: Option<String>,
    /// The first thing in the header that llama.cpp accepts and native evidence does not.
    pub irregularity: Option<String>,
}

/// One key of the metadata, serialized in the form that a model's identity hashes.
#[derive(Debug, Serialize)]
pub struct Entry {
    /// The key.
    pub key: String,
    value_sha256: BareDigest,
    value_type: u32,
    #[serde(skip)]
    integer: Option<u64>,
    #[serde(skip)]
    float: Option<f64>,
    #[serde(skip)]
    is_true: bool,
    /// The value, if it is a short string.
    #[serde(skip)]
    text: Option<String>,
}

/// Where one tensor lies, serialized in the form that a model's identity hashes.
#[derive(Debug, Serialize)]
pub struct Tensor {
    /// The tensor's length in bytes.
    pub byte_length: u64,
    /// The tensor's dimensions, the innermost first.
    pub dimensions: Vec<u64>,
    /// The tensor's name.
    pub name: String,
    /// The offset of the tensor's first byte from [`Gguf::data_start`].
    pub offset: u64,
    tensor_type: u32,
}

impl Gguf {
    /// Reads the header of a file that has this size.
    pub fn read(file: impl Read, size: u64) -> Result<Self> {
        let limit = size.min(HEADER_LIMIT);
        let (last_scalar, last_text, irregularity) = Default::default();
        let mut header =
            Header { file, position: 0, limit, items: 0, last_scalar, last_text, irregularity };
        header.read(size).map_err(|error| {
            error.within(format_args!("not a GGUF file, at byte {}", header.position))
        })
    }

    /// The digest of the keys that begin with `tokenizer.`, and their values.
    pub fn tokenizer_sha256(&self) -> Result<BareDigest> {
        let entries = self.entries.iter().filter(|entry| entry.key.starts_with("tokenizer."));
        BareDigest::of_json(&entries.collect::<Vec<_>>())
    }

    /// The value of a key, if it is an integer.
    pub fn integer(&self, key: &str) -> Option<u64> {
        self.entry(key)?.integer
    }

    /// The value of a key, if it is a finite number of any type.
    pub fn number(&self, key: &str) -> Option<f64> {
        let entry = self.entry(key)?;
        entry.float.or(entry.integer.map(|it| it as f64)).filter(|it| it.is_finite())
    }

    /// The value of a key, if it is a short string.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.entry(key)?.text.as_deref()
    }

    /// Whether a key is there, and is the boolean true.
    pub fn is_true(&self, key: &str) -> bool {
        self.entry(key).is_some_and(|entry| entry.is_true)
    }

    fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.key == key)
    }
}

impl Tensor {
    /// How the tensor is stored, such as `F16` or `Q4_K`.
    pub fn type_name(&self) -> &'static str {
        BLOCKS.iter().find(|block| block.0 == self.tensor_type).map_or("", |block| block.3)
    }
}

struct Header<R> {
    file: R,
    position: u64,
    limit: u64,
    items: u64,
    last_scalar: u64,
    last_text: String,
    irregularity: Option<&'static str>,
}

impl<R: Read> Header<R> {
    fn read(&mut self, size: u64) -> Result<Gguf> {
        ensure!(size <= FILE_LIMIT, "it is larger than 2 TiB");
        ensure!(self.bytes(4)? == b"GGUF", "it does not start with `GGUF`");
        ensure!(matches!(self.word()?, 2 | 3), "only little-endian versions 2 and 3 are read");
        let (tensor_count, key_count) =
            (self.count("tensors", MAX_TENSORS)?, self.count("keys", MAX_KEYS)?);

        let (mut entries, mut alignment, mut key_bytes) = (BTreeMap::new(), 32, 0);
        let (mut architecture, mut irregularity) = (None, None);
        for _ in 0..key_count {
            let (key, value_type) = (self.text(MAX_KEY_LENGTH)?, self.word()?);
            key_bytes += key.len() as u64;
            ensure!(key_bytes <= MAX_STRING, "the keys are too long in all");
            let value_sha256 = BareDigest(self.value(value_type, 0).within(quoted(&key))?);
            if let Some(what) = self.irregularity.take() {
                irregularity.get_or_insert_with(|| format!("{} holds {what}", quoted(&key)));
            }
            if key == "general.alignment" {
                alignment = self.last_scalar;
                let is_valid = value_type == 4
                    && alignment.is_power_of_two()
                    && (8..=1 << 20).contains(&alignment);
                ensure!(is_valid, "the alignment is not a power of two from 8 to 2^20");
            }
            let text = Some(&self.last_text)
                .filter(|it| value_type == 8 && it.len() <= SHORT_TEXT)
                .cloned();
            if key == "general.architecture" {
                architecture.clone_from(&text);
            }
            let float = match value_type {
                6 => Some(f64::from(f32::from_bits(self.last_scalar as u32))),
                12 => Some(f64::from_bits(self.last_scalar)),
                _ => None,
            };
            let integer = matches!(value_type, 0..=5 | 10 | 11).then_some(self.last_scalar);
            let is_true = value_type == 7 && self.last_scalar != 0;
            let entry = Entry { key, value_sha256, value_type, integer, float, is_true, text };
            let earlier = entries.insert(entry.key.clone(), entry);
            earlier.map_or(Ok(()), |entry| Err(error!("duplicate key {}", quoted(&entry.key))))?;
        }

        let mut tensors = (0..tensor_count).map(|_| self.tensor()).collect::<Result<Vec<_>>>()?;
        if !tensors.is_empty() {
            let padding = self.bytes(self.position.next_multiple_of(alignment) - self.position)?;
            if padding.iter().any(|byte| *byte != 0) {
                irregularity.get_or_insert_with(|| "the padding is not zero".to_owned());
            }
        }
        tensors.sort_by_key(|tensor| tensor.offset);
        let mut end = 0;
        for Tensor { name, offset, byte_length, .. } in &tensors {
            ensure!(
                offset % alignment == 0 && *offset >= end,
                "the tensor {} is unaligned, or overlaps another",
                quoted(name)
            );
            end = offset.saturating_add(*byte_length);
            ensure!(end <= size - self.position, "the tensor {} ends after the file", quoted(name));
        }
        tensors.sort_by(|left, right| left.name.cmp(&right.name));
        ensure!(
            tensors.is_sorted_by(|left, right| left.name < right.name),
            "two tensors have one name"
        );
        Ok(Gguf {
            entries: entries.into_values().collect(),
            tensors,
            data_start: self.position,
            architecture,
            irregularity,
        })
    }

    fn value(&mut self, kind: u32, nesting: usize) -> Result<Digest> {
        let mut hasher = Hasher::default();
        hasher.update("invarlock/gguf-value-v1\0");
        hasher.update(kind.to_le_bytes());
        match kind {
            8 => {
                let length = self.count("bytes in a string", MAX_STRING)?;
                let bytes = self.bytes(length)?;
                hasher.update(length.to_le_bytes());
                hasher.update(&bytes);
                self.last_text = String::from_utf8(bytes).unwrap_or_else(|_| {
                    self.irregularity = Some("a string that is not UTF-8");
                    String::new()
                });
            }
            9 => {
                let (element, count) = (self.word()?, self.count("items", MAX_ARRAY)?);
                self.items += count;
                ensure!(
                    nesting < MAX_NESTING && self.items <= MAX_ITEMS,
                    "arrays are nested too deep, or too long in all"
                );
                ensure!(element <= 12, "unknown value type {element}");
                hasher.update(element.to_le_bytes());
                hasher.update(count.to_le_bytes());
                (0..count).try_for_each(|_| {
                    self.value(element, nesting + 1).map(|it| hasher.update(it.bytes()))
                })?;
            }
            _ => {
                let width = match kind {
                    0 | 1 | 7 => 1,
                    2 | 3 => 2,
                    4..=6 => 4,
                    10..=12 => 8,
                    _ => bail!("unknown value type {kind}"),
                };
                let bits = self.number(width)?;
                ensure!(kind != 7 || bits <= 1, "a boolean is neither 0 nor 1");
                let is_finite = match kind {
                    6 => f32::from_bits(bits as u32).is_finite(),
                    12 => f64::from_bits(bits).is_finite(),
                    _ => true,
                };
                if !is_finite {
                    self.irregularity = Some("a float that is not finite");
                }
                hasher.update(&bits.to_le_bytes()[..width]);
                self.last_scalar = bits;
            }
        }
        Ok(hasher.finish())
    }

    fn tensor(&mut self) -> Result<Tensor> {
        let (name, rank) = (self.text(64)?, self.word()?);
        ensure!(
            !name.is_empty() && (1..=4).contains(&rank),
            "a tensor needs a name, and 1 to 4 dimensions"
        );
        let dimensions = (0..rank).map(|_| self.number(8)).collect::<Result<Vec<_>>>()?;
        let (tensor_type, offset) = (self.word()?, self.number(8)?);
        let Some((_, block, bytes, _)) = BLOCKS.iter().find(|block| block.0 == tensor_type) else {
            bail!("the tensor {} has the unknown type {tensor_type}", quoted(&name));
        };
        let elements =
            dimensions.iter().try_fold(1_u64, |product, size| product.checked_mul(*size));
        let length = elements
            .filter(|count| *count > 0 && dimensions[0] % block == 0)
            .and_then(|it| (it / block).checked_mul(*bytes));
        let byte_length =
            length.ok_or_else(|| error!("the tensor {} has an impossible shape", quoted(&name)))?;
        Ok(Tensor { byte_length, dimensions, name, offset, tensor_type })
    }

    fn text(&mut self, limit: u64) -> Result<String> {
        let length = self.count("bytes in a string", limit)?;
        String::from_utf8(self.bytes(length)?).map_err(|_| error!("a string is not UTF-8"))
    }

    fn count(&mut self, what: &str, limit: u64) -> Result<u64> {
        let count = self.number(8)?;
        ensure!(count <= limit, "more than {limit} {what}");
        Ok(count)
    }

    fn word(&mut self) -> Result<u32> {
        self.number(4).map(|word| word as u32)
    }

    fn number(&mut self, width: usize) -> Result<u64> {
        let mut bytes = [0; 8];
        self.advance(width as u64)?;
        self.file.read_exact(&mut bytes[..width])?;
        Ok(u64::from_le_bytes(bytes))
    }

    fn bytes(&mut self, count: u64) -> Result<Vec<u8>> {
        self.advance(count)?;
        let mut bytes = vec![0; count as usize];
        self.file.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn advance(&mut self, count: u64) -> Result<()> {
        ensure!(
            count <= self.limit - self.position,
            "the header is cut short, or larger than 512 MiB"
        );
        self.position += count;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One key, `a.b`, and one f32 tensor of 8 elements.
    fn file(value: &[u8], offset: u64) -> Vec<u8> {
        let long = |number: u64| number.to_le_bytes().to_vec();
        let start = [
            b"GGUF\x03\0\0\0".to_vec(),
            long(1),
            long(1),
            long(3),
            b"a.b".to_vec(),
            value.to_vec(),
        ];
        let tensor = [long(1), b"t\x01\0\0\0".to_vec(), long(8), vec![0; 4], long(offset)];
        let mut bytes = [start.concat(), tensor.concat()].concat();
        bytes.resize(bytes.len().next_multiple_of(32) + 32, 0);
        bytes
    }

    fn read(bytes: &[u8]) -> Result<Gguf> {
        Gguf::read(bytes, bytes.len() as u64)
    }

    #[test]
    fn metadata_and_tensors_are_hashed_apart() {
        let [no, yes] =
            [b"\x07\0\0\0\0", b"\x07\0\0\0\x01"].map(|value| read(&file(value, 0)).unwrap());
        assert_ne!(no.entries[0].value_sha256, yes.entries[0].value_sha256);
        let inventory =
            r#"[{"byte_length":32,"dimensions":[8],"name":"t","offset":0,"tensor_type":0}]"#;
        assert_eq!(
            [no, yes].map(|it| BareDigest::of_json(&it.tensors).unwrap()),
            [BareDigest::of(inventory); 2]
        );
    }

    #[test]
    fn what_only_native_evidence_forbids_is_read_and_noted() {
        let minus_infinity = [&b"\x06\0\0\0"[..], &f32::NEG_INFINITY.to_le_bytes()].concat();
        for (value, noted) in [
            (&b"\x06\0\0\0\0\0\0\0"[..], None),
            (&minus_infinity, Some("`a.b` holds a float that is not finite")),
            (b"\x08\0\0\0\x01\0\0\0\0\0\0\0\xff", Some("`a.b` holds a string that is not UTF-8")),
        ] {
            assert_eq!(read(&file(value, 0)).unwrap().irregularity.as_deref(), noted);
        }
    }

    #[test]
    fn damage_and_absurd_sizes_are_refused() {
        let sound = file(b"\x07\0\0\0\0", 0);
        assert!((0..sound.len()).all(|length| read(&sound[..length]).is_err()));
        let nested = [b"\x09\0\0\0".to_vec(), b"\x09\0\0\0\x01\0\0\0\0\0\0\0".repeat(5)].concat();
        for (bytes, message) in [
            (file(b"\x07\0\0\0\x02", 0), "neither 0 nor 1"),
            (file(b"\x08\0\0\0\xff\xff\xff\xff\xff\xff\xff\xff", 0), "more than 16777216 bytes"),
            (file(&nested, 0), "nested too deep"),
            (file(b"\x07\0\0\0\0", u64::MAX - 31), "ends after the file"),
        ] {
            let error = read(&bytes).unwrap_err();
            assert!(error.message().contains(message), "{error}");
        }
    }
}
