//! The batch plan on llama.cpp's cache, where a cell belongs to a set of sequence ids: the lanes.

use llama_cpp_2::{context::LlamaContext, llama_batch::LlamaBatch, token::LlamaToken};
use pairproof_scoring::{Decoder, Limits, Result, Row, refuse};
use rayon::prelude::*;

use crate::log;

pub(crate) struct Lanes<'a> {
    context: LlamaContext<'a>,
    batch: LlamaBatch<'static>,
    /// The sequence that each lane runs.
    owners: Vec<Option<usize>>,
    /// The lane of the sequence that started last. Its cells outlive that sequence, for the next to borrow.
    latest: usize,
}

impl<'a> Lanes<'a> {
    pub(crate) fn new(context: LlamaContext<'a>, limits: Limits) -> Result<Self> {
        let batch = LlamaBatch::new(limits.batch_tokens, limits.sequences.try_into()?);
        Ok(Self { context, batch, owners: vec![None; limits.sequences], latest: 0 })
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
        self.batch.clear();
        for (row, (position, lanes)) in rows.iter().zip(&placed) {
            self.batch.add(LlamaToken(row.token as i32), *position as i32, lanes, row.predicts)?;
        }
        self.context.decode(&mut self.batch).map_err(log::explain)?;
        let predicting = (0..).zip(rows).filter(|(_, row)| row.predicts);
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
