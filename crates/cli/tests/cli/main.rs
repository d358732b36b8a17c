//! The `pairproof` binary, used as people use it.
//!
//! Ignored tests need something from outside, which `.ci/run` provides: see `docs/development.md`.
#![cfg(test)]

#[cfg(feature = "builtin")]
mod adapters;
#[cfg(feature = "builtin")]
mod agreement;
mod answers;
mod attest;
mod bar;
#[cfg(feature = "builtin")]
mod benchmarks;
mod browser;
mod cache;
mod carried;
mod causes;
#[cfg(feature = "builtin")]
mod checkpoints;
mod choices;
mod compare;
mod conformance;
#[cfg(all(feature = "builtin", target_os = "linux"))]
mod containers;
mod decision_log;
mod decisions;
#[cfg(all(feature = "builtin", feature = "diagnostics"))]
mod diagnose;
#[cfg(feature = "builtin")]
mod differences;
#[cfg(feature = "builtin")]
mod divergence;
mod evaluate;
mod formats;
mod further_columns;
mod gate;
#[cfg(all(feature = "builtin", target_os = "linux"))]
mod gguf_files;
mod gpu;
mod groups;
mod hidden_losses;
mod hooks;
#[cfg(feature = "builtin")]
mod hub;
mod install;
mod jobs;
mod leaks;
#[cfg(all(feature = "builtin", target_os = "linux"))]
mod llama_cpp;
#[cfg(all(feature = "builtin", target_os = "linux"))]
mod llama_server;
mod logs;
mod mcp;
mod meanings;
mod misread;
#[cfg(feature = "builtin")]
mod models;
mod native;
mod options;
mod own_data;
mod paid_work;
#[cfg(feature = "builtin")]
mod providers;
#[cfg(target_os = "linux")]
mod publication;
mod python;
mod readme;
#[cfg(feature = "builtin")]
mod reasoning;
mod reference;
mod released;
mod released_dd07723;
mod report;
mod resume;
#[cfg(target_os = "linux")]
mod rule_tests;
mod scorers;
mod server_differences;
mod server_faults;
mod servers;
mod shapes;
#[cfg(target_os = "linux")]
mod slurm;
mod spellings;
mod stopping;
mod subjects;
mod suites;
mod support;
mod tables;
mod tamper;
mod tasks;
#[cfg(all(feature = "builtin", target_os = "linux"))]
mod tensorrt;
mod tools;
#[cfg(feature = "builtin")]
mod transformers;
mod traps;
mod verdicts;
mod verify;
#[cfg(all(feature = "builtin", target_os = "linux"))]
mod vision;
mod workers;
