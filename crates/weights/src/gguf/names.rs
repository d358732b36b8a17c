//! The names of GGUF files. `llama-gguf-split` calls a model's parts `NAME-00001-of-00003.gguf` and so on.

/// Whether a name ends in `.gguf`, in any case.
pub fn is_gguf_name(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("gguf"))
}

/// The names of all parts of the model that has this file, in order. A whole model has one.
pub fn part_names(name: &str) -> Vec<String> {
    match split_part(name) {
        Some((stem, count)) => {
            (1..=count).map(|part| format!("{stem}-{part:05}-of-{count:05}.gguf")).collect()
        }
        None => vec![name.to_owned()],
    }
}

/// A name without its part's number and its extension.
pub fn whole_stem(name: &str) -> &str {
    split_part(name).map_or(name.strip_suffix(".gguf").unwrap_or(name), |(stem, _)| stem)
}

fn split_part(name: &str) -> Option<(&str, u32)> {
    let (rest, count) = name.strip_suffix(".gguf")?.rsplit_once("-of-")?;
    let (stem, part) = rest.rsplit_once('-')?;
    let number = |digits: &str| digits.parse().ok().filter(|it| format!("{it:05}") == digits);
    let count: u32 = number(count).filter(|count| *count < 10_000)?;
    (1..=count).contains(&number(part)?).then_some((stem, count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_part_names_all() {
        let parts = ["a-b-00001-of-00002.gguf", "a-b-00002-of-00002.gguf"];
        assert_eq!(parts.map(part_names), [parts; 2]);
        for whole in ["a.gguf", "a-1-of-2.gguf", "a-00003-of-00002.gguf", "a-00000-of-00000.gguf"] {
            assert_eq!(part_names(whole), [whole]);
        }
    }
}
