//! Ed25519 keys in PEM, their fingerprints, and signatures in base64.

use std::path::Path;

use base64::{Engine as _, engine::general_purpose::STANDARD};
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{
    DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes,
};
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};

use crate::{Context, Digest, Result, ensure, error, files};

/// A key that signs. Its `Debug` form does not show the secret.
#[derive(Debug)]
pub struct PrivateKey(SigningKey);

impl PrivateKey {
    /// The largest key file that is read.
    pub const FILE_LIMIT: u64 = 64 * files::KIB;

    /// A new key from the operating system's randomness.
    pub fn generate() -> Result<Self> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(|cause| error!("no randomness for a key: {cause}"))?;
        Ok(Self::from_seed(&seed))
    }

    /// The key with this 32-byte seed.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(seed))
    }

    /// Reads a key file.
    pub fn load(path: &Path) -> Result<Self> {
        Self::from_pem(&files::read(path, Self::FILE_LIMIT)?).within(path.display())
    }

    /// Reads unencrypted PKCS#8 PEM.
    pub fn from_pem(pem: &[u8]) -> Result<Self> {
        let pem = tidy(pem);
        ensure!(
            !pem.contains("BEGIN PUBLIC KEY"), "this is a public key, which cannot sign";
            hint: "name the private key of the pair"
        );
        SigningKey::from_pkcs8_pem(&pem).map(Self).map_err(|_| {
            error!(
                "not an unencrypted Ed25519 private key in PKCS#8 PEM";
                hint: "`pairproof keygen DIR` makes one"
            )
        })
    }

    /// PKCS#8 version 1 PEM, the form that OpenSSL writes and every reader takes.
    pub fn to_pem(&self) -> Result<String> {
        KeypairBytes { secret_key: self.0.to_bytes(), public_key: None }
            .to_pkcs8_pem(LineEnding::LF)
            .map(|pem| pem.to_string())
            .map_err(|cause| error!("cannot encode the private key: {cause}"))
    }

    /// The public half.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    /// Signs these bytes with plain Ed25519.
    pub fn sign(&self, message: &[u8]) -> Signature {
        Signature(self.0.sign(message))
    }
}

/// A key that checks signatures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey(VerifyingKey);

impl PublicKey {
    /// Reads a key file.
    pub fn load(path: &Path) -> Result<Self> {
        Self::from_pem(&files::read(path, PrivateKey::FILE_LIMIT)?).within(path.display())
    }

    /// Reads SPKI PEM.
    pub fn from_pem(pem: &[u8]) -> Result<Self> {
        let pem = tidy(pem);
        ensure!(
            !pem.contains("PRIVATE KEY"), "this is a private key";
            hint: "name the public key of the pair; a private key is never handed over"
        );
        VerifyingKey::from_public_key_pem(&pem)
            .map(Self)
            .map_err(|_| error!("not an Ed25519 public key in PEM"))
    }

    /// Reads a key that stands beside a signature. Nothing signs that text, so only its one exact
    /// spelling is taken.
    pub fn from_exact_pem(pem: &str) -> Result<Self> {
        let key = Self::from_pem(pem.as_bytes())?;
        ensure!(key.to_pem()? == pem, "the public key is not three lines of PEM");
        Ok(key)
    }

    /// Three lines of SPKI PEM.
    pub fn to_pem(&self) -> Result<String> {
        self.0
            .to_public_key_pem(LineEnding::LF)
            .map_err(|cause| error!("cannot encode the public key: {cause}"))
    }

    /// The digest of the 32 raw key bytes.
    pub fn fingerprint(&self) -> Digest {
        Digest::of(self.0.as_bytes())
    }

    /// Checks a signature, refusing weak keys and malleable signatures.
    pub fn verify(&self, message: &[u8], signature: &Signature) -> Result<()> {
        self.0.verify_strict(message, &signature.0).map_err(|_| {
            error!("the signature does not hold for these bytes and key {}", self.fingerprint())
        })
    }
}

/// An Ed25519 signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature(ed25519_dalek::Signature);

impl Signature {
    /// Reads padded standard base64.
    pub fn from_base64(text: &str) -> Result<Self> {
        let bytes = STANDARD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        let bytes = bytes.ok_or_else(|| error!("the signature is not 64 bytes in base64"))?;
        Ok(Self(ed25519_dalek::Signature::from_bytes(&bytes)))
    }

    /// Padded standard base64.
    pub fn to_base64(&self) -> String {
        STANDARD.encode(self.0.to_bytes())
    }
}

/// Undoes what editors, mail and secret stores do to PEM: byte-order marks, indents, blank lines.
fn tidy(pem: &[u8]) -> String {
    let text = String::from_utf8_lossy(pem);
    let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']).map(str::trim);
    lines.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resaved_key_is_the_same_key() {
        let key = PrivateKey::generate().unwrap();
        let resaved = |pem: String| format!("\u{feff}{}\r\n", pem.replace('\n', " \r\n"));
        let private = PrivateKey::from_pem(resaved(key.to_pem().unwrap()).as_bytes()).unwrap();
        let public = PublicKey::from_pem(resaved(key.public().to_pem().unwrap()).as_bytes());
        assert_eq!(public, Ok(private.public()));
    }

    #[test]
    fn a_signature_holds_for_one_message_and_key() {
        let key = PrivateKey::from_seed(&[1; 32]);
        let signature = Signature::from_base64(&key.sign(b"message").to_base64()).unwrap();
        assert_eq!(key.public().verify(b"message", &signature), Ok(()));
        assert!(key.public().verify(b"massage", &signature).is_err());
        assert!(PrivateKey::from_seed(&[2; 32]).public().verify(b"message", &signature).is_err());
    }

    #[test]
    fn the_wrong_half_is_named() {
        let key = PrivateKey::from_seed(&[1; 32]);
        let error = PublicKey::from_pem(key.to_pem().unwrap().as_bytes()).unwrap_err();
        assert_eq!(error.message(), "this is a private key");
        let error = PrivateKey::from_pem(key.public().to_pem().unwrap().as_bytes()).unwrap_err();
        assert_eq!(error.message(), "this is a public key, which cannot sign");
    }
}
