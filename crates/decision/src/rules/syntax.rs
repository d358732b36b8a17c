//! From a condition's text to its tree.

use cel::common::ast::{Expr, IdedExpr};
use cel::parser::{Parser, PrattParser};
use pairproof_canon::{Result, error};

const MAX_NESTING: u16 = 32;

/// The interpreter has two parsers. The full one defines the language, but takes longer to start than a
/// whole hook may. So the quick one reads the usual conditions, and a test holds it to the same trees.
pub(super) fn parse(source: &str) -> Result<IdedExpr> {
    quickly(source).map_or_else(|| fully(source), Ok)
}

fn quickly(source: &str) -> Option<IdedExpr> {
    let parser = PrattParser::new().max_recursion_depth(MAX_NESTING / 2);
    let tree = is_usual(source).then(|| parser.enable_ident_escape_syntax(false).parse(source));
    tree?.ok().filter(|tree| is_within(tree, MAX_NESTING - 8))
}

/// The quick parser does not count the levels of a chain, such as `a + b + c`.
fn is_within(tree: &IdedExpr, levels: u16) -> bool {
    let fits = |child: &IdedExpr| levels > 0 && is_within(child, levels - 1);
    match &tree.expr {
        Expr::Ident(_) | Expr::Literal(_) => true,
        Expr::Select(select) => fits(&select.operand),
        Expr::List(list) => list.elements.iter().all(fits),
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).all(fits),
        Expr::Comprehension(fold) => fits(&fold.iter_range) && fits(&fold.loop_step),
        _ => false,
    }
}

/// The parsers differ on minus signs, braces, escapes, prefixes of literals, rare white space, and
/// how many parentheses may open at once.
fn is_usual(source: &str) -> bool {
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let (mut rest, mut tokens, mut opened) = (source, 0, 0);
    while let Some(letter) = rest.chars().next() {
        let length = match letter {
            ' ' | '\n' => {
                rest = &rest[1..];
                continue;
            }
            _ if rest.starts_with("r\"") => string_length(&rest[1..], "\r\n").map(|it| it + 1),
            '"' | '\'' => string_length(rest, "\r\n\\"),
            _ if is_word(letter) => {
                let (word, after) =
                    rest.split_at(rest.find(|it| !is_word(it)).unwrap_or(rest.len()));
                let is_odd_number =
                    letter.is_ascii_digit() && word.contains(|it: char| !it.is_ascii_digit());
                (!is_odd_number && !after.starts_with(['"', '\''])).then_some(word.len())
            }
            _ => "()[],.:?<>=!&|+*%".contains(letter).then_some(1),
        };
        tokens += 1;
        opened = if letter == '(' { opened + 1 } else { 0 };
        match length {
            Some(length) if tokens <= 1024 && opened < 3 => rest = &rest[length..],
            _ => return false,
        }
    }
    true
}

/// Of the string that `text` begins with, unless it has one of these letters, or a quote follows.
fn string_length(text: &str, excluded: &str) -> Option<usize> {
    let (quote, rest) = text.split_at(1);
    let (inner, after) = rest.split_once(quote)?;
    let is_plain = !inner.contains(|it| excluded.contains(it)) && !after.starts_with(['"', '\'']);
    is_plain.then_some(inner.len() + 2)
}

fn fully(source: &str) -> Result<IdedExpr> {
    let parser = Parser::new().max_recursion_depth(MAX_NESTING).enable_ident_escape_syntax(false);
    parser.parse(source).map_err(|faults| match faults.errors.first() {
        Some(fault) => error!(
            "not CEL, at line {}, column {} of the condition: {}",
            fault.pos.0, fault.pos.1, fault.msg
        ),
        None => error!("not CEL"),
    })
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use regex_lite::Regex;

    use super::{IdedExpr, fully, quickly};
    use crate::Rules;

    /// The parsers number their nodes in different orders, and nothing reads those numbers.
    fn shape(tree: &IdedExpr) -> String {
        static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"id: \d+").unwrap());
        ID.replace_all(&format!("{tree:?}"), "").into_owned()
    }

    fn condition() -> impl Strategy<Value = String> {
        let words = r#"a b.c .a true null in if as 0 1 007 1u 0x1F 0X1 1.5 .5 1. 1e3 1e999 9223372036854775807
            9223372036854775808 '' 'a' "é" '\n' '\x41' '\101' '\u00e9' '\q' '\?' r'\d' R"\" b'a' b'\xff' br'a' rb'a'
            '''a''' """a"b""" r'''\''' '\'' [] {} a{} `a` é"#;
        let words = prop::sample::select(Vec::from_iter(words.split_whitespace()));
        let text = r#"(r|b|)('|"|'''|""")[\\'"anux0178é \n\r]{0,6}('|"|'''|""")"#;
        let leaf =
            prop_oneof![8 => words.prop_map(str::to_owned), 1 => text, 1 => "[0-9xXeEu.+-]{1,5}"];
        let forms = "A && B;A || B;A && B && C && A && B;A || B && C || A;A == B;A != B;A < B;A >= B;A in B;\
            A + B;A-B;A * B;A / B % C;!A;-A;(A);A ? B : C;A.f;A[B];f(A, B);A.f(B);f();[A, B];[A,];[,];{A: B};\
            {A: B,};has(A.f);has(A);A.all(x, B);A.exists(x, B);A.exists_one(x, B);A.map(x, B);A.map(x, B, C);\
            A.filter(x, B);A.all(B, C);A // c\n;A\n;\tA;AB;A B;A.?f;A[?B];A.B;A,;f(A,);\x0cA;\x0bA";
        let forms = prop::sample::select(Vec::from_iter(forms.split(';')));
        leaf.prop_recursive(4, 12, 3, move |inner| {
            (forms.clone(), [inner.clone(), inner.clone(), inner]).prop_map(|(form, parts)| {
                let part = |letter| {
                    "ABC".find(letter).map_or(String::from(letter), |at| parts[at].clone())
                };
                form.chars().map(part).collect()
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(22), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_the_quick_parser_reads_the_full_one_reads_alike(sources in prop::collection::vec(condition(), 20)) {
            for source in sources {
                if let Some(quick) = quickly(&source) {
                    prop_assert_eq!(fully(&source).ok().as_ref().map(shape), Some(shape(&quick)), "{}", source);
                }
            }
        }
    }

    #[test]
    fn long_and_deep_conditions_are_read_alike() {
        let forms = [
            ("a||", ""),
            ("a+", ""),
            ("a<", ""),
            ("a.", ""),
            ("!", ""),
            ("a?a:", ""),
            ("", "[0]"),
            ("", ".f()"),
            ("(", ")"),
            ("[", "]"),
            ("f(", ")"),
            ("a.all(x,", ")"),
        ];
        for (before, after) in forms {
            for times in [3, 8, 15, 16, 17, 33, 200] {
                let source = format!("{}a{}", before.repeat(times), after.repeat(times));
                if let Some(quick) = quickly(&source) {
                    assert_eq!(
                        fully(&source).ok().as_ref().map(shape),
                        Some(shape(&quick)),
                        "{source}"
                    );
                }
            }
        }
    }

    #[test]
    fn the_quick_parser_reads_all_shipped_rules_alike() {
        for (name, _) in crate::rules::SHIPPED {
            for rule in Rules::shipped(name).unwrap().set.rules {
                assert_eq!(
                    shape(&quickly(&rule.when).unwrap()),
                    shape(&fully(&rule.when).unwrap())
                );
            }
        }
    }
}
