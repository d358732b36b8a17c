//! A prompt or an answer, which may be too long to keep whole.

use pairproof_canon::Digest;
use pairproof_canon::json::Value;

/// A text, or its end and the digest of all of it.
#[derive(Clone, Debug)]
pub struct Text {
    kept: String,
    /// The digest and length of the whole, if it is not all kept.
    whole: Option<Box<(Digest, usize)>>,
}

impl Text {
    /// The part of the text that is kept.
    pub fn as_str(&self) -> &str {
        &self.kept
    }

    /// The text as evidence holds it: whole, or as its end, length and digest.
    pub fn to_value(&self) -> Value {
        let kept = Value::from(&*self.kept);
        self.whole.as_deref().map_or(kept.clone(), |(digest, length)| {
            let bytes = Value::Number((*length as u64).into());
            Value::object([
                ("end", kept),
                ("bytes", bytes),
                ("sha256", Value::String(digest.hex())),
            ])
        })
    }

    /// Keeps at most the last `limit` bytes. Returns how many bytes are kept.
    pub(crate) fn cut(&mut self, limit: usize) -> usize {
        if self.kept.len() > limit {
            self.whole.get_or_insert_with(|| Box::new((Digest::of(&self.kept), self.kept.len())));
            self.kept =
                self.kept[self.kept.ceil_char_boundary(self.kept.len() - limit)..].to_owned();
        }
        self.kept.shrink_to_fit();
        self.kept.len()
    }

    /// Both texts, from shortly before their first difference.
    pub fn contrast<'a>(&'a self, other: &'a Self) -> [String; 2] {
        let (one, two) = (self.as_str(), other.as_str());
        let same = one.bytes().zip(two.bytes()).take_while(|(one, two)| one == two).count();
        let start = one.floor_char_boundary(same.saturating_sub(30));
        [self, other].map(|text| {
            let is_cut = start > 0 || text.whole.is_some();
            format!("{}{}", if is_cut { "…" } else { "" }, &text.kept[start..])
        })
    }

    pub(crate) fn digest(&self) -> Digest {
        self.whole.as_ref().map_or_else(|| Digest::of(&self.kept), |whole| whole.0)
    }
}

impl<T: Into<String>> From<T> for Text {
    fn from(text: T) -> Self {
        Self { kept: text.into(), whole: None }
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        match (&self.whole, &other.whole) {
            (None, None) => self.kept == other.kept,
            _ => self.digest() == other.digest(),
        }
    }
}
