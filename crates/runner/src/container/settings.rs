//! How containers are run.

use std::num::NonZeroU32;
use std::path::PathBuf;

use pairproof_evidence::{Sides, native::Slug};

use super::{Engine, Image};
use crate::Device;

/// Checked settings, and images that are known to be there.
#[derive(Debug)]
pub struct Containers {
    /// Docker or Podman.
    pub engine: Engine,
    /// Each worker's CPUs.
    pub cpus: f64,
    /// Each worker's memory.
    pub memory_mib: NonZeroU32,
    /// The user and the group that a worker runs as.
    pub user: (NonZeroU32, NonZeroU32),
    /// Each side's settings.
    pub sides: Sides<SideContainer>,
}

/// One side's checked settings.
#[derive(Debug)]
pub struct SideContainer {
    /// The side's image.
    pub image: Image,
    /// The side's support files, by name.
    pub support: Vec<(Slug, PathBuf)>,
    /// The device that the side runs on.
    pub device: Device,
    /// Whether the worker starts through NVIDIA's script. By default, only a TensorRT-LLM engine does.
    pub nvidia: Option<bool>,
}

/// Whether the sides may run at once: only if they cannot compete for a GPU, or skew each other on one.
pub fn overlap(sides: &Sides<SideContainer>) -> bool {
    match (sides.baseline.device, sides.subject.device) {
        (Device::Cpu, Device::Cpu) => true,
        (Device::Cuda(Some(one)), Device::Cuda(Some(other))) => one.is_disjoint(other),
        _ => false,
    }
}
