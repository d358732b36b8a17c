//! What the checks of two models look at.

use pairproof_abi::traits::{Probed, Traits};

use super::facts::{Change, ComparisonFacts, ModelFacts};
use crate::Sides;

/// Both models' facts, and what kind of change lies between them.
#[derive(Clone, Copy)]
pub(crate) struct Models<'a> {
    pub(crate) baseline: &'a ModelFacts,
    pub(crate) subject: &'a ModelFacts,
    pub(crate) facts: &'a ComparisonFacts,
}

impl<'a> Models<'a> {
    /// The models, if both sides are a model's files.
    pub(crate) fn of(facts: &'a ComparisonFacts) -> Option<Self> {
        let Sides { baseline, subject } = Sides::new(|side| facts.models[side].as_ref()).both()?;
        Some(Self { baseline, subject, facts })
    }

    /// A fact, if both sides have it.
    pub(crate) fn both<T>(self, fact: impl FnMut(&'a ModelFacts) -> Option<T>) -> Option<Sides<T>> {
        Sides { baseline: self.baseline, subject: self.subject }.map(fact).both()
    }

    pub(crate) fn traits(self) -> Option<Sides<&'a Traits>> {
        self.both(|it| it.traits.as_ref())
    }

    pub(crate) fn probed(self) -> Option<Sides<&'a Probed>> {
        self.both(|it| it.traits.as_ref()?.probed.as_ref())
    }

    pub(crate) fn is_tuned(self) -> bool {
        self.facts.change == Some(Change::Tuned)
    }

    /// Whether a base model became a chat model. Some base models have a template that they cannot follow.
    pub(super) fn became_chat_model(self) -> bool {
        self.baseline.traits.is_some()
            && !self.baseline.is_chat_model()
            && self.subject.is_chat_model()
    }

    /// The words for a subject that is a GGUF file, or else those for a folder.
    pub(crate) fn in_format<T>(self, gguf: T, folder: T) -> T {
        if self.subject.is_gguf { gguf } else { folder }
    }
}
