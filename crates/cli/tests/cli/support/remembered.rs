//! Oracles' results that outlast a run of the tests. They lie in the oracles' own environment, so they
//! go with it when a version changes.

use pairproof_canon::Digest;

use super::{Output, World, oracles, repository, tree};

impl World {
    /// What an oracle prints, and the files or folders of `outputs` that it writes. It is run only if
    /// its arguments, the `inputs` or the scripts are new. A model on the Hub counts by its name.
    pub(crate) fn remembered(&self, command: &str, inputs: &[&str], outputs: &[&str]) -> Output {
        let (program, arguments) = command.split_once(' ').unwrap();
        let contents = |path: std::path::PathBuf| match path.is_dir() {
            true => Vec::from_iter(tree(&path).values().map(Digest::of)),
            false => vec![Digest::of(std::fs::read(path).unwrap())],
        };
        let paths =
            inputs.iter().map(|it| self.path(it)).chain([repository().join("tests/oracles")]);
        let key = Digest::of_json(&(command, Vec::from_iter(paths.map(contents)))).unwrap();
        let all = oracles().join("../remembered");
        let (kept, copy) = (all.join(key.hex()), || self.command("cp"));
        if !kept.exists() {
            self.write("printed", self.oracle(program, arguments).exits(0).stdout);
            std::fs::create_dir_all(&all).unwrap();
            let draft = tempfile::tempdir_in(&all).unwrap();
            Output::of(copy().args(["-r", "printed"]).args(outputs).arg(draft.path())).exits(0);
            // Another test may have been quicker.
            let _ = std::fs::rename(draft.path(), &kept);
        }
        Output::of(copy().arg("-rf").arg(kept.join(".")).arg(".")).exits(0);
        Output { status: 0, stdout: self.read("printed"), stderr: String::new() }
    }
}
