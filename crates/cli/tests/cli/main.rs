//! The `pairproof` binary, used as people use it.
//!
//! Ignored tests need something from outside, which `.ci/run` provides: see `docs/development.md`.
#![cfg(test)]

mod browser;
mod cache;
mod carried;
mod causes;
mod compare;
mod conformance;
#[cfg(all(feature = "candle", target_os = "linux"))]
mod containers;
mod decisions;
#[cfg(all(feature = "candle", feature = "diagnostics"))]
mod diagnose;
mod evaluate;
mod gate;
mod groups;
mod hidden_losses;
#[cfg(feature = "candle")]
mod hub;
mod install;
mod jobs;
#[cfg(all(feature = "candle", target_os = "linux"))]
mod llama_cpp;
mod logs;
mod meanings;
#[cfg(feature = "candle")]
mod models;
mod native;
#[cfg(feature = "candle")]
mod providers;
#[cfg(target_os = "linux")]
mod publication;
mod readme;
mod reference;
mod released;
mod report;
mod resume;
#[cfg(target_os = "linux")]
mod scorers;
#[cfg(target_os = "linux")]
mod slurm;
mod support;
mod tables;
mod tamper;
mod tasks;
#[cfg(all(feature = "candle", target_os = "linux"))]
mod tensorrt;
mod tools;
#[cfg(feature = "candle")]
mod transformers;
mod traps;
mod verdicts;
mod verify;
#[cfg(all(feature = "candle", target_os = "linux"))]
mod vision;
mod workers;
