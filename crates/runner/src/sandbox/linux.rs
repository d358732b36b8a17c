//! Landlock for files, and seccomp for the network and for ways around Landlock.

use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus,
    Scope, path_beneath_rules,
};
use pairproof_canon::{Result, error};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::Enforced;

/// The newest rights that are asked for. Older kernels enforce those that they know.
const LANDLOCK: ABI = ABI::V6;

const DENIED: [libc::c_long; 13] = [
    libc::SYS_socket,
    libc::SYS_connect,
    libc::SYS_bind,
    // It can open sockets without a system call of their own.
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

pub(super) fn confine_this_thread(readable: &[PathBuf], listable: &[PathBuf]) -> Result<Enforced> {
    let files = restrict_files(readable, listable);
    let files = files.map_err(|cause| error!("the worker could not be confined: {cause}"))?;
    let network = filter().is_ok_and(|filter| seccompiler::apply_filter(&filter).is_ok());
    Ok(Enforced { files: files != RulesetStatus::NotEnforced, network })
}

fn restrict_files(
    readable: &[PathBuf],
    listable: &[PathBuf],
) -> Result<RulesetStatus, RulesetError> {
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(LANDLOCK))?
        .scope(Scope::from_all(LANDLOCK))?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(LANDLOCK)))?
        .add_rules(path_beneath_rules(listable, AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(["/dev/null"], AccessFs::from_file(LANDLOCK)))?
        .restrict_self()?;
    Ok(status.ruleset)
}

fn filter() -> Result<BpfProgram, seccompiler::BackendError> {
    // Starting a program takes a connected pair of sockets. Only a datagram pair, which `SOCK_RAW`
    // also gives, could send to somebody else.
    let of_type = |kind: libc::c_int| {
        let masked = SeccompCmpOp::MaskedEq(0xf);
        let kind = u64::from(kind.unsigned_abs());
        SeccompRule::new(vec![SeccompCondition::new(1, SeccompCmpArgLen::Dword, masked, kind)?])
    };
    let datagram_pair =
        (libc::SYS_socketpair, vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?]);
    let rules = DENIED.into_iter().map(|call| (call, Vec::new())).chain([datagram_pair]);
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
