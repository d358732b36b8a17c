//! Logs in the forms that lm-eval, Inspect and promptfoo write.

use std::io::Write;

use serde_json::{Value, json};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::World;

const TIME: &str = "2026-01-31T17-00-00.000001";

impl World {
    /// An lm-eval run of three tasks with 20 documents each, of which the first `wrong` are answered wrongly.
    pub(crate) fn lm_eval(&self, folder: &str, wrong: usize) {
        let line = |id: usize, filter: &str, target: String, arguments: Value, mut rest: Value| {
            let names: Vec<_> = rest
                .as_object()
                .unwrap()
                .keys()
                .filter(|key| !key.contains("resps"))
                .cloned()
                .collect();
            let own = json!({
                "doc_id": id, "doc": {"topic": (["even", "odd"][id % 2])}, "target": target, "arguments": arguments,
                "filter": filter, "metrics": names, "doc_hash": format!("d{id}"), "prompt_hash": format!("p{id}"), "target_hash": format!("t{id}"),
            });
            rest.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
            format!("{rest}\n")
        };
        let sum = |(filter, id): (&str, usize)| {
            // The lenient filter forgives the first mistake, which is an empty generation.
            let is_right = id >= wrong || (filter == "lenient" && id == 0);
            let arguments = json!({"gen_args_0": {"arg_0": format!("{id} + 1 ="), "arg_1": {"until": ["\n"], "max_gen_toks": 8}}});
            let (text, found) = if id < wrong {
                (String::new(), "[invalid]".to_owned())
            } else {
                (format!(" {}", id + 1), (id + 1).to_string())
            };
            line(
                id,
                filter,
                (id + 1).to_string(),
                arguments,
                json!({"resps": [[text]], "filtered_resps": [found], "exact_match": f64::from(is_right)}),
            )
        };
        let choice = |id: usize| {
            let choices = &[" no", " yes", " maybe", " never"][..3 + id % 2];
            let arguments = choices.iter().enumerate().map(|(at, it)| {
                (
                    format!("gen_args_{at}"),
                    json!({"arg_0": format!("Is {id} a number?"), "arg_1": it}),
                )
            });
            let likelihoods: Vec<_> = (0..choices.len())
                .map(|at| {
                    json!([if at == usize::from(id >= wrong) { "-0.5" } else { "-10.25" }, "False"])
                })
                .collect();
            let nested: Vec<_> = likelihoods.iter().map(|it| [it]).collect();
            line(
                id,
                "none",
                "1".to_owned(),
                Value::Object(arguments.collect()),
                json!({"resps": nested, "filtered_resps": likelihoods, "acc": f64::from(id >= wrong)}),
            )
        };
        let (bytes, likelihood) =
            (|id: usize| 10.0 * (id + 1) as f64, |id: usize| -((20 + id + wrong) as f64));
        let text = |id: usize| {
            let pair = |count| json!([likelihood(id), count]);
            let scores = json!({"resps": [[likelihood(id).to_string()]], "word_perplexity": pair(3.0), "bits_per_byte": pair(bytes(id))});
            line(
                id,
                "none",
                format!("text {id}"),
                json!({"gen_args_0": {"arg_0": format!("text {id}")}}),
                scores,
            )
        };
        let by_filter = ["strict", "lenient"]
            .into_iter()
            .flat_map(|filter| (0..20).map(move |id| (filter, id)));
        for (task, lines) in [
            ("add_one", by_filter.map(sum).collect::<String>()),
            ("yes_no", (0..20).map(choice).collect()),
            ("text", (0..20).map(text).collect()),
        ] {
            self.write(&samples(folder, task), lines);
        }
        let (right, loss) = (1.0 - wrong as f64 / 20.0, -(0..20).map(likelihood).sum::<f64>());
        let summary = json!({
            "results": {
                "add_one": {"alias": "add_one", "sample_len": 20, "exact_match,strict": right, "exact_match_stderr,strict": 0.1, "exact_match,lenient": (right + 0.05).min(1.0)},
                "yes_no": {"name": "yes_no", "acc,none": right},
                "text": {"word_perplexity,none": (loss / 60.0).exp(), "word_perplexity_stderr,none": "N/A", "bits_per_byte,none": loss / (0..20).map(bytes).sum::<f64>() / 2_f64.ln()},
            },
            "configs": {}, "config": {"device": "cuda:0"}, "model_name": folder, "lm_eval_version": "0.4.13",
            "higher_is_better": {"add_one": {"exact_match": true}, "yes_no": {"acc": true}, "text": {"word_perplexity": false, "bits_per_byte": false}},
            "n-samples": {"add_one": {"effective": 20}, "yes_no": {"effective": 20}, "text": {"effective": 20}},
        });
        self.write(&format!("{folder}/model/results_{TIME}.json"), summary.to_string());
    }

    /// An lm-eval run of generative tasks, each with every document's scores by metric. A total is the
    /// mean where the scores are numbers; `edit` may change the totals.
    pub(crate) fn lm_eval_of(
        &self,
        folder: &str,
        tasks: &[(&str, Vec<Value>)],
        edit: impl FnOnce(&mut Value),
    ) {
        let mut summary = json!({"results": {}, "configs": {}, "model_name": folder});
        for (task, documents) in tasks {
            let line = |(id, scores): (usize, &Value)| {
                let mut line = json!({
                    "doc_id": id, "doc": {}, "target": "yes", "filter": "none", "resps": [[format!("answer {id}")]],
                    "arguments": {"gen_args_0": {"arg_0": format!("Question {id}"), "arg_1": {}}},
                    "metrics": Vec::from_iter(scores.as_object().unwrap().keys()),
                });
                line.as_object_mut().unwrap().extend(scores.as_object().unwrap().clone());
                format!("{line}\n")
            };
            self.write(
                &samples(folder, task),
                documents.iter().enumerate().map(line).collect::<String>(),
            );
            summary["n-samples"][task] =
                json!({"original": documents.len(), "effective": documents.len()});
            for metric in documents[0].as_object().unwrap().keys() {
                let sum: Option<f64> = documents.iter().map(|it| it[metric].as_f64()).sum();
                summary["results"][task][format!("{metric},none")] =
                    json!(sum.map(|sum| sum / documents.len() as f64));
                summary["higher_is_better"][task][metric] = json!(true);
            }
        }
        edit(&mut summary);
        self.write(&totals(folder), summary.to_string());
    }

    /// An Inspect archive of these samples, in this order, with decoys in its journal and summaries.
    pub(crate) fn inspect_archive(&self, path: &str, log: &Value, method: CompressionMethod) {
        let mut archive = ZipWriter::new(std::io::Cursor::new(Vec::new()));
        let samples = log["samples"].as_array().unwrap().iter();
        let samples = samples.map(|it| {
            (
                format!(
                    "samples/{}_epoch_{}.json",
                    it["id"].to_string().trim_matches('"'),
                    it["epoch"]
                ),
                it.clone(),
            )
        });
        let decoy = json!([{"id": "decoy", "epoch": 1, "input": "", "completed": true, "scores": {"match": {"value": "C"}}}]);
        let header = json!({"version": 2, "status": log["status"], "eval": log["eval"], "results": log["results"]});
        let members = [("_journal/start.json".to_owned(), json!({}))].into_iter().chain(samples);
        let ending = [
            ("_journal/summaries/1.json", decoy.clone()),
            ("summaries.json", decoy),
            ("header.json", header),
        ];
        for (name, value) in members.chain(ending.map(|(name, value)| (name.to_owned(), value))) {
            archive
                .start_file(name, SimpleFileOptions::default().compression_method(method))
                .unwrap();
            archive.write_all(value.to_string().replace("\"bare NaN\"", "NaN").as_bytes()).unwrap();
        }
        self.write(path, archive.finish().unwrap().into_inner());
    }
}

pub(crate) fn samples(folder: &str, task: &str) -> String {
    format!("{folder}/model/samples_{task}_{TIME}.jsonl")
}

pub(crate) fn totals(folder: &str) -> String {
    format!("{folder}/model/results_{TIME}.json")
}

/// So many documents with the metric `acc`, of which the first `wrong` score 0.
pub(crate) fn accuracies(count: usize, wrong: usize) -> Vec<Value> {
    (0..count).map(|id| json!({"acc": f64::from(id >= wrong)})).collect()
}

/// An Inspect log. Each item has a value of `match` for each epoch, and null is an error.
pub(crate) fn inspect(model: &str, items: &[&[Value]], reported: f64) -> Value {
    let sample = |id: usize, epoch: usize, value: &Value| {
        let mut sample = json!({
            "id": id + 1, "epoch": epoch + 1, "input": format!("Question {id}"), "target": "yes", "metadata": {"topic": "all"},
            "output": {"choices": [], "completion": ""}, "scores": {}, "events": [{"event": "model"}],
        });
        match value {
            Value::Null => {
                sample["error"] = json!({"message": "the backend failed", "traceback": ""})
            }
            _ => {
                (sample["scores"], sample["output"]) = (
                    json!({"match": {"value": value}}),
                    json!({"choices": [{"message": {"content": model}}]}),
                )
            }
        }
        sample
    };
    let epochs = items.iter().enumerate().flat_map(|(id, values)| {
        values.iter().enumerate().map(move |(epoch, value)| (id, epoch, value))
    });
    let samples: Vec<_> = epochs.map(|(id, epoch, value)| sample(id, epoch, value)).collect();
    let total = json!({"name": "match", "scorer": "match", "unscored_samples": 0, "metrics": {"accuracy": {"value": reported}, "stderr": {"value": 0.1}}});
    json!({
        "version": 2, "status": "success", "plan": {},
        "eval": {"task": "quiz", "model": model, "config": {}, "packages": {"inspect_ai": "0.3.298"}},
        "results": {"total_samples": samples.len(), "scores": [total]}, "samples": samples,
    })
}

/// A promptfoo file of these providers. Each test is `P`assed, `F`ailed, `H`alf right or an `E`rror.
pub(crate) fn promptfoo(providers: &[(&str, &str)], repeats: usize) -> Value {
    let (mut prompts, mut rows) = (Vec::new(), Vec::new());
    for (column, (label, outcomes)) in providers.iter().enumerate() {
        let count =
            |kinds: &str| (outcomes.matches(|it| kinds.contains(it)).count() * repeats) as f64;
        prompts.push(json!({"id": "same", "raw": "Q: {{q}}", "label": "Q: {{q}}", "provider": label, "metrics": {
            "score": count("P") + count("H") / 2.0, "testPassCount": count("P"), "testFailCount": count("FH"), "testErrorCount": count("E"),
            "namedScores": {"exact": count("P")}, "namedScoresCount": {"exact": count("PFH")},
        }}));
        for (test, outcome) in outcomes.chars().enumerate().flat_map(|it| vec![it; repeats]) {
            let variables = json!({"q": test, "answer": format!("a{test}")});
            let mut row = json!({
                "id": format!("random-{label}-{}", rows.len()), "testIdx": rows.len(), "promptIdx": column, "promptId": "same",
                "provider": {"id": "scripted", "label": label}, "prompt": {"raw": format!("Q: {test}"), "label": "Q: {{q}}"},
                "testCase": {"vars": variables, "assert": [{"type": "equals", "value": "{{answer}}", "metric": "exact"}]}, "vars": variables,
                "success": outcome == 'P', "score": f64::from(outcome == 'P') + f64::from(outcome == 'H') / 2.0,
                "response": {"output": outcome}, "namedScores": {"exact": f64::from(outcome == 'P')}, "gradingResult": {}, "failureReason": 0,
            });
            if outcome != 'P' {
                (row["error"], row["failureReason"]) = (json!("it went wrong"), json!(1));
            }
            if outcome == 'E' {
                (row["failureReason"], row["namedScores"], row["gradingResult"], row["response"]) =
                    (json!(2), json!({}), json!(null), json!({}));
            }
            rows.push(row);
        }
    }
    json!({"evalId": "eval", "results": {"version": 3, "prompts": prompts, "results": rows, "stats": {"successes": 999}}, "metadata": {"promptfooVersion": "0.121.20"}})
}
