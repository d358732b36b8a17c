//! The simple commands of a shell line, where the text alone says what they are.

use brush_parser::ast::{
    Command, CommandPrefixOrSuffixItem as Item, IoFileRedirectKind as Direction,
    IoFileRedirectTarget as Target, IoRedirect, SimpleCommand, Word,
};
use brush_parser::word::{self, WordPiece};
use brush_parser::{ParserOptions, Token, parse_tokens, uncached_tokenize_str};
use pairproof_canon::text::quoted;
use pairproof_canon::{Result, bail, ensure, error};

use super::words::is_in;

const MAX_LENGTH: usize = 16 * 1024;

/// Keywords that begin a construct that can nest.
const KEYWORDS: &str = "[[ case coproc for function if select until while {";
/// Commands that run text as code, or change what later words mean.
const INDIRECT: &str = ". alias bash builtin command dash declare enable env eval exec export fc fish \
    getopts hash ksh let local mapfile read readarray readonly set sh shopt source trap typeset \
    unalias unset xargs zsh";

/// Each command as its words. A redirection is a command of its own, `> FILE` or `< FILE`, so that a
/// rule that lists what may run allows none by oversight.
pub(super) fn commands(line: &str) -> Result<Vec<Vec<String>>> {
    let options = ParserOptions { enable_extended_globbing: false, ..ParserOptions::default() };
    let program = parse_tokens(&flat_tokens(line, &options)?, &options)
        .map_err(|_| error!("the shell line is not well formed"))?;
    let mut reader = Reader { options, commands: Vec::new() };
    let lists = program.complete_commands.iter().flat_map(|list| &list.0);
    for (_, pipeline) in lists.flat_map(|item| item.0.iter()) {
        for command in &pipeline.seq {
            let Command::Simple(simple) = command else {
                bail!("the shell line has a compound command")
            };
            reader.read(simple)?;
        }
    }
    ensure!(!reader.commands.is_empty(), "the shell line has no command");
    Ok(reader.commands)
}

/// Tokenizes a line, refusing anything that nests, because the parser recurses and backtracks without limit.
fn flat_tokens(line: &str, options: &ParserOptions) -> Result<Vec<Token>> {
    ensure!(line.len() <= MAX_LENGTH, "the shell line is longer than {MAX_LENGTH} bytes");
    ensure!(
        !line.contains(|letter: char| letter.is_control() && !"\n\t".contains(letter)),
        "the shell line has a control character"
    );
    let joined = line.replace("\\\n", "");
    if let Some(mark) = ["$(", "${", "$[", "<<"].into_iter().find(|mark| joined.contains(mark)) {
        bail!("the shell line has `{mark}`");
    }
    let tokens = uncached_tokenize_str(line, &options.tokenizer_options())
        .map_err(|_| error!("the shell line is not well formed"))?;
    let mut begins_command = true;
    for (at, token) in tokens.iter().enumerate() {
        let text = token.to_str();
        let is_operator = matches!(token, Token::Operator(..));
        let nests = if is_operator { text == "(" } else { begins_command && is_in(KEYWORDS, text) };
        ensure!(!nests, "the shell line has {}", quoted(text));
        // The parser takes `a[` for an array's element, and panics at `~` with a large number.
        let after_name = text.trim_start_matches(|it: char| it.is_alphanumeric() || it == '_');
        ensure!(
            !text.starts_with('~') && !after_name.starts_with('['),
            "the shell would expand {}",
            quoted(text)
        );
        // Shells differ on a descriptor of several digits, and the parser panics at a large one.
        if let Some(Token::Operator(next, place)) = tokens.get(at + 1) {
            let is_number = text.len() > 1 && text.bytes().all(|byte| byte.is_ascii_digit());
            let is_joined = token.location().end.index == place.start.index;
            ensure!(
                !(is_number && is_joined && next.starts_with(['<', '>'])),
                "the shell line redirects a descriptor above 9"
            );
        }
        begins_command = is_operator || (begins_command && is_in("! time -p", text));
    }
    Ok(tokens)
}

struct Reader {
    options: ParserOptions,
    commands: Vec<Vec<String>>,
}

impl Reader {
    fn read(&mut self, command: &SimpleCommand) -> Result<()> {
        let mut words: Vec<String> =
            command.word_or_name.iter().map(|name| self.literal(name)).collect::<Result<_>>()?;
        let mut redirections = Vec::new();
        for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
            let Item::IoRedirect(redirect) = item else { bail!("the shell line sets a variable") };
            redirections.extend(self.redirection(redirect)?);
        }
        let suffix = command.suffix.as_ref().map_or(&[][..], |suffix| &suffix.0);
        for (at, item) in suffix.iter().enumerate() {
            // To dash, `&>` ends the command, and any word after the file begins another.
            let is_both = matches!(item, Item::IoRedirect(IoRedirect::OutputAndError(..)));
            ensure!(!is_both || at + 1 == suffix.len(), "the command goes on after `&>`");
            match item {
                Item::Word(word) | Item::AssignmentWord(_, word) => words.push(self.literal(word)?),
                Item::IoRedirect(redirect) => redirections.extend(self.redirection(redirect)?),
                Item::ProcessSubstitution(..) => bail!("the shell line has a substitution"),
            }
        }
        if let Some(name) = words.first() {
            let program = name.rsplit('/').next().unwrap_or(name);
            // With `-v`, `printf` and `test` evaluate an array's index, which can hold a substitution.
            let names_variable =
                is_in("printf test", program) && words.iter().any(|word| word.starts_with("-v"));
            ensure!(
                !is_in(INDIRECT, program) && !names_variable,
                "what {} does cannot be told from the line",
                quoted(name)
            );
            self.commands.push(words);
        }
        self.commands.extend(redirections);
        Ok(())
    }

    /// A redirection as `[sign, file]`, or `None` if it touches no file, as with `2>&1` and `>/dev/null`.
    fn redirection(&self, redirect: &IoRedirect) -> Result<Option<Vec<String>>> {
        let (sign, file) = match redirect {
            IoRedirect::File(_, Direction::Read, Target::Filename(file)) => ("<", file),
            IoRedirect::File(_, _, Target::Duplicate(to)) if is_in("0 1 2 -", &to.value) => {
                return Ok(None);
            }
            IoRedirect::File(_, _, Target::Filename(file))
            | IoRedirect::OutputAndError(file, _) => (">", file),
            _ => bail!("the shell line has a redirection that cannot be told"),
        };
        let file = self.literal(file)?;
        Ok((file != "/dev/null").then(|| vec![sign.to_owned(), file]))
    }

    /// The word without its quotes, unless Bash or Zsh would expand any of it.
    fn literal(&self, word: &Word) -> Result<String> {
        let expands = || error!("the shell would expand {}", quoted(&word.value));
        let mut text = String::new();
        for part in word::parse(&word.value, &self.options).map_err(|_| expands())? {
            match &part.piece {
                WordPiece::Text(bare) if is_inert(bare, text.is_empty()) => text += bare,
                WordPiece::SingleQuotedText(inner) => text += inner,
                WordPiece::EscapeSequence(escape) => text.extend(escape.chars().skip(1)),
                WordPiece::DoubleQuotedSequence(parts) => {
                    let mut unescaped = String::new();
                    for part in parts {
                        match &part.piece {
                            WordPiece::Text(inner) => {
                                text += inner;
                                unescaped += inner;
                            }
                            WordPiece::EscapeSequence(it) => text.extend(it.chars().skip(1)),
                            _ => return Err(expands()),
                        }
                    }
                    if has_parameter(&unescaped) {
                        return Err(expands());
                    }
                }
                _ => return Err(expands()),
            }
        }
        Ok(text)
    }
}

/// Whether text outside quotes stands for itself. An operator or a blank in it shows that the
/// tokenizer has misread a quote.
fn is_inert(text: &str, begins_word: bool) -> bool {
    let is_special = |letter: char| "$`*?[{;&|<>() \t\n".contains(letter);
    let is_lookup = begins_word && text.starts_with(['~', '=']);
    !(is_lookup || text.contains(is_special) || text.contains("=~") || text.contains(":~"))
}

/// Whether quoted text may expand, even as Zsh's `$=name`, which the parser misses. A regex's `$` is harmless.
fn has_parameter(text: &str) -> bool {
    let is_harmless = |rest: &str| rest.is_empty() || rest.starts_with(['|', ')', '/', ' ']);
    text.contains('`') || text.match_indices('$').any(|(at, _)| !is_harmless(&text[at + 1..]))
}
