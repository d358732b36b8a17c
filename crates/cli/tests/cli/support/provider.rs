//! Providers written as shell scripts, for models that are only a name.

use super::World;

/// Compares the folders `old` and `new` on 30 records, of which the first are `a`, `b` and `c`, with the provider `script`.
pub(crate) const COMPARE: &str = "compare old new --data data.jsonl --provider script --out out";

pub(crate) const MODELS: &str = "old new --provider script";

/// Scores each record with its model's `logprob` file, and answers each prompt with ` yes`.
pub(crate) const HONEST: &str = r#"
    for id in $(grep -o '"id":"[^"]*"' <<<"$line" | cut -d '"' -f 4); do
        reply outcomes "[{\"id\":\"$id\",\"logprob_sum\":$(cat "$model/logprob"),\"token_count\":1,\"output\":\" yes\"}]"
    done
    echo '{"reply":"done"}'
"#;

/// Gives -1 to the choice whose place its model's file `pick` holds, and -2 to all else. It answers
/// each prompt with its model's file `says`.
const OPINIONATED: &str = r#"
    for id in $(grep -o '"id":"[^"]*"' <<<"$line" | cut -d '"' -f 4); do
        [[ $id == */$(<"$model/pick") ]] && sum=-1.0 || sum=-2.0
        reply outcomes "[{\"id\":\"$id\",\"logprob_sum\":$sum,\"token_count\":1,\"output\":\"$(<"$model/says")\"}]"
    done
    echo '{"reply":"done"}'
"#;

impl World {
    /// A world whose models `old` and `new` each always pick one choice, and always say one thing.
    pub(crate) fn opinionated(picks: [usize; 2], says: [&str; 2]) -> Self {
        let world = Self::with_provider(OPINIONATED);
        for (at, model) in ["old", "new"].into_iter().enumerate() {
            world.write(&format!("{model}/pick"), picks[at].to_string());
            world.write(&format!("{model}/says"), says[at]);
        }
        world
    }

    /// A world in which [`COMPARE`] runs `on_score` for each side. The script has the request in
    /// `$line`, its model's folder in `$model`, and the function `reply KIND JSON`.
    pub(crate) fn with_provider(on_score: &str) -> Self {
        let world = Self::new();
        for (model, logprob) in [("old", "-2.0"), ("new", "-2.02")] {
            world.write(&format!("{model}/config.json"), "{}");
            world.write(&format!("{model}/logprob"), logprob);
        }
        let record = |id: char| {
            format!(
                "{{\"id\":\"{id}\",\"prompt\":\"{id}?\",\"expected\":\" yes\",\"topic\":\"{id}\"}}\n"
            )
        };
        world.write("data.jsonl", ('a'..='z').chain('0'..='3').map(record).collect::<String>());
        world.set_provider(on_score);
        world
    }

    pub(crate) fn set_provider(&self, on_score: &str) {
        let script = format!(
            r#"#!/bin/bash
            reply() {{ echo "{{\"reply\":\"$1\",\"with\":$2}}"; }}
            while read -r line; do
                model=${{line#*'"folder":"'}}; model=${{model%%'"'*}}
                case $line in
                *'"call":"describe"'*) reply description '{{"abi":1,"name":"script","version":"1","formats":["hf_snapshot"]}}' ;;
                *'"call":"identify"'*) reply identity '{{"tokenizer_sha256":"{}"}}' ;;
                *'"call":"check"'*) reply plan '{{}}' ;;
                *) {on_score} ;;
                esac
            done"#,
            "0".repeat(64)
        );
        self.write_program("bin/pairproof-provider-script", &script);
    }
}
