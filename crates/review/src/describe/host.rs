//! What is doubtful about runs on the host.

use pairproof_canon::json::{self, Value};
use pairproof_canon::text::quoted;
use pairproof_evidence::captured::{HostContext, Isolation, ServerContext};
use pairproof_evidence::{Side, Sides};

/// What a reader must know before trusting a comparison of these sides.
pub fn caveats(sides: Sides<&HostContext>) -> Vec<String> {
    let show = |side: Side, key: &str| match sides[side].settings.get(key) {
        None | Some(Value::Null) => "none".to_owned(),
        Some(Value::String(text)) => quoted(text),
        Some(other) => json::to_string(other).unwrap_or_default(),
    };
    let is_worker = sides.map(|it| it.provider != ServerContext::PROVIDER);
    let mut caveats = Vec::new();
    let (old, new) = (show(Side::Baseline, "bos"), show(Side::Subject, "bos"));
    if old != new && is_worker.baseline && is_worker.subject {
        caveats.push(format!(
"The sides differ in BOS handling: prompts begin with {old} for the baseline and {new} for the subject. \
             That alone can move scores. `--bos always` or `--bos never` aligns plain prompts."
));
    }
    for side in Side::BOTH {
        let Isolation { files, network } = sides[side].isolation;
        let needs_sockets = sides[side].provider == "tensorrt_llm";
        let cause = if needs_sockets { "its library needs sockets" } else { "no seccomp" };
        let open = [
            (files, "other files (no Landlock)".to_owned()),
            (network, format!("the network ({cause})")),
        ];
        caveats.extend(open.iter().filter(|(enforced, _)| !enforced && is_worker[side]).map(
            |(_, what)| format!("The system could not keep the {side}'s worker from {what}."),
        ));
        caveats.extend(sides[side].warnings.iter().map(|it| format!("For the {side}, {it}")));
        caveats.extend(sides[side].doubts.iter().cloned());
    }
    caveats
}
