//! Values that were computed elsewhere.
#![cfg(test)]

mod conformance;
