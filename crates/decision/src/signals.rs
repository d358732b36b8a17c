//! Signals: a lossy view of an IR for other systems. Signals never replace the IR.

use serde::Serialize;

use crate::Ir;

/// One thing that an IR shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Signal {
    /// The signal's name, such as `decision_emitted`.
    pub code: String,
    /// Who emitted the signal.
    pub origin: String,
    /// Always `ACTIVE`.
    pub state: &'static str,
    /// What the signal is about.
    pub subject_ref: &'static str,
    /// When the signal arose, in the episode's own time.
    pub temporal_anchor: &'static str,
}

/// The IR's signals, each once and in a fixed order. `origin` defaults to `unknown`.
pub fn signals(ir: &Ir, origin: Option<&str>) -> Vec<Signal> {
    let (state, verdict) = (ir.state.as_ref(), format!("gate_{}", ir.gate.verdict));
    let codes = [
        (state.is_some_and(|it| it.projection_valid != Some(false)), "projection_valid"),
        (state.is_some_and(|it| it.projection_valid == Some(false)), "projection_invalid"),
        (
            state.is_some_and(|it| it.stable == Some(false) || it.early_warning),
            "early_warning_detected",
        ),
        (true, "decision_emitted"),
        (!ir.decision.conflicts.is_empty(), "conflict_detected"),
        (!ir.decision.uncertainty_frames.is_empty(), "uncertainty_detected"),
        (true, &verdict),
        // Only an export has this score: normalizing erases it.
        (
            ir.gate.instability_score.as_ref().is_some_and(|score| score.to_f64() > 0.7),
            "instability_detected",
        ),
    ];
    let signal = |(_, code): (bool, &str)| Signal {
        code: code.to_owned(),
        origin: origin.unwrap_or("unknown").to_owned(),
        state: "ACTIVE",
        subject_ref: "timeline:entry:ir",
        temporal_anchor: "t0",
    };
    codes.into_iter().filter(|(holds, _)| *holds).map(signal).collect()
}
