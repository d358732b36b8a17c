//! Confining a child process: it reads only what it is given, writes only in its own folder, and
//! opens no socket.

pub(crate) mod gpu;
#[cfg(target_os = "linux")]
mod linux;
mod rules;

pub use self::rules::{Confinement, Enforced};

use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use pairproof_canon::{Result, error, files};

/// What programs need in order to start, and to count cores and caches.
const SYSTEM: [&str; 16] = [
    "/bin",
    "/dev/random",
    "/dev/urandom",
    "/dev/zero",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/sbin",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
    "/usr",
];

/// The variables that a child keeps. Tokens and the paths of keys are not among them.
const INHERITED: [&str; 5] = ["LANG", "LC_ALL", "LD_LIBRARY_PATH", "PATH", "RUST_BACKTRACE"];

/// The hint for a confined program that does not start.
pub(crate) const NOT_STARTED: &str =
    "a script needs a `#!` line; name an interpreter or libraries outside /usr with `--allow-read`";

impl Confinement {
    /// Starts the command, confined as far as the kernel can.
    pub(crate) fn spawn(&self, command: &mut Command) -> Result<(Child, Enforced)> {
        let readable = self.readable(Path::new(command.get_program()))?;
        // Landlock and seccomp bind the calling thread and its children. A thread that exists only
        // to start the child confines it from its first instruction, without `unsafe` after a fork.
        let spawn = || {
            #[cfg(target_os = "linux")]
            let enforced = linux::confine_this_thread(&readable, self)?;
            #[cfg(not(target_os = "linux"))]
            let (enforced, _) = (Enforced::default(), &readable);
            Ok((command.spawn()?, enforced))
        };
        let spawned = std::thread::scope(|scope| scope.spawn(spawn).join());
        spawned.unwrap_or_else(|_| Err(error!("the worker could not be started")))
    }

    /// A command that inherits neither the working folder nor any variable that could hold a secret.
    pub(crate) fn command(program: &Path) -> Command {
        let mut command = Command::new(program);
        let inherited =
            INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(inherited).current_dir("/");
        command
    }

    pub(crate) fn readable(&self, program: &Path) -> Result<Vec<PathBuf>> {
        let resolve = |paths: &[PathBuf]| {
            paths.iter().map(|it| files::resolve(it)).collect::<Result<Vec<_>>>()
        };
        let secret = resolve(&self.secret)?;
        let hidden = [resolve(&self.foreign)?, secret.clone()].concat();
        let libraries = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let libraries = std::env::split_paths(&libraries).filter(|path| path.is_absolute());

        let mut readable = vec![program.to_owned()];
        for folder in SYSTEM.iter().map(PathBuf::from).chain(libraries).chain(self.support.clone())
        {
            grant_around(files::resolve(&folder)?, &hidden, &mut readable);
        }
        let is_open = |file: &PathBuf| !secret.iter().any(|secret| file.starts_with(secret));
        readable.extend(resolve(&self.files)?.into_iter().filter(is_open));
        Ok(readable)
    }
}

/// Landlock has no rule that denies. Where something hidden lies inside a folder, as under
/// `/usr/src/app`, everything beside it is granted instead.
fn grant_around(path: PathBuf, hidden: &[PathBuf], readable: &mut Vec<PathBuf>) {
    if !hidden.iter().any(|hidden| hidden.starts_with(&path) || path.starts_with(hidden)) {
        readable.push(path);
    } else if !hidden.iter().any(|hidden| path.starts_with(hidden)) {
        let entries =
            std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        entries
            .filter(|entry| !entry.is_symlink())
            .for_each(|entry| grant_around(entry, hidden, readable));
    }
}
