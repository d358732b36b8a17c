//! A server's replies to one unfinished run. The model behind a URL can change, so the replies lie
//! in that run's own folder and not in the store.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use pairproof_canon::{Context, Digest, Result, json};

use super::journal::{self, Segment};
use crate::server::Reply;

const PREFIX: &str = "replies-";

/// Replies by the digest of their request.
#[derive(Debug)]
pub struct ReplyJournal {
    folder: PathBuf,
    run: Digest,
    earlier: HashMap<Digest, Reply>,
    /// The segment that this run writes, begun with the first new reply.
    segment: Option<Segment>,
}

impl ReplyJournal {
    /// Opens the journal of the run with this digest, beneath `parent`.
    pub fn open(parent: &Path, run: Digest) -> Self {
        let (folder, mut earlier) = (parent.join(format!("{PREFIX}{}", run.hex())), HashMap::new());
        journal::read(&journal::segments(&folder), run, |request, reply, _| {
            earlier.extend(json::from_slice(reply).ok().map(|reply| (request, reply)));
        });
        Self { folder, run, earlier, segment: None }
    }

    /// The most replies that any run has beneath `parent`.
    pub fn most_replies(parent: &Path) -> usize {
        let count = |entry: std::fs::DirEntry| {
            let name = entry.file_name();
            let run = format!("sha256:{}", name.to_str()?.strip_prefix(PREFIX)?).parse().ok()?;
            Some(Self::open(parent, run).earlier.len())
        };
        std::fs::read_dir(parent)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(count)
            .max()
            .unwrap_or(0)
    }

    /// The reply that a request got before the run was cut off.
    pub fn earlier(&self, request: Digest) -> Option<&Reply> {
        self.earlier.get(&request)
    }

    /// Removes the replies from before the interruption, for when they came from another model.
    pub fn discard(&mut self) -> Result<()> {
        (self.earlier, self.segment) = Default::default();
        std::fs::remove_dir_all(&self.folder).within(self.folder.display())
    }

    /// Stores a new reply.
    pub fn keep(&mut self, request: Digest, reply: &Reply) -> Result<()> {
        let segment = match &mut self.segment {
            Some(segment) => segment,
            none => none.insert(
                Segment::begin(&self.folder, self.run, None).within(self.folder.display())?,
            ),
        };
        segment.append(&[(request, reply)]).map(drop).within(self.folder.display())
    }
}
