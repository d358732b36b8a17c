//! The kinds of side that answer questions.

use pairproof_runner::Model;

use crate::server::Server;
use crate::session::ModelName;

/// What answers for a side.
pub enum Answerer {
    /// A model's files, which a worker runs.
    Files(Box<Model>),
    /// A server.
    Server(Box<Server>),
}

impl Answerer {
    /// The model's files, unless the side is a server.
    pub fn files(&self) -> Option<&Model> {
        if let Self::Files(model) = self { Some(model) } else { None }
    }

    /// The server, if the side is one.
    pub fn server(&self) -> Option<&Server> {
        if let Self::Server(server) = self { Some(server) } else { None }
    }

    pub(crate) fn name(&self) -> ModelName {
        match self {
            Self::Files(model) => ModelName::of(model),
            Self::Server(server) => server.name(),
        }
    }
}
