//! The README's commands, run as they are written, on real models.

use crate::support::{Output, World, binary, repository};

#[test]
#[ignore = "downloads SmolLM2, and needs the reference"]
fn the_readme_does_what_it_shows() {
    let world = World::new();
    std::fs::create_dir(world.path("bin")).unwrap();
    std::os::unix::fs::symlink(binary(), world.path("bin/pairproof")).unwrap();
    std::os::unix::fs::symlink(repository().join("examples"), world.path("examples")).unwrap();
    let readme =
        std::fs::read_to_string(repository().join("README.md")).unwrap().replace("\\\n", "");
    // In a `console` block, a command is followed by some of the lines that it prints.
    let blocks = readme.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let examples: Vec<_> = blocks.flat_map(|block| block.split("$ ").skip(1)).collect();
    assert!(examples.len() >= 5);
    for example in examples {
        let (command, shown) = example.split_once('\n').unwrap();
        let status = match shown.split(' ').next() {
            Some("REGRESSION") => 7,
            Some("INCONCLUSIVE" | "CONFIRMATION") => 8,
            _ => 0,
        };
        let output = Output::of(world.command("sh").args(["-c", command])).exits(status);
        for line in shown.lines() {
            assert!(output.stdout.contains(line), "`{line}` is not in:\n{}", output.stdout);
        }
    }
    world.verify_with_both("out/swap/evidence", 0);
}
