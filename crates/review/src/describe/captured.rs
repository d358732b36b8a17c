//! What a report says about captured evidence.

use std::borrow::Cow;

use pairproof_canon::Result;
use pairproof_canon::json::{self, Value};
use pairproof_canon::text::{counted, grouped, listed, quoted};
use pairproof_evidence::assessment::{
    Assessment, CLUSTER_KEY, MAX_SLICE_COLUMNS, MAX_SLICE_VALUES, Study,
};
use pairproof_evidence::captured::imported::{REPEATS, is_table};
use pairproof_evidence::captured::{
    AuthenticatedPack, DataContext, HostContext, ImportContext, MAX_RECORDS, ObstacleKind, Pair,
    Pairing, Run,
};
use pairproof_evidence::derived::{RAW_OUTPUT, SAMPLES, rule_of};
use pairproof_evidence::differences::{ComparisonFacts, Difference};
use pairproof_evidence::judged::Judge;
use pairproof_evidence::metrics::judge::REASON;
use pairproof_evidence::stopping::Replay;
use pairproof_evidence::{Side, Sides};
use pairproof_report::{Record, Report};

use super::choices::{self, Rankings};
use super::settings::{SAME_MODEL, own_settings, shown, side_by_side, text};
use super::{agreement, answers, divergence, host, imported, judge, scoring, server};
use crate::Json;

/// All that a report shows of a captured pack.
pub fn describe(pack: &AuthenticatedPack) -> Result<Report<'_>> {
    let (runs, digests, pairing) = (pack.runs(), pack.digests(), Pairing::new(pack.runs())?);
    let mut study = Study::of_captured(pack.policy(), &pairing, &pack.comparison().rows)?;
    let replay = Replay::of(&pairing, pack.policy());
    replay.apply_to(&mut study);
    let assessment = Assessment::of(&study);
    let (rankings, rule) = (Rankings::of(pack.policy()), rule_of(&runs.baseline));
    let mut records =
        Vec::from_iter(pairing.pairs.iter().map(|pair| record(pair, &rankings, rule.is_some())));
    let by_token = divergence::describe(pack.policy(), &pairing.pairs, &mut records);
    let (breaks, agreement) = agreement::describe(pack.policy(), &pairing.pairs, &mut records)
        .filter(|_| runs.baseline.service_identity.is_none())
        .unzip();
    let (server_caveats, server_notes) = server::describe(runs, &pairing.pairs, &study);
    let (judge_caveats, judge_notes) =
        judge::describe(&runs.baseline, &pairing.pairs, &study, &assessment.rows);
    let hosts = Sides::new(|side| HostContext::of(&runs[side]));
    let imports = Sides::new(|side| ImportContext::of(&runs[side])).both();

    let off_plan = |fault: &pairproof_canon::Error| {
        format!("The run did not keep to its plan of looks: {}.", fault.message())
    };
    let mut caveats = Vec::from_iter(replay.fault.as_ref().map(off_plan));
    caveats.extend(assessment.differences.iter().map(Difference::warning));
    caveats.extend(host_caveats(runs, &hosts));
    caveats.extend(server_caveats.into_iter().chain(breaks.into_iter().flatten()));
    caveats.extend(judge_caveats);
    caveats.extend(imports.iter().flat_map(imported::caveats));
    let is_unanswered =
        |pair: &Pair<'_>| Side::BOTH.iter().any(|side| pair[*side].is_cut_off_unanswered());
    if study.metrics.iter().any(|it| !it.reads_openings())
        || pairing.pairs.iter().any(is_unanswered)
    {
        caveats.extend(
            Side::BOTH
                .into_iter()
                .filter_map(|side| cut_off(side, &runs[side], hosts[side].is_some())),
        );
    }
    // A check-up that ran no model has findings in place of answers.
    let has_answers = assessment.checkup.is_none();
    caveats.extend(answers::warnings(&records, &assessment.rows, &study));
    let can_extract = rule.is_none() && (is_table(&runs.baseline) || hosts.baseline.is_some());
    for metric in pack.policy().metrics.iter().filter(|_| has_answers) {
        let own = scoring::warnings(metric.kind, &records, can_extract);
        caveats.extend(own.into_iter().filter(|it| !caveats.contains(it)).collect::<Vec<_>>());
    }
    caveats.extend(left_out(&assessment));
    caveats.extend((!study.unsliced.is_empty()).then(|| format!(
        "There are no slices for {}: the limit is {MAX_SLICE_COLUMNS} columns of {MAX_SLICE_VALUES} values each.",
        listed(&study.unsliced)
    )));
    caveats.extend(imported::doubts_on_margins(&study, &assessment.rows));

    let mut notes = judge_notes;
    notes.extend(rankings.flips(&pairing.pairs));
    notes.extend(agreement.into_iter().chain(server_notes));
    notes.extend(study.metrics.iter().filter(|it| !it.unjudged.is_empty()).map(|it| {
        let judged = grouped(it.scores.len() - it.unjudged.len());
        format!(
            "{} applies to {judged} of {}.",
            quoted(&it.name),
            counted(it.scores.len(), "record")
        )
    }));
    notes.extend(repeats(runs, imports.as_ref()));
    notes.extend(DataContext::of(&runs.baseline).into_iter().flat_map(|it| it.notes));
    notes.extend(rule.map(|rule| {
        format!("Each answer was taken from its output by the rule {}.", quoted(&rule))
    }));
    notes.extend(repeated_prompts(&study, &runs.baseline));
    notes.extend(HostContext::reuse_note(runs));
    if let Some(contexts) = &imports {
        notes.extend(imported::notes(contexts, &runs.baseline.source.name, &assessment.rows));
    }
    let mut facts = Sides::new(|side| facts(&runs[side], hosts[side].as_ref()));
    for (judge, side) in
        Judge::of(&runs.baseline).iter().flat_map(|it| Side::BOTH.map(|side| (it, side)))
    {
        let own = [
            ("judge", format!("{}, {}", judge.name, judge.digest)),
            ("rubric", judge.rubric.clone()),
        ];
        facts.get_mut(side).extend(own.map(|(name, it)| (name.to_owned(), it)));
    }
    let bindings = [
        ("manifest", pack.manifest_digest()),
        ("comparison", pack.manifest().comparison_id),
        ("request", digests.request_digest),
        ("policy", digests.policy_digest),
        ("baseline run", digests.baseline_run_digest),
        ("subject run", digests.subject_run_digest),
    ];
    Ok(Report {
        data: data(&study, &runs.baseline, hosts.baseline.is_some()),
        answers: answers::figures(&records).filter(|_| has_answers),
        by_token,
        assessment,
        study,
        records,
        capacity: MAX_RECORDS,
        diagnosis: None,
        obstacle: imports
            .and_then(|it| {
                it.baseline.obstacles.into_iter().find(|it| it.kind == ObstacleKind::TotalFell)
            })
            .map(|it| it.finding),
        notes,
        models: Sides::new(|side| label(&runs[side])),
        caveats,
        signer: pack.manifest().signing_key_fingerprint.map(|signer| signer.to_string()),
        own_settings: own_settings(&runs.baseline, &hosts),
        settings: side_by_side(&facts),
        bindings: bindings.map(|(name, digest)| (name.to_owned(), digest.to_string())).into(),
        limitations: pack.comparison().limitations.clone(),
    })
}

fn record<'a>(pair: &Pair<'a>, rankings: &Rankings<'a>, has_rule: bool) -> Record<'a> {
    let raw = pair.map(|record| record.context.get(RAW_OUTPUT).filter(|_| has_rule));
    let length = |output: &Value| {
        shortened_length(output).or(readable(output).map(|text| text.chars().count()))
    };
    Record {
        id: &pair.baseline.id,
        prompt: readable(&pair.baseline.input),
        expected: readable(&pair.baseline.expected),
        outputs: pair.map(|record| readable(&record.output)),
        raw_outputs: raw.map(|raw| raw?.as_str()),
        picks: rankings.picks(pair),
        parting: None,
        reason: pair.subject.context.get(REASON).and_then(Value::as_str),
        output_lengths: Sides::new(|side| {
            length(raw[side].unwrap_or(&pair[side].output)).unwrap_or(0)
        }),
        is_cut_off: pair.map(|record| record.is_cut_off()),
        errors: pair.map(|record| record.error.as_deref()),
    }
}

/// The end of a text that was too long to import whole.
fn shortened_end(value: &Value) -> Option<&str> {
    value.get("sha256").and(value.get("end"))?.as_str()
}

/// The length in bytes of a text that was too long to import whole.
fn shortened_length(value: &Value) -> Option<usize> {
    match value.get("sha256").and(value.get("bytes"))? {
        Value::Number(bytes) => Some(bytes.to_f64() as usize),
        _ => None,
    }
}

/// Text as it is, a conversation turn by turn, an image by its name, and anything else as JSON.
fn readable(value: &Value) -> Option<Cow<'_, str>> {
    let turn = |turn: &Value| {
        let spelled = json::convert(turn).map(|it: pairproof_abi::Message| it.spelled());
        Some(format!(
            "{}: {}",
            turn.get("role")?.as_str()?,
            spelled.as_deref().ok().or(turn.get("content")?.as_str())?
        ))
    };
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.into()),
        Value::Array(turns)
            if let Some(turns @ [_, ..]) =
                turns.iter().map(turn).collect::<Option<Vec<_>>>().as_deref() =>
        {
            Some(turns.join("\n").into())
        }
        _ if let Some((prompt, _)) = value.get("prompt").zip(value.get("request")) => {
            readable(prompt)
        }
        _ if let Some((prompt, lines)) = choices::split(value) => {
            Some(format!("{}{lines}", readable(prompt)?).trim_start().to_owned().into())
        }
        _ if let Some(name) = value.get("image").and_then(|image| image.get("name")?.as_str())
            && let Some(prompt) = value.get("prompt").and_then(Value::as_str) =>
        {
            Some(format!("image: [{name}]\nprompt: {prompt}").into())
        }
        _ if let Some(end) = shortened_end(value) => Some(format!("…{end}").into()),
        other => Some(text(other).into()),
    }
}

/// What the records are, for people.
fn data(study: &Study, run: &Run, is_from_host: bool) -> String {
    let count = counted(run.records.len(), "record");
    let named = if study.task == "default" { count } else { format!("{}, {count}", study.task) };
    match is_from_host {
        true => named,
        false if is_table(run) => format!("{named} from tables"),
        false => format!("{named} from {}", run.source.name),
    }
}

fn cut_off(side: Side, run: &Run, is_from_host: bool) -> Option<String> {
    let cut = Vec::from_iter(run.records.iter().filter(|record| record.is_cut_off()));
    let reasoned = cut.iter().filter(|it| it.context.get(HostContext::THINKING).is_some());
    let outputs = reasoned.map(|it| it.context.get(RAW_OUTPUT).unwrap_or(&it.output));
    let unanswered = outputs.filter(|output| output.as_str() == Some("")).count();
    let advice = match unanswered {
        0 if is_from_host => {
            " `--stop` ends an answer earlier, and `--max-tokens` allows a longer one.".to_owned()
        }
        0 => String::new(),
        _ if !is_from_host => {
            format!(" In {unanswered} it was still reasoning, and gave no answer.")
        }
        _ => format!(
            " In {unanswered} it was still reasoning, and gave no answer. Raise `--max-tokens`, or \
             shorten the reasoning with `--template-option enable_thinking=false` (Qwen, Gemma) or \
             `--template-option reasoning_effort=low` (gpt-oss)."
        ),
    };
    (!cut.is_empty()).then(|| {
        format!("The {side} was cut off in {} of {} answers.{advice}", cut.len(), run.records.len())
    })
}

fn left_out(assessment: &Assessment) -> Option<String> {
    let count = assessment.rows.iter().map(|row| row.cut_off).max().filter(|count| *count > 0)?;
    Some(format!(
        "Both sides were cut off and wrong in {}. Those show nothing, and are left out of the count.",
        counted(count, "record")
    ))
}

fn repeated_prompts(study: &Study, run: &Run) -> Option<String> {
    let is_clustered = study.clusters.iter().enumerate().any(|(index, first)| index != *first);
    let is_named = run.records.iter().any(|record| record.metadata.get(CLUSTER_KEY).is_some());
    (is_clustered && !is_named).then(|| {
        "Records with the same prompt and expected text are one cluster, unless `--cluster-by` names others.".to_owned()
    })
}

fn repeats(runs: &Sides<Run>, imports: Option<&Sides<ImportContext>>) -> Option<String> {
    let readings = imports.into_iter().flat_map(|it| it.baseline.metrics.iter());
    let reduced =
        readings.filter_map(|(name, it)| Some(format!("`{name}` by `{}`", it.repeats.as_ref()?)));
    let reduced: Vec<_> = reduced.collect();
    if !reduced.is_empty() {
        return Some(format!(
            "Repeats are combined as the tool combines them: {}.",
            reduced.join(", ")
        ));
    }
    let samples = Side::BOTH
        .iter()
        .flat_map(|side| &runs[*side].records)
        .filter_map(|it| it.context.get(SAMPLES));
    if let Some(most) =
        samples.map(|it| if let Value::Array(all) = it { all.len() } else { 0 }).max()
    {
        return Some(format!(
            "A server's score on a record is the mean of up to {}, and the first is shown.",
            counted(most, "answer")
        ));
    }
    let is_averaged =
        |record: &&pairproof_evidence::captured::Record| record.context.get(REPEATS).is_some();
    let counts = Side::BOTH.map(|side| runs[side].records.iter().filter(is_averaged).count());
    (counts != [0, 0]).then(|| format!(
        "Rows with one id were averaged as repeats, for {} of the baseline and {} of the subject.",
        counted(counts[0], "record"), counted(counts[1], "record")
    ))
}

/// What is doubtful about two runs that Pairproof made on the host.
fn host_caveats(runs: &Sides<Run>, hosts: &Sides<Option<HostContext>>) -> Vec<String> {
    let Some(hosts) = Sides::new(|side| hosts[side].as_ref()).both() else { return Vec::new() };
    let is_itself = runs.baseline.artifact_digest == runs.subject.artifact_digest
        && hosts.baseline.provider == hosts.subject.provider
        && hosts.baseline.settings == hosts.subject.settings;
    let mut caveats = host::caveats(hosts);
    let facts = ComparisonFacts::of(&runs.baseline);
    caveats.extend(
        (is_itself && !facts.is_one_source && facts.settings.is_empty())
            .then(|| SAME_MODEL.to_owned()),
    );
    caveats
}

/// What people call a run.
pub fn label(run: &Run) -> String {
    let service = || run.service_identity.as_ref().map(|service| service.label());
    HostContext::of(run)
        .map(|host| host.model)
        .or_else(service)
        .unwrap_or_else(|| run.run_id.to_string())
}

fn facts(run: &Run, host: Option<&HostContext>) -> Vec<(String, String)> {
    let mut facts =
        Vec::from_iter(run.artifact_digest.map(|it| ("artifact".to_owned(), it.to_string())));
    facts.push(("source".to_owned(), format!("{} {}", run.source.name, run.source.version)));
    if let Some(import) = ImportContext::of(run) {
        let choices = Json::default()
            .with("importer", import.importer)
            .with("on_error", import.failures.on_error)
            .with("intersect", import.intersect);
        facts.extend(json::convert(&choices).iter().flat_map(shown));
    }
    facts.extend(DataContext::of(run).and_then(|it| Some(("data".to_owned(), it.source?))));
    facts.extend(
        run.service_identity
            .iter()
            .flat_map(|it| it.facts())
            .map(|(name, it)| (name.to_owned(), it)),
    );
    if let Some(host) = host {
        facts.push(("provider".to_owned(), format!("{} {}", host.provider, host.provider_version)));
        facts.extend([shown(&host.settings), shown(&host.configuration)].concat());
    }
    facts
}
