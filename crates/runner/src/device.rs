//! Where a model runs.

use std::{fmt, str::FromStr};

use pairproof_canon::text::quoted;
use pairproof_canon::{Error, Result, bail};
use serde::{Deserialize, Serialize};

/// The CPU, every GPU, or some of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Device {
    /// `cpu`
    Cpu,
    /// `cuda`, `cuda:N` or `cuda:N,M`
    Cuda(Option<Gpus>),
}

/// A set of GPUs, with one bit for each index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpus(u128);

impl Gpus {
    /// Parses a list such as `0,1` or `0,cuda:1`.
    fn parse(list: &str) -> Option<Self> {
        let bit = |index: &str| {
            1_u128.checked_shl(index.trim().trim_start_matches("cuda:").parse().ok()?)
        };
        list.split(',').try_fold(0, |bits, index| Some(bits | bit(index)?)).map(Self)
    }

    pub(crate) fn indexes(self) -> impl Iterator<Item = usize> {
        (0..u128::BITS as usize).filter(move |index| self.0 >> index & 1 == 1)
    }

    pub(crate) fn is_disjoint(self, other: Self) -> bool {
        self.0 & other.0 == 0
    }
}

impl fmt::Display for Gpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.indexes().map(|index| index.to_string())).join(","))
    }
}

impl Device {
    /// Every GPU if NVIDIA's driver is there, and otherwise the CPU.
    pub fn best() -> Self {
        let has_driver =
            ["/dev/nvidiactl", "/dev/dxg"].iter().any(|node| std::path::Path::new(node).exists());
        if has_driver { Self::Cuda(None) } else { Self::Cpu }
    }

    /// `cpu` or `cuda`. A provider needs no index, because it sees only the GPUs that it may use.
    pub fn kind(self) -> &'static str {
        if self == Self::Cpu { "cpu" } else { "cuda" }
    }

    /// Whether models on the two devices could share a GPU.
    pub fn shares_gpu_with(self, other: Self) -> bool {
        match (self, other) {
            (Self::Cpu, _) | (_, Self::Cpu) => false,
            (Self::Cuda(Some(one)), Self::Cuda(Some(other))) => !one.is_disjoint(other),
            _ => true,
        }
    }

    /// `CUDA_VISIBLE_DEVICES` for a worker. Indexes count within the caller's own value, `inherited`.
    pub(crate) fn visible(self, inherited: Option<&str>) -> Option<String> {
        match (self, inherited) {
            (Self::Cpu, _) => Some(String::new()),
            (Self::Cuda(None), all) => all.map(str::to_owned),
            (Self::Cuda(Some(gpus)), None) => Some(gpus.to_string()),
            (Self::Cuda(Some(gpus)), Some(all)) => {
                // If any requested GPU is missing, the worker sees no GPU, and says so.
                let named: Option<Vec<_>> =
                    gpus.indexes().map(|at| all.split(',').nth(at)).collect();
                Some(named.unwrap_or_default().join(","))
            }
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text {
            "cpu" => Self::Cpu,
            "cuda" => Self::Cuda(None),
            _ if let Some(gpus) = text.strip_prefix("cuda:").and_then(Gpus::parse) => {
                Self::Cuda(Some(gpus))
            }
            _ => {
                bail!("the device {} is not `cpu`, `cuda` or `cuda:N`", quoted(text); hint: "write several GPUs as `cuda:0,1`")
            }
        })
    }
}

impl TryFrom<String> for Device {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Device> for String {
    fn from(device: Device) -> Self {
        match device {
            Device::Cuda(Some(gpus)) => format!("cuda:{gpus}"),
            _ => device.kind().to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_counts_among_the_gpus_that_the_caller_was_given() {
        let visible =
            |device: &str, inherited| device.parse::<Device>().unwrap().visible(inherited);
        assert_eq!(visible("cuda", None), None);
        for (device, inherited, expected) in [
            ("cpu", Some("4"), ""),
            ("cuda", Some("4,6"), "4,6"),
            ("cuda:1", None, "1"),
            ("cuda:1", Some("4,6"), "6"),
            ("cuda:2", Some("4,6"), ""),
            ("cuda:2,cuda:0", None, "0,2"),
            ("cuda:0,2", Some("4,6,7"), "4,7"),
            ("cuda:0,2", Some("4,6"), ""),
        ] {
            assert_eq!(visible(device, inherited).unwrap(), expected);
        }
    }
}
