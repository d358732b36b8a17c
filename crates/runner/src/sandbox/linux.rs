//! Landlock for files, and seccomp for the network and for ways around Landlock.

use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus,
    Scope, path_beneath_rules,
};
use pairproof_canon::{Result, error};
use rustix::thread::{
    CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_no_new_privs,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::rules::{Confinement, Enforced};

/// The newest rights that are asked for. Older kernels enforce those that they know.
const LANDLOCK: ABI = ABI::V6;

const SHARED_MEMORY: &str = "/dev/shm";

const DENIED: [libc::c_long; 10] = [
    // io_uring can open sockets without the `socket` system call.
    libc::SYS_io_uring_setup,
    // The host's memory and descriptors, and the kernel's keyrings, hold keys.
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    // Routes to other memory and files that a worker run as root would have.
    libc::SYS_bpf,
    libc::SYS_init_module,
    libc::SYS_finit_module,
];

pub(super) fn confine_this_thread(readable: &[PathBuf], rules: &Confinement) -> Result<Enforced> {
    let files = restrict_files(readable, rules);
    let files = files.map_err(|cause| error!("the worker could not be confined: {cause}"))?;
    drop_capabilities()?;
    let filtered = filter(rules).is_ok_and(|filter| seccompiler::apply_filter(&filter).is_ok());
    Ok(Enforced { files: files != RulesetStatus::NotEnforced, network: filtered && !rules.sockets })
}

/// Root keeps only its right to other users' files, which Landlock still bounds. With other rights it could
/// read the host's variables in /proc. No program that the thread starts can regain the dropped rights.
fn drop_capabilities() -> Result<()> {
    let kept = capabilities(None)?.permitted
        & (CapabilitySet::DAC_OVERRIDE | CapabilitySet::DAC_READ_SEARCH);
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(set_no_new_privs(true).and(set_capabilities(None, sets))?)
}

fn restrict_files(
    readable: &[PathBuf],
    rules: &Confinement,
) -> Result<RulesetStatus, RulesetError> {
    let for_gpu =
        |paths: &[&str]| Vec::from_iter(paths.iter().filter(|_| rules.gpu).map(PathBuf::from));
    let devices = std::fs::read_dir("/dev").into_iter().flatten().flatten().filter(|entry| {
        rules.gpu
            && ["nvidia", "dxg"]
                .iter()
                .any(|it| entry.file_name().to_string_lossy().starts_with(it))
    });
    let devices = devices.map(|entry| entry.path()).chain(["/dev/null".into()]);
    // `multiprocessing` keeps locks as files in /dev/shm, and a rule cannot tell them from other files there.
    let is_in_shared_memory = |path: &PathBuf| path.starts_with(SHARED_MEMORY);
    let holds_hidden = rules.secret.iter().chain(&rules.foreign).any(is_in_shared_memory);
    let shared_memory = for_gpu(if holds_hidden { &[] } else { &[SHARED_MEMORY] });
    let locks = AccessFs::MakeReg
        | AccessFs::ReadFile
        | AccessFs::WriteFile
        | AccessFs::RemoveFile
        | AccessFs::Truncate;
    let unusual = AccessFs::MakeBlock | AccessFs::MakeChar | AccessFs::IoctlDev;
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(LANDLOCK))?
        .scope(Scope::from_all(LANDLOCK))?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(LANDLOCK)))?
        .add_rules(path_beneath_rules(&rules.listable, AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(devices, AccessFs::from_file(LANDLOCK)))?
        .add_rules(path_beneath_rules(
            rules.scratch.iter().chain(&rules.home),
            AccessFs::from_all(LANDLOCK) & !unusual,
        ))?
        .add_rules(path_beneath_rules(
            for_gpu(&["/proc", "/sys"]),
            AccessFs::ReadFile | AccessFs::ReadDir,
        ))?
        .add_rules(path_beneath_rules(shared_memory, locks))?
        // The driver names its threads in /proc/self, and a rule cannot name a process that has not started.
        .add_rules(path_beneath_rules(
            for_gpu(&["/proc"]),
            AccessFs::WriteFile | AccessFs::Truncate,
        ))?
        .restrict_self()?;
    Ok(status.ruleset)
}

fn filter(confinement: &Confinement) -> Result<BpfProgram, seccompiler::BackendError> {
    // Starting a program takes a connected pair of sockets. Only a datagram pair, which `SOCK_RAW`
    // also gives, could send to somebody else.
    let of_type = |kind: libc::c_int| {
        let masked = SeccompCmpOp::MaskedEq(0xf);
        let kind = u64::from(kind.unsigned_abs());
        SeccompRule::new(vec![SeccompCondition::new(1, SeccompCmpArgLen::Dword, masked, kind)?])
    };
    let datagrams = vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?];
    let mut sockets =
        vec![(libc::SYS_socketpair, datagrams.clone()), (libc::SYS_connect, Vec::new())];
    if confinement.gpu {
        // The driver listens on a local socket.
        let local = u64::from(libc::AF_UNIX.unsigned_abs());
        let remote = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, local)?;
        sockets
            .push((libc::SYS_socket, [datagrams, vec![SeccompRule::new(vec![remote])?]].concat()));
    } else {
        sockets.extend([(libc::SYS_socket, Vec::new()), (libc::SYS_bind, Vec::new())]);
    }
    sockets.retain(|_| !confinement.sockets);
    let rules = DENIED.into_iter().map(|call| (call, Vec::new())).chain(sockets);
    // On x86-64 the x32 calling convention reaches the same calls under other numbers.
    let x32 = if cfg!(target_arch = "x86_64") { 0x4000_0000 } else { 0 };
    let rules = rules.flat_map(|(call, rules)| [(call, rules.clone()), (call | x32, rules)]);
    let denied = SeccompAction::Errno(libc::EPERM.unsigned_abs());
    SeccompFilter::new(
        rules.collect(),
        SeccompAction::Allow,
        denied,
        std::env::consts::ARCH.try_into()?,
    )?
    .try_into()
}
