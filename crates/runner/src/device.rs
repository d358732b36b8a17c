//! Where a model runs.

use std::str::FromStr;

use pairproof_canon::text::quoted;
use pairproof_canon::{Error, Result, bail};
use serde::{Deserialize, Serialize};

/// The CPU, every GPU, or one of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Device {
    /// `cpu`
    Cpu,
    /// `cuda` or `cuda:N`
    Cuda(Option<u32>),
}

impl Device {
    /// Every GPU if NVIDIA's driver is there, and otherwise the CPU.
    pub fn best() -> Self {
        let has_driver =
            ["/dev/nvidiactl", "/dev/dxg"].iter().any(|node| std::path::Path::new(node).exists());
        if has_driver { Self::Cuda(None) } else { Self::Cpu }
    }

    /// What a provider is told. It sees only the GPUs that it may use.
    pub fn kind(self) -> &'static str {
        if self == Self::Cpu { "cpu" } else { "cuda" }
    }

    /// `CUDA_VISIBLE_DEVICES` for a worker, given the caller's own, which an index counts within.
    pub(crate) fn visible(self, inherited: Option<&str>) -> Option<String> {
        match (self, inherited) {
            (Self::Cpu, _) => Some(String::new()),
            (Self::Cuda(None), all) => all.map(str::to_owned),
            (Self::Cuda(Some(index)), None) => Some(index.to_string()),
            (Self::Cuda(Some(index)), Some(all)) => {
                Some(all.split(',').nth(index as usize).unwrap_or_default().to_owned())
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
            _ if let Some(Ok(index)) = text.strip_prefix("cuda:").map(str::parse) => {
                Self::Cuda(Some(index))
            }
            _ => bail!("the device {} is not `cpu`, `cuda` or `cuda:N`", quoted(text)),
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
            Device::Cuda(Some(index)) => format!("cuda:{index}"),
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
        ] {
            assert_eq!(visible(device, inherited).unwrap(), expected);
        }
    }
}
