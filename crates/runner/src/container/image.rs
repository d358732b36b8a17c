//! Building images. A minimal image holds a few programs and the libraries that they load: it has no
//! base, no time and no owner in it, so the same files always give the same digest. Python needs a base.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pairproof_canon::environment::variable;
use pairproof_canon::files::{self, MIB};
use pairproof_canon::{Context, Digest, Result, ensure, error};
use serde_json::json;

use super::Engine;
use super::job::{BINARY, PROGRAMS};
use crate::placing::open_up;
use crate::{Executable, Known};

const FILE_LIMIT: u64 = 4096 * MIB;
const LIBRARIES: &str = "/pairproof/lib";

/// Builds an image of a `pairproof` binary and, if given, a provider in place of its embedded one.
/// Loads it into the engine, and returns its digest.
pub fn build_image(
    engine: &Engine,
    binary: &Path,
    provider: Option<&Executable>,
) -> Result<Digest> {
    demand_linux()?;
    let mut contents = BTreeMap::new();
    add_program(&mut contents, BINARY.into(), binary)?;
    if let Some(Executable { name, program, .. }) = provider {
        add_program(
            &mut contents,
            format!("{PROGRAMS}/pairproof-provider-{name}").into(),
            program,
        )?;
    }
    let layer = archive(&contents)?;
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    let config = json!({
        "architecture": architecture,
        "os": "linux",
        "config": {"Entrypoint": [BINARY], "Env": [format!("LD_LIBRARY_PATH={LIBRARIES}")], "User": "65532:65532"},
        "rootfs": {"type": "layers", "diff_ids": [Digest::of(&layer)]},
    });
    let config = config.to_string().into_bytes();
    let name = Digest::of(&config).hex();
    let tag = format!("localhost/pairproof-runtime:{name:.12}");
    let manifest =
        json!([{"Config": format!("{name}.json"), "RepoTags": [tag], "Layers": ["layer.tar"]}]);
    let parts = [
        (format!("{name}.json"), config),
        ("layer.tar".into(), layer),
        ("manifest.json".into(), manifest.to_string().into()),
    ];

    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(&archive(
        &parts.into_iter().map(|(name, bytes)| (name.into(), bytes)).collect(),
    )?)?;
    engine.run(engine.command().args(["load", "--input"]).arg(file.path()))?;
    // Most engines use the configuration's digest as the image's id, but ask the engine to be sure.
    Ok(engine.inspect(&tag)?.0)
}

/// Builds an image of a `pairproof` binary and one of its Python providers, on a base image that
/// the engine may pull. Returns its digest.
pub fn build_python_image(
    engine: &Engine,
    binary: &Path,
    provider: Known,
    base: Option<&str>,
) -> Result<Digest> {
    demand_linux()?;
    let recipe = match provider.name == Known::TENSORRT.name {
        true => include_str!("../../../../containers/tensorrt_llm.Containerfile"),
        false => include_str!("../../../../containers/transformers.Containerfile"),
    };
    let context = crate::private_folder()?;
    let [file, id, program] =
        ["Containerfile", "id", "pairproof"].map(|name| context.path().join(name));
    std::fs::write(&file, recipe)?;
    std::fs::copy(binary, &program)
        .and_then(|_| open_up(&program, 0o755))
        .within(binary.display())?;
    let mut build = Command::new(&engine.program);
    build.args(["build", "--file"]).arg(file).arg("--iidfile").arg(&id);
    build.arg(format!("--tag=localhost/pairproof-runtime:{}", provider.name));
    build.args(
        recipe.contains("ARG PROVIDER").then(|| format!("--build-arg=PROVIDER={}", provider.name)),
    );
    build.args(base.map(|base| format!("--build-arg=BASE={base}"))).arg(context.path());
    // A build may take minutes, so show the engine's output.
    let status =
        build.stdin(Stdio::null()).stdout(std::io::stderr()).status().within(engine.name)?;
    ensure!(status.success(), "`{} build` failed", engine.name; hint: "its own messages are above");
    Ok(engine.inspect(std::fs::read_to_string(id)?.trim())?.0)
}

fn demand_linux() -> Result<()> {
    ensure!(
        cfg!(target_os = "linux"),
        "an image is made from a Linux build of Pairproof, and this is not one"
    );
    Ok(())
}

fn add_program(
    contents: &mut BTreeMap<PathBuf, Vec<u8>>,
    inside: PathBuf,
    program: &Path,
) -> Result<()> {
    let bytes = files::read(program, FILE_LIMIT)?;
    let first_line =
        bytes.strip_prefix(b"#!").and_then(|rest| rest.split(|byte| *byte == b'\n').next());
    let interpreter = first_line
        .and_then(|line| str::from_utf8(line).ok()?.split_whitespace().next().map(PathBuf::from));
    if contents.insert(inside, bytes).is_some() {
        return Ok(());
    }
    if let Some(interpreter) = interpreter {
        ensure!(
            !interpreter.ends_with("env"),
            "{}: an image has no `PATH` for `env` to search",
            program.display()
        );
        return add_program(contents, interpreter.clone(), &interpreter);
    }
    // With this variable the dynamic loader lists what it would load, and runs nothing. A static
    // program just starts, and ends at the end of its input.
    let mut command = Command::new(program);
    command.env_clear().env("LD_TRACE_LOADED_OBJECTS", "1").stdin(Stdio::null());
    let listing =
        command.envs(variable("LD_LIBRARY_PATH").map(|it| ("LD_LIBRARY_PATH", it))).output();
    for line in String::from_utf8_lossy(&listing.within(program.display())?.stdout)
        .lines()
        .filter(|it| it.starts_with('\t'))
    {
        let line = line.rsplit_once(" (0x").map_or(line, |(line, _)| line).trim();
        let (inside, source) = match line.split_once(" => ") {
            Some((name, "not found")) => {
                return Err(error!("{}: the library {name} is missing", program.display()));
            }
            Some((name, source)) => (Path::new(LIBRARIES).join(name), source),
            None if line.starts_with('/') => (line.into(), line),
            None => continue,
        };
        contents.insert(inside, files::read(source.as_ref(), FILE_LIMIT)?);
    }
    Ok(())
}

fn archive(contents: &BTreeMap<PathBuf, Vec<u8>>) -> Result<Vec<u8>> {
    let mut entries: BTreeMap<&Path, Option<&[u8]>> = BTreeMap::new();
    for (path, bytes) in contents {
        let path = path.strip_prefix("/").unwrap_or(path);
        entries.extend(
            path.ancestors().filter(|it| !it.as_os_str().is_empty()).map(|folder| (folder, None)),
        );
        entries.insert(path, Some(bytes));
    }
    let mut archive = tar::Builder::new(Vec::new());
    for (path, bytes) in entries {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(bytes.map_or(tar::EntryType::Directory, |_| tar::EntryType::Regular));
        header.set_size(bytes.map_or(0, <[u8]>::len) as u64);
        header.set_mode(0o755);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, path, bytes.unwrap_or_default())?;
    }
    Ok(archive.into_inner()?)
}
