//! What a loaded model takes, and what this machine has free.

use std::path::Path;

use pairproof_runner::Device;

/// What a session holds while its model is loaded.
#[derive(Clone, Copy, Debug)]
pub(super) struct Footprint {
    pub(super) device: Device,
    /// Of the machine's own memory.
    pub(super) bytes: u64,
}

impl Footprint {
    /// That of a side that runs elsewhere.
    pub(super) const NONE: Self = Self { device: Device::Cpu, bytes: 0 };

    /// Whether both can be loaded at once with so many bytes free. On one GPU they never are, since the
    /// first may take all of its memory.
    pub(super) fn fits_beside(self, other: Self, free: Option<u64>) -> bool {
        let is_alone = self.bytes.min(other.bytes) == 0;
        let fits = free.is_some_and(|free| self.bytes.saturating_add(other.bytes) <= free);
        !self.device.shares_gpu_with(other.device) && (is_alone || fits)
    }
}

/// The bytes that can still be used, if the system tells. The limit of a container or a job counts too.
pub(super) fn free() -> Option<u64> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    let line = text.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    let kibibytes: u64 = line.trim_end_matches("kB").trim().parse().ok()?;
    Some(group_limit().unwrap_or(u64::MAX).min(kibibytes << 10))
}

/// The lowest limit of this process's control group and those above it.
fn group_limit() -> Option<u64> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let own =
        Path::new("/sys/fs/cgroup").join(groups.lines().find_map(|it| it.strip_prefix("0::/"))?);
    let limits =
        own.ancestors().filter_map(|group| std::fs::read_to_string(group.join("memory.max")).ok());
    limits.filter_map(|limit| limit.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_models_stay_loaded_only_with_room_for_both() {
        let on = |device: &str| Footprint { device: device.parse().unwrap(), bytes: 6 };
        assert!(on("cpu").fits_beside(on("cpu"), Some(12)));
        assert!(!on("cpu").fits_beside(on("cpu"), Some(11)));
        assert!(on("cuda").fits_beside(Footprint::NONE, Some(5)));
        assert!(on("cuda:0").fits_beside(on("cuda:1"), Some(12)));
        assert!(!on("cuda:0").fits_beside(on("cuda"), Some(12)));
        assert!(!on("cpu").fits_beside(on("cpu"), None));
    }
}
