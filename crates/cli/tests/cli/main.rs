//! The `pairproof` binary, used as people use it.
//!
//! Ignored tests need something from outside, which `.ci/run` provides: see `docs/development.md`.
#![cfg(test)]

mod compare;
mod conformance;
mod evaluate;
#[cfg(feature = "candle")]
mod hub;
#[cfg(feature = "candle")]
mod models;
mod readme;
mod reference;
mod report;
mod support;
mod tamper;
#[cfg(feature = "candle")]
mod transformers;
mod verify;
mod workers;
