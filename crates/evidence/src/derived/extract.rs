//! Rules that take the answer from an output. Evidence names its rule and that rule's [`Edition`], so
//! what an edition finds must not change.

use pairproof_abi::Completion;
use pairproof_canon::json::Value;
use pairproof_canon::text::quoted;
use pairproof_canon::{Error, Result, bail, ensure, error};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{numbers::Numbers, unspaced::is_unspaced};

const RULES: &str =
    r"a rule is last_number, boxed, letter, or a regular expression such as 'Answer: (\w+)'";
const LONGEST_PATTERN: usize = 1000;
/// The first edition's pattern for a number. A minus after a digit or a letter is a hyphen, as in `3-4`.
const NUMBER: &str =
    r"(?-u)(?:\B-)?(?:\d{1,3}(?:,\d{3})+\b|\d+|\B\.\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?";
/// Ways to name a choice, the surest first. `A` and `I` before a word are words themselves.
const LETTERS: [&str; 4] = [
    r"(?:(?i:answer|choice|option)[*\s]*(?:(?i:is)|:)|\\boxed\{(?:\\text\{)?)[*:\s]*(?i:option |choice )?\(?(?:([B-HJ-Z])\b|([AI])(?:$|[^\w ']| \W| (?:because|since|as|is)\b))",
    r"^[*\s]*\(?([A-Z])(?:[.):*](?:\W|$)|[ \t]*(?:\r?\n|$))",
    r"\(([A-Z])\)",
    r"(?:^|[\s*])(?:([B-HJ])(?:$|[\s.,:)*!])|(A)(?:$|[\n.,:)*!]| (?:or|and|is)\b))",
];

/// The LaTeX and Markdown markup that may surround a choice's letter.
const LETTER_MARKUP: [&str; 10] =
    [r"\textbf{", r"\mathbf{", r"\mathrm{", r"\text{", r"\(", r"\)", r"\[", r"\]", "$", "`"];

/// A rule that takes the answer from an output.
#[derive(Clone, Debug)]
pub struct Extract {
    name: String,
    kind: Kind,
    edition: Edition,
    number: Regex,
    numbers: Numbers,
}

/// Which edition of the rules took a run's answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edition {
    /// The edition of evidence that names none. Reads plain digits, even from an output that was cut off.
    #[default]
    First,
    /// Reads fractions, powers and LaTeX, and takes nothing from an unfinished thought.
    Second,
}

impl Edition {
    /// The edition that new runs use.
    pub const CURRENT: Self = Self::Second;
}

#[derive(Clone, Debug)]
enum Kind {
    LastNumber,
    Boxed,
    Letter(Vec<Regex>),
    Pattern(Regex),
}

impl Extract {
    /// The rule of this name, or with this pattern.
    pub fn new(rule: &str) -> Result<Self> {
        let compile = |pattern: &str| Regex::new(pattern).map_err(Error::new);
        let kind = match rule {
            "last_number" => Kind::LastNumber,
            "boxed" => Kind::Boxed,
            "letter" => Kind::Letter(LETTERS.into_iter().map(compile).collect::<Result<_>>()?),
            // A pattern without special characters could only match itself, so it is taken for a name.
            _ if rule.chars().all(|letter| letter.is_alphanumeric() || " _-".contains(letter)) => {
                bail!("there is no rule {}", quoted(rule); hint: "{RULES}")
            }
            _ if rule.len() > LONGEST_PATTERN => bail!("the rule has more than {LONGEST_PATTERN} bytes"),
            _ => Kind::Pattern(Regex::new(rule).map_err(|cause| {
                let cause = cause.to_string();
                let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
                error!("the rule {} is no regular expression: {cause}", quoted(rule); hint: "{RULES}")
            })?),
        };
        Ok(Self {
            name: rule.to_owned(),
            kind,
            edition: Edition::CURRENT,
            number: compile(NUMBER)?,
            numbers: Numbers::new()?,
        })
    }

    /// This rule as it was in `edition`.
    pub fn in_edition(self, edition: Edition) -> Self {
        Self { edition, ..self }
    }

    /// The rule's name or pattern.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the rule finds only numbers.
    pub fn is_numeric(&self) -> bool {
        matches!(self.kind, Kind::LastNumber)
    }

    /// What follows an output's reasoning.
    pub fn after_reasoning(output: &str) -> &str {
        let [open, close] = Completion::TAGS;
        // Some chat templates open the block in the prompt.
        let is_opened = output.contains(close) && !output.contains(open);
        Completion::split(output, is_opened, &[]).answer
    }

    /// The answer in an output, or an empty string if the rule finds none.
    pub fn answer(&self, output: &str, is_cut_off: bool) -> String {
        let text = Self::after_reasoning(output);
        let is_unfinished = is_cut_off && self.edition != Edition::First;
        if is_unfinished { self.opening(text) } else { self.find(text) }.unwrap_or_default()
    }

    /// The answer in a cut-off output. Such an output may be an unfinished thought, so it has an answer
    /// only if it opens with one and then goes on to something else.
    fn opening(&self, text: &str) -> Option<String> {
        let text = text.trim_start();
        match &self.kind {
            Kind::LastNumber | Kind::Boxed => None,
            Kind::Letter(patterns) => {
                let text = undressed(text);
                letter(&patterns[1..2], &text).map(str::to_owned)
            }
            Kind::Pattern(pattern) => {
                let found = pattern.find(text)?;
                self.find(text).filter(|_| found.start() == 0 && found.end() < text.len())
            }
        }
    }

    /// The answer in an expected text, or in each of a list. A text in which the rule finds none is
    /// the answer itself.
    pub fn expected(&self, expected: &Value) -> Result<Value> {
        let text = match expected {
            Value::String(text) => Self::after_reasoning(text),
            Value::Array(all) => {
                return all
                    .iter()
                    .map(|it| self.expected(it))
                    .collect::<Result<_>>()
                    .map(Value::Array);
            }
            other => return Ok(other.clone()),
        };
        let found = self.find(text);
        ensure!(
            found.is_some() || !self.is_numeric(),
            "the expected text {} does not end in a plain number", quoted(text.trim().lines().last().unwrap_or_default());
            hint: "choose another rule, or correct the row"
        );
        Ok(Value::String(found.unwrap_or_else(|| self.tidy(text))))
    }

    fn find(&self, text: &str) -> Option<String> {
        match &self.kind {
            Kind::LastNumber if self.edition != Edition::First => self.numbers.last(text),
            Kind::Letter(patterns) if self.edition != Edition::First => {
                let text = undressed(text);
                let is_denied = |it: &&str| {
                    ["not ", "not (", "n't "].iter().any(|no| text.contains(&format!("{no}{it}")))
                };
                let is_named = |it: &&str| letter(&patterns[..1], &text) == Some(it);
                letter(patterns, &text)
                    .filter(|it| is_named(it) || !is_denied(it))
                    .map(str::to_owned)
            }
            Kind::LastNumber => {
                let text = text.replace('−', "-").replace("-$", "-");
                self.number.find_iter(&text).last().map(|it| it.as_str().replace(',', ""))
            }
            Kind::Boxed => boxed(text).map(|inside| self.tidy(inside)),
            Kind::Letter(patterns) => letter(patterns, text).map(str::to_owned),
            Kind::Pattern(pattern) => {
                pattern.captures(text).map(|found| self.tidy(group(&found).as_str()))
            }
        }
    }

    /// Trims a text. A number loses its commas, its `$` and a final full stop.
    fn tidy(&self, text: &str) -> String {
        let text = text.trim();
        let bare = text.strip_suffix('.').unwrap_or(text).replace("\\$", "").replace('$', "");
        if self.edition != Edition::First {
            return self.numbers.whole(&bare).unwrap_or_else(|| text.to_owned());
        }
        match self.number.find(&bare).is_some_and(|number| number.len() == bare.len()) {
            true => bare.replace(',', ""),
            false => text.to_owned(),
        }
    }
}

/// A text without the markup around its letters, and with spaces for a script that has none.
fn undressed(text: &str) -> String {
    let text = LETTER_MARKUP.iter().fold(text.to_owned(), |text, markup| text.replace(markup, ""));
    let plain = |letter: char| match letter {
        '。' | '，' | '、' | '}' => ',',
        '（' => '(',
        '）' => ')',
        '：' => ':',
        _ if is_unspaced(letter) => '*',
        _ => letter,
    };
    text.chars().map(plain).collect::<String>().trim_end_matches(',').to_owned()
}

/// The first group that took part in a match, or else all of it.
fn group<'t>(found: &regex::Captures<'t>) -> regex::Match<'t> {
    found.iter().skip(1).flatten().next().unwrap_or(found.get_match())
}

/// The last letter that is called the answer; or else the only one that is named in some other way. A
/// letter that is followed by another, as in `B or C`, is no answer.
fn letter<'t>(patterns: &[Regex], text: &'t str) -> Option<&'t str> {
    let mut found =
        patterns.iter().map(|it| Vec::from_iter(it.captures_iter(text).map(|it| group(&it))));
    let named = found.next()?.pop().or_else(|| {
        let letters = found.find(|letters| !letters.is_empty())?;
        letters.iter().all(|letter| letter.as_str() == letters[0].as_str()).then(|| letters[0])
    })?;
    let mut after =
        text[named.end()..].split([' ', '(', ')', '*', ',', '.']).filter(|word| !word.is_empty());
    let is_letter = |word: &str| matches!(word.as_bytes(), [b'A'..=b'H']);
    let is_hedged =
        matches!(after.next(), Some("or" | "and")) && after.next().is_some_and(is_letter);
    (!is_hedged).then(|| named.as_str())
}

/// The inside of the last `\boxed{…}`, unless it is never closed.
fn boxed(text: &str) -> Option<&str> {
    let (_, rest) = text.rsplit_once(r"\boxed")?;
    let inside = rest.trim_start().strip_prefix('{')?;
    let mut depth = 1_usize;
    let closes = |letter: char| {
        depth = depth + usize::from(letter == '{') - usize::from(letter == '}');
        depth == 0
    };
    inside.find(closes).map(|end| &inside[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(rule: &str, cases: &[(&str, &str)]) {
        let rule = Extract::new(rule).unwrap();
        cases.iter().for_each(|(output, answer)| {
            assert_eq!(rule.answer(output, false), *answer, "{output}")
        });
    }

    #[test]
    fn the_last_number_is_found_after_the_reasoning() {
        check(
            "last_number",
            &[
                ("<think>1 + 1</think>\nIt costs $1,200.", "1200"),
                ("so 7</think>3-4", "4"),
                ("x = -0.5, or −.25", "-0.25"),
                ("a debt of -$30", "-30"),
                ("1,2345", "2345"),
                ("1.2e3", "1.2e3"),
                ("答えは-3です", "-3"),
                ("<think>maybe 12", ""),
            ],
        );
    }

    #[test]
    fn the_last_box_is_taken_whole() {
        check(
            "boxed",
            &[
                (r"\boxed{1} or $\boxed{\frac{x}{2}}$.", r"\frac{x}{2}"),
                (r"\boxed{\dfrac{1}{2}}", "0.5"),
                (r"\boxed{2{,}100}", "2100"),
                (r"\boxed {\$1,200}", "1200"),
                (r"\boxed{1,2}", "1,2"),
                (r"\boxed{1} so \boxed{\frac{1}", ""),
            ],
        );
    }

    #[test]
    fn a_letter_is_taken_only_where_one_is_meant() {
        check(
            "letter",
            &[
                (" B", "B"),
                ("C. Paris is A city", "C"),
                ("A good guess: the answer is **D**.", "D"),
                ("Answer: A because it is. No, the answer is (C)", "C"),
                ("The answer is A dog", ""),
                ("I think B, really", "B"),
                (r"\boxed{\text{E}}", "E"),
                ("ANSWER: $A$", "A"),
                (r"So it is \(\mathbf{C}\).", "C"),
                ("答案是B。", "B"),
                ("答えは（A）です", "A"),
                ("(A) or (B)", ""),
                ("It is A or B.", ""),
                ("The answer is B or C", ""),
                ("The answer is B and I am sure", "B"),
                ("U.S. law", ""),
                ("I am not sure", ""),
            ],
        );
    }

    #[test]
    fn a_pattern_gives_its_first_group_and_a_misspelled_name_is_none() {
        check(r"#### (-?[0-9.,]+)", &[("#### 1,200.\n#### 5", "1200"), ("1200", "")]);
        check("yes|no", &[("well, no", "no")]);
        for rule in ["last-number", "", "(", r"(?<=a)b"] {
            assert!(Extract::new(rule).is_err(), "{rule}");
        }
    }

    #[test]
    fn nothing_is_taken_from_an_unfinished_thought() {
        for (rule, output, answer) in [
            ("last_number", "Maybe it is 5? But wait, let me", ""),
            ("boxed", r"Perhaps \boxed{5}. No, wait", ""),
            ("letter", "The answer is B. Hmm, or", ""),
            ("letter", "B. Paris is the capital of", "B"),
            (r"(\d+)", "Maybe 5, or", ""),
            (r"(\d+)", " 12\n\nQ: What is", "12"),
            (r"(\d+)", "12", ""),
        ] {
            let rule = Extract::new(rule).unwrap();
            assert_eq!(rule.answer(output, true), answer, "{output}");
            assert_ne!(rule.in_edition(Edition::First).answer(output, true), "", "{output}");
        }
    }

    #[test]
    fn a_worked_solution_gives_its_answer_and_a_fraction_is_not_cut() {
        let expected = |rule, text: &str| Extract::new(rule).unwrap().expected(&text.into());
        assert_eq!(expected("last_number", "9 * 2 = 18\n#### 1,800"), Ok("1800".into()));
        assert_eq!(expected("boxed", " 1,800"), Ok("1800".into()));
        assert_eq!(expected("last_number", "3/4"), Ok("0.75".into()));
        for text in [r"so \sqrt{2}", "10:30", "many"] {
            assert!(expected("last_number", text).is_err(), "{text}");
        }
    }
}
