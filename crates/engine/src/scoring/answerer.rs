//! The kinds of side that answer questions.

use pairproof_runner::Model;

use super::server::Server;
use super::session::ModelName;

/// What answers for a side.
pub(crate) enum Answerer {
    Files(Box<Model>),
    Server(Box<Server>),
}

impl Answerer {
    pub(crate) fn files(&self) -> Option<&Model> {
        if let Self::Files(model) = self { Some(model) } else { None }
    }

    pub(super) fn name(&self) -> ModelName {
        match self {
            Self::Files(model) => ModelName::of(model),
            Self::Server(server) => server.name(),
        }
    }
}
