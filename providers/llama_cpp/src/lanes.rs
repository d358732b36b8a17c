//! The batch plan on llama.cpp's cache, where a cell belongs to a set of sequence ids: the lanes.

use llama_cpp_2::{context::LlamaContext, llama_batch::LlamaBatch, token::LlamaToken};
use pairproof_scoring::{Decoder, Limits, Result, Row, refuse};
use rayon::prelude::*;

use crate::log;

/// llama.cpp sums in another order for a lone row, and its repacked types have another kernel for what
/// is left over from groups of this many. So filler rows complete a batch.
const GROUP: usize = 4;
/// llama.cpp's K and IQ types have another kernel again for fewer rows than this.
const TILED_ROWS: usize = 8;
/// The most filler rows that a batch needs.
pub(crate) const FILLERS: usize = TILED_ROWS - 1;

/// The fewest rows that a filled batch has, for weights of these types.
pub(crate) fn fewest_rows(mut types: impl Iterator<Item: AsRef<str>>) -> usize {
    let is_tiled = |name: &str| name.ends_with("_K") || name.starts_with("IQ");
    if types.any(|name| is_tiled(name.as_ref())) { TILED_ROWS } else { GROUP }
}

pub(crate) struct Lanes<'a> {
    context: LlamaContext<'a>,
    batch: LlamaBatch<'static>,
    /// The sequence that each lane runs.
    owners: Vec<Option<usize>>,
    /// The lane of the sequence that started last, whose cells are kept for the next sequence to borrow.
    latest: usize,
    /// The spare lane of the filler rows, if batches are filled up.
    filler: Option<i32>,
    fewest_rows: usize,
}

impl<'a> Lanes<'a> {
    /// With `fewest_rows`, batches are filled up.
    pub(crate) fn new(
        context: LlamaContext<'a>,
        limits: Limits,
        fewest_rows: Option<usize>,
    ) -> Result<Self> {
        let lanes = limits.sequences.try_into()?;
        Ok(Self {
            context,
            batch: LlamaBatch::new(limits.batch_tokens + FILLERS, lanes),
            owners: vec![None; limits.sequences],
            latest: 0,
            filler: fewest_rows.map(|_| lanes),
            fewest_rows: fewest_rows.unwrap_or(0),
        })
    }

    /// How many filler rows a batch of `count` rows needs.
    fn missing(&self, count: usize) -> usize {
        match self.filler {
            Some(_) if count > 0 => count.next_multiple_of(GROUP).max(self.fewest_rows) - count,
            _ => 0,
        }
    }

    fn lane_of(&self, sequence: Option<usize>) -> Option<usize> {
        self.owners.iter().position(|owner| *owner == sequence)
    }

    /// Gives a sequence a lane that has the first `shared` tokens of the latest one: those in the
    /// cache, and those among the rows that are about to be computed.
    fn start(
        &mut self,
        sequence: usize,
        shared: u32,
        pending: &mut [(u32, Vec<i32>)],
    ) -> Result<usize> {
        let source = self.latest as i32;
        if self.owners[self.latest].is_none() {
            self.context.kv_cache_seq_rm(source, Some(shared), None)?;
        } else {
            let Some(free) = self.lane_of(None) else { refuse!("more sequences than lanes") };
            self.latest = free;
            if shared > 0 {
                self.context.kv_cache_seq_cp(source, free as i32, None, Some(shared))?;
            }
            for (position, lanes) in pending {
                lanes
                    .extend((*position < shared && lanes.contains(&source)).then_some(free as i32));
            }
        }
        self.owners[self.latest] = Some(sequence);
        Ok(self.latest)
    }
}

impl Decoder for Lanes<'_> {
    fn forward<T: Send>(
        &mut self,
        rows: &[Row<'_>],
        read: impl Fn(usize, &[f32]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let mut placed = Vec::new();
        for row in rows {
            let position = row.slots.len() as u32 - 1;
            let known = self.lane_of(Some(row.sequence));
            let lane = known.map_or_else(|| self.start(row.sequence, position, &mut placed), Ok)?;
            placed.push((position, vec![lane as i32]));
        }
        let predicting = (0..).zip(rows).filter(|(_, row)| row.predicts);
        let fillers = self.missing(rows.len());
        // Rows that need no prediction get one anyway, to fill up the group of rows that do.
        let mut spare = self.missing(predicting.clone().count());
        let mut predicts = |is_wanted: bool| {
            let is_spare = !is_wanted && spare > 0;
            spare -= usize::from(is_spare);
            is_wanted || is_spare
        };
        self.batch.clear();
        for (row, (position, lanes)) in rows.iter().zip(&placed) {
            let token = LlamaToken(row.token as i32);
            self.batch.add(token, *position as i32, lanes, predicts(row.predicts))?;
        }
        for (position, lane) in (0..).zip(self.filler.iter().cycle().take(fillers)) {
            self.batch.add(LlamaToken(0), position, &[*lane], predicts(false))?;
        }
        self.context.decode(&mut self.batch).map_err(log::explain)?;
        self.filler.map(|lane| self.context.kv_cache_seq_rm(lane, None, None)).transpose()?;
        let logits: Vec<_> = predicting.map(|(at, _)| self.context.get_logits_ith(at)).collect();
        Ok(logits.into_par_iter().enumerate().map(|(rank, logits)| read(rank, logits)).collect())
    }

    fn finish(&mut self, sequence: usize) -> Result<()> {
        let Some(lane) = self.lane_of(Some(sequence)) else { return Ok(()) };
        self.owners[lane] = None;
        if lane != self.latest {
            self.context.kv_cache_seq_rm(lane as i32, None, None)?;
        }
        Ok(())
    }
}
