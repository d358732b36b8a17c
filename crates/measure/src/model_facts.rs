//! Finding out what a model is like apart from its scores, on the host or in a container.

use pairproof_abi::traits::TurnEnd;
use pairproof_abi::{
    Description, Job, JobOptions, Message, Mode, Outcome, Plan, Prompt, Record, Roles, Settings,
};
use pairproof_evidence::differences::{ModelFacts, probes};

/// Questions with replies after which there is nothing left to say.
const COMPLETE_REPLIES: [(&str, &str); 5] = [
    ("What is the capital of France?", "The capital of France is Paris."),
    ("Hello!", "Hello! How can I help you today?"),
    ("Thanks, that is all.", "You're welcome! Have a great day."),
    ("What is 2 + 2? Answer in one sentence.", "2 + 2 equals 4."),
    ("Translate into German: Good morning.", "Guten Morgen."),
];
/// [`COMPLETE_REPLIES`] fit in a context of this length, under any usual template.
const SHORTEST_CONTEXT: u64 = 512;

/// Makes the provider report the model's traits when it checks this job.
pub fn ask_for_traits(job: &mut Job) {
    job.settings.traits = Some(probes::basic());
    job.settings.probes = Some(probes::further());
}

/// Takes a model's facts from its `identity` settings and from the plan of a job that asked for traits.
pub fn take_from(plan: &mut Plan, identity: &Settings) -> ModelFacts {
    ModelFacts {
        traits: plan.settings.findings.traits.take(),
        context_length: identity.get("context_length").and_then(serde_json::Value::as_u64),
        ..ModelFacts::default()
    }
}

/// What a provider has `told`, with what the model's `files` say.
pub fn joined(told: ModelFacts, files: ModelFacts) -> ModelFacts {
    ModelFacts {
        traits: told.traits,
        context_length: told.context_length,
        ending_nats: told.ending_nats,
        ..files
    }
}

/// For a chat model, the job that scores how readily it ends its turn, with the model and settings of `like`.
pub fn ending_job(facts: &ModelFacts, provider: &Description, like: &Job) -> Option<Job> {
    facts.traits.as_ref()?.turn_end.as_ref()?;
    let allowed = like.settings.context_length.map(|it| it as u64);
    let has_room = facts.context_length.into_iter().chain(allowed).all(|it| it >= SHORTEST_CONTEXT);
    let record = |(number, (question, reply)): (usize, &(&str, &str))| Record {
        id: format!("ending-{number}"),
        prompt: Prompt::Chat(vec![Message::new("user", question)]),
        target: Some((*reply).to_owned()),
        image: None,
    };
    let settings = JobOptions {
        // A template's options may leave the model in mid-thought, where no reply is complete.
        layout: Default::default(),
        roles: Roles { turn_end: Some(TurnEnd::Alone), ..Roles::default() },
        traits: None,
        probes: None,
        ..like.settings.clone()
    };
    (has_room && !provider.generation_only && !provider.images).then(|| Job {
        artifact: like.artifact.clone(),
        mode: Mode::Likelihood,
        records: COMPLETE_REPLIES.iter().enumerate().map(record).collect(),
        settings,
    })
}

/// The median surprisal in the outcomes of an [`ending_job`].
pub fn ending_nats<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> Option<f64> {
    let mut nats = Vec::from_iter(outcomes.filter_map(|it| Some(0.0 - it.logprob_sum?)));
    nats.sort_by(f64::total_cmp);
    nats.get(nats.len() / 2).copied()
}
