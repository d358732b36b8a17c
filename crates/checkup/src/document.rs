//! The long document: a story that keeps coming back to its beginning, then as much of a log as is needed,
//! with facts to recall at several depths.

use pairproof_canon::{Digest, Result, ensure};

const STORY: &str = include_str!("../material/ferry.txt");
/// A piece ends with the first sentence that takes it to this many bytes.
const PIECE_BYTES: usize = 150;
/// The longest document, in pieces: about a million tokens.
pub(crate) const MOST_PIECES: usize = 25_000;
/// What the facts are about.
const THINGS: [&str; 12] = [
    "boathouse",
    "cash box",
    "coal store",
    "flag locker",
    "harbour gate",
    "lamp room",
    "mail chest",
    "oil shed",
    "rope loft",
    "signal hut",
    "ticket office",
    "tool chest",
];
const FIRST_NAMES: [&str; 12] = [
    "Agnes", "Bram", "Cora", "Davit", "Edda", "Florian", "Greta", "Hamid", "Inez", "Joris", "Kaia",
    "Lucan",
];
const SURNAMES: [&str; 12] = [
    "Ashgrove", "Birtle", "Cobbold", "Drewitt", "Elphick", "Farrow", "Gimble", "Haskett", "Ivory",
    "Jessop", "Kettley", "Lomax",
];
const GOODS: [&str; 12] = [
    "apples",
    "candles",
    "cheeses",
    "fence posts",
    "hens",
    "lobster pots",
    "roof slates",
    "sacks of flour",
    "seed potatoes",
    "sheepskins",
    "tins of paint",
    "window panes",
];

/// A fact that stands once in the document.
pub(crate) struct Fact {
    /// What has the lock.
    pub(crate) thing: &'static str,
    /// The sentence that states it.
    pub(crate) sentence: String,
    /// The words that ask for it at the document's end.
    pub(crate) question: String,
    pub(crate) answer: String,
}

/// The document at some length.
pub(crate) struct Document {
    pub(crate) text: String,
    /// Each piece, and where it starts in the text.
    pub(crate) pieces: Vec<(usize, String)>,
    /// The facts that stand between the pieces.
    pub(crate) facts: Vec<Fact>,
}

impl Document {
    pub(crate) fn of(count: usize) -> Result<Self> {
        ensure!((2..=MOST_PIECES).contains(&count), "its long document has an impossible length");
        let mut document = Self { text: String::new(), pieces: Vec::new(), facts: facts() };
        let Self { text, pieces: all, facts } = &mut document;
        facts.truncate(fact_count(count));
        for (at, piece) in pieces().take(count).enumerate() {
            let due =
                facts.iter().enumerate().filter(|(index, _)| index * count / facts.len() == at);
            let start = text.len();
            text.extend([&*piece].into_iter().chain(due.map(|(_, fact)| &*fact.sentence)));
            all.push((start, piece));
        }
        Ok(document)
    }
}

/// How many facts a document of so many pieces has.
pub(crate) fn fact_count(pieces: usize) -> usize {
    (pieces / 4).min(THINGS.len())
}

/// The facts to recall.
pub(crate) fn facts() -> Vec<Fact> {
    let fact = |(at, thing): (usize, &'static str)| {
        let code = 10_000 + draw(at, "code", 90_000);
        Fact {
            thing,
            sentence: format!(" The code for the lock on the {thing} is {code}."),
            question: format!(" As was said above, the code for the lock on the {thing} is"),
            answer: format!(" {code}"),
        }
    };
    THINGS.into_iter().enumerate().map(fact).collect()
}

/// The document's text without the facts, in pieces of whole sentences. It never ends. Each piece but the
/// first begins with a space, so a tokenizer splits the pieces as it splits the whole.
pub(crate) fn pieces() -> impl Iterator<Item = String> {
    let mut rest = STORY.trim_end();
    let story = std::iter::from_fn(move || {
        let start = rest.floor_char_boundary(PIECE_BYTES);
        let end = rest[start..].find(". ").map_or(rest.len(), |at| start + at + 1);
        let piece;
        (piece, rest) = rest.split_at(end);
        Some(piece.to_owned()).filter(|it| !it.is_empty())
    });
    story.chain((1..).map(entry))
}

/// One entry of the purser's log. It repeats an entry from anywhere before it, which only that one can tell.
fn entry(number: usize) -> String {
    let cargo = |number: usize| {
        let name = format!(
            "{} {}",
            FIRST_NAMES[draw(number, "name", 12)],
            SURNAMES[draw(number, "surname", 12)]
        );
        format!(
            "{name} sent {} {}",
            2 + draw(number, "count", 60),
            GOODS[draw(number, "goods", 12)]
        )
    };
    let earlier = 1 + draw(number, "earlier", number);
    let place = ["the Corn Quay", "Pellow's Steps"][number % 2];
    format!(
        " On crossing {number}, {} to {place}. The red ledger also recalls that on crossing {earlier}, {}.",
        cargo(number),
        cargo(earlier)
    )
}

/// A number below `limit` that depends on nothing but the arguments.
fn draw(number: usize, purpose: &str, limit: usize) -> usize {
    let digest = Digest::of(format!("{purpose} {number}"));
    u32::from_le_bytes(digest.bytes().as_chunks().0[0]) as usize % limit
}
