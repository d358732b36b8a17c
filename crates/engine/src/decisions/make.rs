//! `decision make`: one decision for one input, or for each line of a stream.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use pairproof_canon::{Context, PrivateKey, Result, ensure};
use pairproof_decision::{Confirmation, Decided, Gatekeeper, INPUT_LIMIT, Input, Rules, Verdict};

use super::guard::{Guard, open_log};
use super::{is_whole, memory, name};

/// What to decide on, and by what.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MakeOptions {
    /// One JSON object, or one a line. `-` is standard input.
    pub input: PathBuf,
    /// A rules file, or the name of shipped rules. By default, `tools`.
    pub rules: Option<PathBuf>,
    /// The store. By default, the user's own.
    pub memory: Option<PathBuf>,
    /// A confirmation for the first input.
    pub confirmation: Option<PathBuf>,
    /// The key that signs each decision. By default, none is signed.
    pub signing_key: Option<PathBuf>,
    /// Whether each line is an input, and is answered before the next is read, whatever it holds.
    pub stream: bool,
    /// Called with the store's path if another program keeps it locked.
    pub on_wait: Option<fn(&Path)>,
    /// A log that gets each decision before it is delivered. Without `signing_key`, the user's own
    /// key signs that.
    pub log: Option<PathBuf>,
}

impl MakeOptions {
    /// Decides with every default.
    pub fn new(input: impl Into<PathBuf>) -> Self {
        Self {
            input: input.into(),
            rules: None,
            memory: None,
            confirmation: None,
            signing_key: None,
            stream: false,
            on_wait: None,
            log: None,
        }
    }
}

/// What became of all inputs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Made {
    /// The strictest verdict, if there was any input.
    pub strictest: Option<Verdict>,
}

/// Decides on each input, and hands each decision to `deliver` at once. A line that is no input is
/// refused by a decision too, so that answers stay in step with lines; a lone bad input is an error.
pub fn make_decisions(
    options: &MakeOptions,
    mut deliver: impl FnMut(Decided) -> Result<()>,
) -> Result<Made> {
    let rules = options.rules.as_deref().map_or_else(|| Rules::shipped("tools"), Rules::load)?;
    let mut gatekeeper =
        Gatekeeper::new(rules, memory(options.memory.as_deref())?.on_wait(options.on_wait));
    gatekeeper.key = options.signing_key.as_deref().map(PrivateKey::load).transpose()?;
    let log = options.log.as_deref().map(|log| open_log(log, options.signing_key.as_deref()));
    let guard = Guard { gatekeeper, log: log.transpose()?, dry_run: false };
    guard.check_store()?;
    let mut confirmation = options.confirmation.as_deref().map(Confirmation::load).transpose()?;
    let (mut lines, place, mut strictest) =
        (Lines::open(&options.input)?, name(&options.input), None);

    while let Some((number, mut text)) = lines.next().within(&place)? {
        let may_be_alone = strictest.is_none() && !options.stream;
        if may_be_alone && !is_whole(&text) {
            (&mut lines.reader).take(INPUT_LIMIT).read_to_end(&mut text).within(&place)?;
        }
        let (mut input, problem) = match Input::parse(&text, number).within(&place) {
            Ok(input) => (input, None),
            Err(error)
                if may_be_alone && (!is_whole(&text) || lines.is_over().within(&place)?) =>
            {
                return Err(error.with_hint(r#"an input is like {"actor": "me", "action": {"name": "search", "arguments": {}}}"#));
            }
            Err(error) => (Input::unreadable(&text)?, Some(error.to_string())),
        };

        if let Some(confirmation) = confirmation.take() {
            ensure!(
                input.confirmation.replace(confirmation).is_none(),
                "{place}: it has a `confirmation`, and `--confirmation` gives another"
            );
        }
        let mut decided = guard.decide(&input)?;
        if let Some(problem) = problem {
            decided.problems = vec![problem];
        }
        strictest = strictest.max(Some(decided.envelope.ir().gate.verdict));
        deliver(decided)?;
    }
    ensure!(strictest.is_some() || options.stream, "{place}: there is no input");
    Ok(Made { strictest })
}

/// The lines that are not blank, each with its number.
struct Lines {
    reader: Box<dyn BufRead>,
    number: usize,
}

impl Lines {
    fn open(path: &Path) -> Result<Self> {
        let reader: Box<dyn BufRead> = match path == "-" {
            true => Box::new(std::io::stdin().lock()),
            false => Box::new(BufReader::new(File::open(path).within(path.display())?)),
        };
        Ok(Self { reader, number: 0 })
    }

    /// Of a line past the limit, only enough is kept to show that it is.
    fn next(&mut self) -> Result<Option<(usize, Vec<u8>)>> {
        loop {
            let mut line = Vec::new();
            if (&mut self.reader).take(INPUT_LIMIT + 1).read_until(b'\n', &mut line)? == 0 {
                return Ok(None);
            }
            let is_cut = line.len() as u64 > INPUT_LIMIT && !line.ends_with(b"\n");
            if is_cut {
                self.reader.skip_until(b'\n')?;
            }
            self.number += 1;
            if is_cut || !line.trim_ascii().is_empty() {
                return Ok(Some((self.number, line)));
            }
        }
    }

    fn is_over(&mut self) -> Result<bool> {
        while let Some(byte) = self.reader.fill_buf()?.first().copied() {
            if !byte.is_ascii_whitespace() {
                return Ok(false);
            }
            self.number += usize::from(byte == b'\n');
            self.reader.consume(1);
        }
        Ok(true)
    }
}
