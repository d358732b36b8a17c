//! What a loaded model takes, and what this machine has free.

use std::path::Path;

use pairproof_runner::Device;

/// The host memory that a worker takes when its weights are on a GPU.
const GPU_WORKER_BYTES: u64 = 3 << 30;

/// What a session holds while its model is loaded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint {
    pub(crate) device: Device,
    pub(crate) bytes: u64,
    /// The GPU bytes that are free for weights, if the provider reports them and all the weights fit.
    pub(crate) gpu_room: Option<u64>,
}

impl Footprint {
    /// The footprint of a side that runs elsewhere.
    pub(crate) const NONE: Self = Self { device: Device::Cpu, bytes: 0, gpu_room: None };

    /// Whether both models can be loaded at once, given `free` bytes of host memory.
    pub(crate) fn fits_beside(self, other: Self, free: Option<u64>) -> bool {
        let is_alone = self.bytes.min(other.bytes) == 0;
        let fits_host =
            free.is_some_and(|free| self.host_bytes().saturating_add(other.host_bytes()) <= free);
        // A quarter of the GPU's room stays free, so that batches need not shrink for the other side's sake.
        let room = self.gpu_room.min(other.gpu_room).filter(|_| self.device == other.device);
        let fits_gpu =
            room.is_some_and(|room| self.bytes.saturating_add(other.bytes) <= room / 4 * 3);
        (fits_gpu || !self.device.shares_gpu_with(other.device)) && (is_alone || fits_host)
    }

    fn host_bytes(self) -> u64 {
        self.gpu_room.map_or(self.bytes, |_| self.bytes.min(GPU_WORKER_BYTES))
    }
}

/// The available host memory in bytes, if the system reports it, capped by a container's or job's limit.
pub(crate) fn free() -> Option<u64> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    let line = text.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    let kibibytes: u64 = line.trim_end_matches("kB").trim().parse().ok()?;
    Some(group_room().unwrap_or(u64::MAX).min(kibibytes << 10))
}

/// The least memory that is left under a limit of this process's control group or its ancestors. Cached files
/// do not count as used, since the system frees them.
fn group_room() -> Option<u64> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let own =
        Path::new("/sys/fs/cgroup").join(groups.lines().find_map(|it| it.strip_prefix("0::/"))?);
    let room = |group: &Path| {
        let read = |name| std::fs::read_to_string(group.join(name)).ok();
        let limit: u64 = read("memory.max")?.trim().parse().ok()?;
        let used = read("memory.stat").and_then(|text| {
            text.lines().find_map(|line| line.strip_prefix("anon ")?.parse().ok())
        });
        Some(limit.saturating_sub(used.unwrap_or(0)))
    };
    own.ancestors().filter_map(room).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_models_stay_loaded_only_with_room_for_both() {
        let on =
            |device: &str| Footprint { device: device.parse().unwrap(), bytes: 6, gpu_room: None };
        assert!(on("cpu").fits_beside(on("cpu"), Some(12)));
        assert!(!on("cpu").fits_beside(on("cpu"), Some(11)));
        assert!(on("cuda").fits_beside(Footprint::NONE, Some(5)));
        assert!(on("cuda:0").fits_beside(on("cuda:1"), Some(12)));
        assert!(!on("cuda:0").fits_beside(on("cuda"), Some(12)));
        assert!(!on("cpu").fits_beside(on("cpu"), None));
    }

    #[test]
    fn two_models_share_a_gpu_that_both_say_has_room() {
        let on = |device: &str, gib: u64, room: Option<u64>| Footprint {
            device: device.parse().unwrap(),
            bytes: gib << 30,
            gpu_room: room.map(|it| it << 30),
        };
        let fit = |one: Footprint, other| one.fits_beside(other, Some(8 << 30));
        assert!(fit(on("cuda", 18, Some(68)), on("cuda", 18, Some(67))));
        assert!(!fit(on("cuda", 18, Some(68)), on("cuda", 18, Some(40))));
        assert!(!fit(on("cuda", 1, Some(68)), on("cuda", 1, None)));
        assert!(!fit(on("cuda", 1, Some(68)), on("cuda:0", 1, Some(68))));
    }
}
