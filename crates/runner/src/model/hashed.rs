//! The models that one command has hashed, so that none is read twice.

use pairproof_canon::{Observer, Result};

use super::{Located, Model};

/// Models and their digests.
#[derive(Debug, Default)]
pub struct Hashed(Vec<Model>);

impl Hashed {
    /// Hashes a model's files, unless they are an earlier model's and have not been touched since.
    pub fn model(&mut self, located: Located, observer: &dyn Observer) -> Result<Model> {
        let files = Model::look_at(&located.artifact)?;
        let is_same = |known: &&Model| known.artifact == located.artifact && known.files == files;
        if let Some(known) = self.0.iter().find(is_same) {
            return Ok(Model { label: located.label, warnings: located.warnings, ..known.clone() });
        }
        let model = located.hash(observer)?;
        self.0.push(model.clone());
        Ok(model)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use pairproof_canon::Event;

    use crate::ModelRef;

    struct Readings(Cell<usize>);

    impl Observer for Readings {
        fn event(&self, event: Event<'_>) {
            self.0.update(|count| count + usize::from(event == Event::End));
        }
    }

    #[test]
    fn a_model_is_read_again_only_once_it_has_changed() {
        let (folder, readings, mut hashed) =
            (tempfile::tempdir().unwrap(), Readings(Cell::new(0)), Hashed::default());
        let mut digest = || {
            let located =
                ModelRef::parse(folder.path().as_os_str()).unwrap().locate(&readings).unwrap();
            (hashed.model(located, &readings).unwrap().digest, readings.0.get())
        };
        std::fs::write(folder.path().join("config.json"), "{}").unwrap();
        let (first, second) = (digest(), digest());
        assert_eq!(second, (first.0, 1));
        std::fs::write(folder.path().join("config.json"), "{ }").unwrap();
        assert_ne!(digest().0, first.0);
    }
}
