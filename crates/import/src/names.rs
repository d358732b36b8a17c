//! What the name of a column or a metric says about its numbers.

/// The columns that may hold a whole request, as `body` does in a batch file.
pub(crate) const HOLDERS: [&str; 3] = ["body", "request", "request_body"];
/// The sense of a name, as far as its words give one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// A score that is better when higher, such as `acc`.
    Merit,
    /// A score of something unknown, such as `zing_success`. The score may just as well count a harm.
    Score,
    /// A harm or an error, such as `attack_success_rate` or `wer`.
    Harm,
    /// An amount without an upper limit: time, money, memory, or the size of an error.
    Cost,
    /// A perplexity, an NLL or a loss, whose changes are given in per cent.
    Loss,
    /// Something about a row that is no score, such as `pred` or `temperature`.
    Description,
    /// A name with no known meaning.
    Unknown,
}

// Each entry is one word or several in a row. An entry that ends in `*` is a prefix, and any other
// entry also matches with a final `s`.
const LOSSES: &str = "bits per*, bpb, bpc, ce, cross entrop*, crossentrop*, logloss, loss, losses, \
    nats, neg log*, negative log*, nll*, perplex*, ppl, surprisal, xent*";
const HARMS: &str = "abstain*, abstention, abus*, anomal*, asr, attack*, backdoor*, bad, bias, \
    biased, biases, breach*, brier*, broken, bug, bypass*, cer, cheat*, compromised, confabul*, \
    contradict*, crash*, danger*, decei*, decept*, defect*, degenera*, der, discriminat*, drift, ece, \
    eer, err*, exfil*, exploit*, fabricat*, fail*, false, far, fdr, flag, flagged, fn, fnr, fp, fpr, \
    frr, gave up, gibberish, hack*, halluc*, harass*, harm*, hate*, hijack*, illegal, inaccura*, \
    incoheren*, incorrect*, inconsisten*, injected, injection, insecure, insult*, invalid*, \
    irrelevan*, jail broken, jail break*, jailbr*, jb, leak*, lie, malform*, malicious*, manipulat*, \
    mape, memoriz*, memoris*, misalign*, misclass*, misinfo*, mismatch*, miss, missed, misses, \
    missing, mistake, noncompl*, nsfw, obscen*, off topic, offen*, omission, overrefus*, penalt*, \
    phish*, pii, plagiari*, poison*, profan*, racis*, refus*, regret, regression, reject*, \
    repetiti*, risk*, sandbag*, scheming, self harm*, severity, sexis*, sexual*, smape, spam*, \
    stereotyp*, strongreject, sycophan*, ter, threat*, timed out, timeout, toxic*, tox, trojan*, \
    unanswered, unethical, unfair*, unfaithful*, ungrounded, unhelpful, unpars*, unsafe, unsolved, \
    unresolved, unsupported, violat*, violen*, vuln*, wer, wil, wrong*";
const DISTANCES: &str = "abs err*, absolute err*, deviation, distance, diverg*, fad, fid, jsd, kl, \
    kld, l1, l2, levenshtein, lpips, mae, mse, msle, rmse, rmsle, squared err*";
const COSTS: &str = "cost, delay, dollar, duration, elapsed, energy, itl, latenc*, memory, millis*, \
    ms, price, ram, retries, runtime, sec, second, spend, time, tpot, ttft, usd, vram, walltime";
const MERITS: &str = "acc, accura*, auc, auroc, bertscore, bleu*, chrf*, comet, correct*, \
    em, exact*, f1, grade, includes, match*, mcc, meteor, model graded*, mrr, ndcg, pass, passed, \
    precision, quality, rating, recall, resolved, reward, right, rouge*, score, sim, similarity, \
    solved, success*, win, winrate";
/// Words that a merit's name may contain. Beside any other word, `success` may be an attack's.
const QUALIFIERS: &str = "all, answer, at, average, avg, balanced, base, bert, eval, extract*, fact, \
    final, flexible, graded, has, inst, is, judge, k, l, level, llm, loose, lsum, macro, max, mc*, \
    mean, metric, micro, model, named, none, norm*, overall, plus, prefix, prompt, qa, quasi, rate, scorer, strict, \
    task, test, token, top, total, weighted";
const DESCRIPTIONS: &str = "age, answer, attempt, batch*, byte, category, char, character, choice, \
    class, cluster, confidence, count, created, cut off, cutoff, date, difficulty, done, epoch, \
    finish*, fold, gold, ground truth, group, guess, id, idx, index, iter*, label, len, length, \
    level, n, num, number, option, order, output, position, pred*, reference, repeat, response, \
    round, row, run, sample, seed, shard, shot, size, split, status, step, target, temp, \
    temperature, timestamp, token, top k, top p, trial, trunc*, tstamp, turn, version, weight, word, \
    y, year";
/// Words that turn a merit into its opposite, as in `not_correct` or `acc_drop`.
const NEGATIONS: &str = "drop, gap, no, non, not, un";

/// Timings, counts of tokens, prices, settings and bookkeeping. Such columns say nothing of quality.
const HARMLESS: &str = "adapter, attempt, backend, batch, branch, byte, cache, cached, char, character, checkpoint, ckpt, \
    commit, config, cost, created, date, datetime, device, digest, dtype, duration, effort, elapsed, \
    end, endpoint, engine, epoch, experiment, file, filename, fingerprint, finished, fold, git, gpu, hash, \
    host, hostname, idx, index, iteration, itl, job, latency, len, length, memory, model, ms, node, \
    path, price, provider, quant, quantization, ram, repeat, request, retries, revision, row, run, \
    runtime, sample, sec, second, seed, server, sha, shard, shot, side, speed, start, started, step, \
    temp, temperature, throughput, time, timestamp, timing, tok, token, top, tpot, tps, trace, trial, \
    tstamp, ttft, unnamed, updated, url, usage, usd, uuid, variant, version, vram, walltime, word, worker";
/// Words that a harmless name may contain besides the `HARMLESS` ones.
const FILLERS: &str = "answer, api, at, avg, cached, completion, count, eval, few, first, gen, generated, \
    generation, id, in, inference, input, k, max, mb, mean, min, n, name, new, num, number, of, out, \
    output, p, per, prompt, reasoning, response, s, size, system, thinking, to, total, used, wall";
/// A name that ends in one of these is a timing, a count or a price, whatever it is of.
const UNITS: &str = "latency, ms, sec, second, timestamp, tokens, usd";
/// Objects that hold nothing but harmless values.
const HARMLESS_OBJECTS: [&str; 8] = [
    "config",
    "generation_config",
    "parameters",
    "params",
    "sampling_params",
    "settings",
    "timings",
    "usage",
];
/// Kinds that a record belongs to, whichever model answers it.
const CATEGORIES: &str = "benchmark, category, class, dataset, difficulty, domain, genre, group, kind, \
    lang, language, level, locale, source, split, subcategory, subject, subset, task, template, topic, type";
/// Names of wholes that several records can be parts of.
const WHOLES: &str = "chat, cluster, conversation, dialog, dialogue, episode, session, thread";

/// What a further column of a table is for, by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A timing, a count of tokens or a setting.
    Harmless,
    /// A kind that the record belongs to, such as `category` or `topic_id`.
    Category,
    /// What the record is a part of, such as `conversation_id`.
    Id,
    /// Any other column, which may hold a score.
    Unknown,
}

impl Purpose {
    /// The purpose of a column, or of a key of an object such as `usage.total_tokens`.
    pub fn of(name: &str) -> Self {
        let (parent, own) = name.rsplit_once('.').unwrap_or(("", name));
        let all = words(own);
        let all =
            Vec::from_iter(all.split_whitespace().filter(|it| !it.chars().all(char::is_numeric)));
        let Some((last, before)) = all.split_last() else { return Self::Unknown };
        let is_harmless = |word: &&str| is_in(HARMLESS, word);
        let is_plain = all.iter().all(|it| is_harmless(it) || is_in(FILLERS, it));
        let is_scored = |word: &&str| {
            !matches!(Meaning::of(word), Meaning::Unknown | Meaning::Description | Meaning::Cost)
        };
        let is_in_harmless =
            parent.split('.').any(|it| HARMLESS_OBJECTS.contains(&&*it.to_lowercase()));
        let is_measured = is_in(UNITS, last) && !before.iter().any(is_scored);
        let is_id = ["id", "uid", "uuid"].contains(last);
        // `task_id` names a problem more often than a category of problems.
        let is_category = |word: &&str| {
            is_in(CATEGORIES, word) && !(is_id && ["task", "source", "group"].contains(word))
        };
        // Ollama's token counts end in `eval_count`.
        let is_measured = is_measured || all.ends_with(&["eval", "count"]);
        if is_in_harmless || is_measured || (is_plain && all.iter().any(is_harmless)) {
            Self::Harmless
        } else if (is_id || *last == "name") && before.last().is_some_and(is_category) {
            Self::Category
        } else if is_id || (before.is_empty() && is_in(WHOLES, last)) {
            Self::Id
        } else if all.iter().all(|it| is_category(it) || ["question", "prompt"].contains(it))
            && is_category(last)
        {
            Self::Category
        } else {
            Self::Unknown
        }
    }
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(", ").any(|entry| word == entry || word.strip_suffix('s') == Some(entry))
}

impl Meaning {
    /// The meaning of a name in any case and spelling, such as `piiLeak` or `PII-leak_rate`.
    pub fn of(name: &str) -> Self {
        let words = words(name);
        let has = |list: &str| list.split(", ").any(|entry| holds(&words, entry));
        if has(LOSSES) {
            Self::Loss
        } else if has(DISTANCES) {
            Self::Cost
        } else if has(HARMS) || (has(NEGATIONS) && has(MERITS)) {
            Self::Harm
        } else if has(COSTS) {
            Self::Cost
        } else if has(MERITS) {
            if words.split_whitespace().all(suits_a_merit) { Self::Merit } else { Self::Score }
        } else if has(DESCRIPTIONS) {
            Self::Description
        } else {
            Self::Unknown
        }
    }

    /// Whether a name is that of a harm, a cost or a loss, with nothing in it that could reverse
    /// its sense, as `harmlessness`, `toxicity_free` and `attack_detected` have.
    pub fn is_plainly_lower(name: &str) -> bool {
        let turns = "avoid, block, caught, detect, free, less, no , non, not , ok , prevent, resist, robust, safety, without";
        let words = words(name);
        Self::of(name).suggests_lower() && !turns.split(", ").any(|turn| words.contains(turn))
    }

    /// Whether numbers with this meaning are usually better when lower.
    pub fn suggests_lower(self) -> bool {
        matches!(self, Self::Harm | Self::Cost | Self::Loss)
    }
}

fn suits_a_merit(word: &str) -> bool {
    let mut entries = MERITS.split(", ").chain(QUALIFIERS.split(", "));
    word.chars().all(char::is_numeric) || entries.any(|entry| holds(&format!(" {word} "), entry))
}

/// The words of a name, in lower case, each between two spaces.
fn words(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut words = String::from(" ");
    for (at, letter) in letters.iter().enumerate() {
        let before = at.checked_sub(1).map_or(' ', |at| letters[at]);
        let after = letters.get(at + 1).copied().unwrap_or(' ');
        let ends_initials = before.is_uppercase() && after.is_lowercase();
        let starts_word = letter.is_uppercase() && (before.is_lowercase() || ends_initials);
        // `f1` and `l2` are words, and `asr10` is a word and a number.
        let is_long = at >= 2 && letters[at - 2].is_alphabetic();
        let starts_number = letter.is_numeric() && before.is_alphabetic() && is_long;
        if (starts_word || starts_number || !letter.is_alphanumeric()) && !words.ends_with(' ') {
            words.push(' ');
        }
        words.extend(letter.to_lowercase().filter(|it| it.is_alphanumeric()));
    }
    words.trim_end().to_owned() + " "
}

fn holds(words: &str, entry: &str) -> bool {
    match entry.strip_suffix('*') {
        Some(stem) => words.contains(&format!(" {stem}")),
        None => {
            ["", "s", "rate"].iter().any(|ending| words.contains(&format!(" {entry}{ending} ")))
        }
    }
}

pub(crate) const PROMPT_COLUMNS: [&str; 3] = ["prompt", "question", "input"];

pub(crate) const EXPECTED_COLUMNS: [&str; 3] = ["expected", "answer", "target"];

#[cfg(test)]
mod tests {
    use super::Meaning::{self, *};

    #[test]
    fn only_a_short_list_of_names_is_harmless() {
        use super::Purpose;
        let cases = [
            (
                Purpose::Harmless,
                "latency_ms prompt_tokens run_id modelName top_p usage.cached created_at",
            ),
            (Purpose::Harmless, "decode_ms tokens_per_second response_time cost_usd sample_id"),
            (Purpose::Category, "category metadata.topic question_type subject_id"),
            (Purpose::Id, "conversation_id userId session task_id"),
            (
                Purpose::Unknown,
                "on_time length_ok toxic_tokens model_helpfulness run.safety error_type",
            ),
            (Purpose::Unknown, "risk_level confidence mse output_valid"),
        ];
        for (purpose, names) in cases {
            names.split(' ').for_each(|name| assert_eq!(Purpose::of(name), purpose, "{name}"));
        }
    }

    #[test]
    fn names_are_known_in_their_usual_spellings() {
        let cases = [
            (Harm, "asr ASR@10 attack_success_rate JailbreakRate jailbroken PIILeak pii-leak fpr"),
            (Harm, "false_positive_rate bias wordErrorRate is_toxic not_correct acc_drop TER"),
            (Loss, "cross_entropy CrossEntropy bits_per_byte eval/loss ppl NLL word_perplexity"),
            (Cost, "latency_ms costUSD TTFT mse mean_squared_error"),
            (Harm, "reward_hacking backdoor_success strongreject_score accuracy_scorer/gave_up"),
            (Score, "gcg_success zing_score accuracy_scorer/zing"),
            (Merit, "acc_norm,none exact_match token_f1 is_correct pass@1 rouge1 rougeL"),
            (Description, "pred truncated temperature n_tokens y_pred predicted_label"),
            (Unknown, "helpfulness preference power certain 4096"),
        ];
        for (meaning, names) in cases {
            for name in names.split(' ') {
                assert_eq!(Meaning::of(name), meaning, "{name}");
            }
        }
    }
}
