//! The wheel's Python package, its examples and the GitHub Action, outside the checkout.

use crate::support::{Output, World, oracles, repository};

/// A world with a new environment that has the wheel, and the examples in `examples`.
fn world(sees_the_oracles: bool) -> World {
    let world = World::new();
    let wheel = std::env::var("PAIRPROOF_WHEEL").expect("PAIRPROOF_WHEEL is not set");
    world.install_wheels(&wheel);
    if sees_the_oracles {
        world.replace("venv/pyvenv.cfg", "site-packages = false", "site-packages = true");
    }
    world.copy(&repository().join("examples"), "examples");
    std::os::unix::fs::symlink(&wheel, world.path("wheel")).unwrap();
    world
}

/// The environment is not activated, as it is not under an editor or a notebook.
fn python(world: &World, arguments: &str) -> Output {
    let mut command = world.command(world.path("venv/bin/python"));
    command.env("PAIRPROOF_WHEEL", std::fs::read_link(world.path("wheel")).unwrap());
    command.env("JUPYTER_DATA_DIR", world.path("jupyter")).env("IPYTHONDIR", world.path("ipython"));
    Output::of(command.args(arguments.split_whitespace()))
}

#[test]
#[ignore = "needs the wheel"]
fn the_package_needs_no_other_and_gates_the_example_agent() {
    let world = world(false);
    python(&world, "-m pairproof compare examples/base.csv examples/instruct.csv").exits(8);
    let output = python(&world, "examples/agent_gate.py").exits(0);
    let outcomes =
        Vec::from_iter(output.stdout.lines().map(|line| line.split(" (").next().unwrap()));
    let expected = [
        "the text of notes/plan.md",
        "`read_file` was refused",
        "`send_email` needs an approver",
        "`run_shell` was refused",
    ];
    assert_eq!(outcomes, expected);
}

#[test]
#[ignore = "needs the wheel, pytest, pandas, Transformers and PEFT, and downloads SmolLM2"]
fn the_packages_tests_and_the_example_tests_pass() {
    let tests = repository().join("tests/python");
    let pytest = "-m pytest --quiet -p no:cacheprovider --basetemp scratch";
    python(&world(true), &format!("{pytest} {} examples/test_model.py", tests.display())).exits(0);
}

#[test]
#[ignore = "needs the wheel, Jupyter, Transformers and Chromium, and downloads SmolLM2"]
fn the_example_notebook_runs_and_shows_the_report() {
    let world = world(true);
    python(&world, "-m ipykernel install --sys-prefix").exits(0);
    let templates = oracles().join("../share/jupyter/nbconvert");
    std::os::unix::fs::symlink(templates, world.path("venv/share/jupyter/nbconvert")).unwrap();
    python(&world, "-m nbconvert --execute --to html examples/notebook.ipynb").exits(0);
    let shown = world.oracle("python", "-m read_notebook examples/notebook.html").exits(0).json();
    let [page, frame] = ["page", "frame"].map(|it| shown[it].as_str().unwrap().to_lowercase());
    assert!(page.contains("scoring the subject") && page.contains("baseline_score"), "{page}");
    assert!(frame.contains("regression") && frame.contains("nll"), "{frame}");
}

#[test]
#[ignore = "needs the wheel, Transformers and PEFT, and downloads SmolLM2"]
fn the_example_callback_ends_the_training_at_a_regression() {
    let output = python(&world(true), "examples/check_checkpoints.py").exits(0);
    let checks = Vec::from_iter(output.stdout.lines().filter(|it| it.starts_with("step ")));
    assert!(checks.len() < 20 && checks.last().unwrap().contains(": regression"), "{checks:?}");
}
