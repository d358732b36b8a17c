//! The questions that a plan stands for. `anchors` builds them again, and compares.

use std::collections::{BTreeMap, BTreeSet};

use pairproof_abi::Prompt;
use pairproof_canon::{Result, ensure};
use pairproof_evidence::checkup::{GROUP, LONG_TEXT, POSITION};
use pairproof_evidence::differences::CheckupPlan;
use pairproof_measure::measure::{Companions, Question};

use crate::document::Document;
use crate::question::question;
use crate::{chats, passages, served};

/// The edition of the material. It changes whenever the same plan would give other questions.
pub const EDITION: u32 = 1;
/// How many stretches of the long document are scored.
const STRETCHES: usize = 40;
/// How many words lead into a stretch that is scored by itself.
const LEAD_WORDS: usize = 5;

/// What both sides are asked.
pub struct Questions {
    /// The questions that become records.
    pub all: Vec<Question>,
    /// What is asked along with each stretch, by the stretch's id.
    pub(crate) companions: BTreeMap<String, Companions>,
    /// The ids of the chats that each side also answers by itself.
    pub(crate) brief: BTreeSet<String>,
}

impl Questions {
    /// The questions of a plan.
    pub fn of(plan: &CheckupPlan) -> Result<Self> {
        ensure!(
            plan.edition == EDITION, "its check-up has material that this program lacks";
            hint: "use a newer Pairproof"
        );
        if plan.served.is_some() {
            let all = served::questions(plan)?;
            return Ok(Self { all, companions: BTreeMap::new(), brief: BTreeSet::new() });
        }
        let chats = chats::questions(&plan.chats)?;
        let brief = chats.iter().filter(|(kind, _)| kind == chats::BRIEF);
        let mut questions = Self {
            brief: brief.map(|(_, it)| it.record.id.clone()).collect(),
            all: passages::questions()?
                .into_iter()
                .chain(chats.into_iter().map(|it| it.1))
                .collect(),
            companions: BTreeMap::new(),
        };
        questions.add_stretches(plan)?;
        Ok(questions)
    }

    /// Each stretch's prompt is all that precedes it, so a provider computes the document once.
    fn add_stretches(&mut self, plan: &CheckupPlan) -> Result<()> {
        let Document { text, pieces, facts } = Document::of(plan.pieces)?;
        let (starts, pieces): (Vec<_>, Vec<_>) = pieces.into_iter().unzip();
        let count = STRETCHES.min(pieces.len() - 1);
        for number in 1..=count {
            let at = (number * (pieces.len() - 1)).div_ceil(count);
            let id = format!("stretch-{number:02}");
            let position =
                (plan.tokens as u64).saturating_mul(starts[at] as u64) / text.len() as u64;
            let ask = |id: &str, prompt: &str, expected: &str| {
                let metadata = [(GROUP, LONG_TEXT), (POSITION, &*position.to_string())];
                question(id, Prompt::Text(prompt.to_owned()), expected, &metadata)
            };
            let before = &text[..starts[at]];
            let lead = before.rmatch_indices(' ').nth(LEAD_WORDS).map_or(0, |(at, _)| at + 1);
            let recall = facts.get(number - 1).map(|fact| {
                ask(
                    &format!("recall-{number:02}"),
                    &format!("{text}{}", fact.question),
                    &fact.answer,
                )
            });
            let short = ask(&format!("alone-{number:02}"), &before[lead..], &pieces[at])?;
            self.all.push(ask(&id, before, &pieces[at])?);
            self.companions.insert(id, Companions { short, recall: recall.transpose()? });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use pairproof_measure::task::case_set_digest;

    use super::*;
    use crate::document::fact_count;

    fn questions(pieces: usize) -> Questions {
        let chats = chats::KINDS.map(|it| it.0.to_owned()).into();
        Questions::of(&CheckupPlan {
            edition: EDITION,
            chats,
            pieces,
            tokens: 4000,
            ..CheckupPlan::default()
        })
        .unwrap()
    }

    #[test]
    fn the_edition_has_the_questions_that_stored_evidence_has() {
        assert_eq!(
            case_set_digest(&questions(120).all).unwrap().hex(),
            "1f3dd5861ee9826501a609dd528256a37c992fcb3c81e4a20d966e0bbba82ad9"
        );
    }

    #[test]
    fn at_any_length_each_fact_stands_once_and_each_stretch_continues_the_last() {
        for pieces in [2, 5, 9, 41, 80, 700] {
            let Questions { all, companions, .. } = questions(pieces);
            let stretches = all.iter().filter(|it| companions.contains_key(&it.record.id));
            let prompts = Vec::from_iter(stretches.map(|it| it.case.input.as_str().unwrap()));
            assert_eq!(prompts.len(), STRETCHES.min(pieces - 1));
            assert!(
                prompts
                    .windows(2)
                    .all(|two| two[1].len() > two[0].len() && two[1].starts_with(two[0]))
            );
            let recalls = Vec::from_iter(companions.values().flat_map(|it| &it.recall));
            assert_eq!(recalls.len(), fact_count(pieces));
            for Question { case, .. } in recalls {
                assert_eq!(
                    case.input.as_str().unwrap().matches(case.expected.as_str().unwrap()).count(),
                    1
                );
            }
        }
    }
}
