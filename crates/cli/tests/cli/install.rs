//! Fitting into a user's set-up: the wheel, shell completions and the CI recipe.

use crate::support::{Output, World, binary, repository};

impl World {
    /// Makes the virtual environment `venv`, with these wheels and nothing else.
    pub(crate) fn install_wheels(&self, wheels: &str) {
        self.oracle("python", "-m venv --without-pip venv").exits(0);
        self.oracle(
            "python",
            &format!("-m pip --python venv/bin/python install --no-index {wheels}"),
        )
        .exits(0);
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let world = World::new();
    world.write("completions", world.run("completions bash").exits(0).stdout);
    let complete = r#". ./completions; COMP_WORDS=(pairproof compare --inter); COMP_CWORD=2
        _pairproof pairproof --inter compare; echo "${COMPREPLY[*]}""#;
    assert_eq!(Output::of(world.command("bash").args(["-c", complete])).stdout, "--intersect\n");
}

#[test]
fn the_ci_recipe_fails_on_a_regression_or_errors_and_writes_the_summary() {
    for (subject, strict, status, verdict) in [
        ("0", "", 7, "regression"),
        ("1", "", 0, "inconclusive"),
        ("1", "1", 8, "inconclusive"),
        ("", "", 8, "inconclusive"),
    ] {
        let world = World::with_scores(&[(40, "1", subject, "")]);
        world.write_program(
            "bin/pairproof",
            &format!("#!/bin/sh\nexec {} \"$@\"", binary().display()),
        );
        world.write("summary.md", "Earlier steps.\n");
        let mut step = world.command(repository().join("examples/ci-check.sh"));
        Output::of(
            step.args(["old.csv", "new.csv"])
                .env("GITHUB_STEP_SUMMARY", "summary.md")
                .env("STRICT", strict),
        )
        .exits(status);
        let summary = world.read("summary.md");
        assert!(
            summary.starts_with("Earlier steps.\n## ")
                && summary.contains(&format!("Pairproof: {verdict}")),
            "{summary}"
        );
    }
}

#[test]
#[ignore = "needs a wheel, which PAIRPROOF_WHEEL names"]
fn the_wheel_runs_a_comparison_in_a_new_environment() {
    let (world, wheel) =
        (World::new(), std::env::var("PAIRPROOF_WHEEL").expect("PAIRPROOF_WHEEL is not set"));
    world.install_wheels(&wheel);
    world.lm_eval("old", 0);
    world.lm_eval("new", 12);
    let script = ". venv/bin/activate; command -v pairproof; pairproof compare old new";
    let output = Output::of(world.command("bash").args(["-c", script])).exits(7);
    assert!(output.stdout.lines().next().unwrap().ends_with("venv/bin/pairproof"), "{output:?}");
}
