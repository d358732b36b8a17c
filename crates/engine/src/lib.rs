//! Pairproof as a library. Every command of the `pairproof` binary is one call here.
//!
//! This crate's API is stable. Options are built with `new` and then by setting fields, so that
//! later versions can add to them.
//!
//! ```
//! use pairproof_engine as pairproof;
//!
//! # let folder = tempfile::tempdir()?;
//! # let folder = folder.path();
//! // One team signs a comparison of two sets of results.
//! let request = pairproof::init(&folder.join("example"), pairproof::Example::Classification)?;
//! let keys = pairproof::keygen(&folder.join("keys"))?;
//! let signing = pairproof::Signing::Key(keys.private_key);
//! let evaluated = pairproof::evaluate(&pairproof::EvaluateOptions::new(&request, signing), &pairproof::Silent)?;
//!
//! // Another pins what it expects, from its own copy of the request, and verifies.
//! let options = pairproof::AnchorsOptions::new(request, keys.public_key, folder.join("trust"));
//! let anchored = pairproof::anchors(&options, &pairproof::Silent)?;
//! let trust = pairproof::TrustSource::Profile(anchored.trust_profile);
//! let options = pairproof::VerifyOptions::new(evaluated.evidence, trust, folder.join("receipt.json"));
//! assert!(pairproof::verify(&options)?.is_accepted());
//! # Ok::<(), pairproof::Error>(())
//! ```

mod anchors;
mod compare;
mod describe;
mod evaluate;
mod image;
mod keys;
mod output;
mod receipt;
mod report;
mod scorers;
mod setup;
mod verify;

pub use anchors::{Anchored, AnchorsOptions, anchors};
pub use compare::{CompareOptions, Compared, EmbeddedProvider, compare};
pub use evaluate::{EvaluateOptions, Evaluated, Preflight, Signing, evaluate, preflight};
pub use image::{ImageOptions, build_image};
pub use keys::{KeyFiles, keygen};
pub use output::Json;
pub use pairproof_canon::{Digest, Error, Result};
pub use pairproof_evidence::assessment::{AssessedRow, Assessment, Verdict};
pub use pairproof_evidence::captured::DEFAULT_DRAW_BUDGET;
pub use pairproof_evidence::native::{Answer, Scorer};
pub use pairproof_evidence::{Side, Sides};
pub use pairproof_import::{DataOptions, unescape};
#[doc(hidden)]
pub use pairproof_runner::container::work;
pub use pairproof_runner::container::{RuntimeLayer, RuntimeOptions, SideRuntime};
pub use pairproof_runner::{Event, Observer, Silent, Unit};
pub use receipt::{CheckedReceipt, ReceiptOptions, check_receipt};
pub use report::{ReportOptions, Reported, report};
pub use scorers::Scorers;
pub use setup::{Example, FrozenCases, freeze_cases, init};
pub use verify::{ExplicitTrust, TrustSource, Verification, VerifyOptions, verify};
