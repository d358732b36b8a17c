//! What a worker observes about its surroundings before it will write that it ran in a container.

use std::{fs, path::Path};

use pairproof_canon::{Context, Result, ensure};
use rustix::fs::StatVfsMountFlags;

/// Fails unless this process is confined as native evidence says.
pub fn observe_boundary() -> Result<()> {
    let read = |path: &str| fs::read_to_string(path).within(path);
    let marked =
        ["/run/.containerenv", "/.dockerenv"].iter().any(|marker| Path::new(marker).exists());
    ensure!(marked, "this is not a container"; hint: "`pairproof evaluate` starts workers itself");

    // Tunnel devices appear in every namespace once their module is loaded, but have no route.
    let has_routes = read("/proc/net/route")?.lines().count() > 1;
    let has_addresses =
        read("/proc/net/if_inet6").unwrap_or_default().lines().any(|line| !line.ends_with(" lo"));
    ensure!(!has_routes && !has_addresses, "the container has a network");

    let root = rustix::fs::statvfs("/")?;
    ensure!(root.f_flag.contains(StatVfsMountFlags::RDONLY), "the container's root is writable");
    ensure!(!rustix::process::geteuid().is_root(), "the worker runs as root");
    let status = read("/proc/self/status")?;
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    ensure!(
        field("CapBnd:").is_some_and(|set| set.bytes().all(|digit| digit == b'0')),
        "the worker has capabilities"
    );
    ensure!(field("NoNewPrivs:") == Some("1"), "the worker could gain privileges");

    let mut names = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
    ensure!(
        !names.any(|name| name.ends_with("SIGNING_KEY")),
        "a signing key's variable is set in the container"
    );
    Ok(())
}
