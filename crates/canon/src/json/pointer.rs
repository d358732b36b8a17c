//! JSON Pointers (RFC 6901).

use super::Value;

crate::checked_string!(
    /// A JSON Pointer to something inside a value, so never the empty pointer.
    Pointer,
    "a JSON Pointer (it starts with `/`, and `~` is followed by 0 or 1)",
    |text| text.starts_with('/') && text.split('~').skip(1).all(|rest| rest.starts_with(['0', '1']))
);

impl Pointer {
    /// The value that this points to. Array indexes are plain decimal without leading zeros.
    pub fn select<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.split('/').skip(1).try_fold(root, |value, token| match value {
            Value::Object(map) => map.get(&token.replace("~1", "/").replace("~0", "~")),
            Value::Array(items) => {
                items.get(token.parse().ok().filter(|index: &usize| index.to_string() == token)?)
            }
            _ => None,
        })
    }
}
