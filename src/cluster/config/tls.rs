//! Certificates and keys, taken as leniently as kubectl takes them.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::AuthInfo;
use pem::Pem;
use rustls::crypto::{CryptoProvider, KeyProvider, ring};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{Signer, SigningKey};
use rustls::{RootCertStore, SignatureAlgorithm, SignatureScheme};
use secrecy::ExposeSecret;

/// The usable certificates of a bundle.
pub(super) fn authorities(bundle: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    let mut found: Vec<_> = blocks(bundle, "CERTIFICATE").into_iter().map(Pem::into_contents).collect();
    found.retain(|der| RootCertStore::empty().add(der.as_slice().into()).is_ok());
    if found.is_empty() {
        return Err("the certificate authority holds no PEM certificate".to_owned());
    }
    Ok(found)
}

/// Checks the user's client certificate and key, and leaves only these two for kube to read.
pub(super) fn prepare_client_certificate(user: &mut AuthInfo) -> Result<(), String> {
    let (key_data, key_file) = (user.client_key_data.take(), user.client_key.take());
    let certificate_file = user.client_certificate.take();
    let Some(chain) = load("client certificate", user.client_certificate_data.as_deref(), certificate_file)?
    else {
        return Ok(());
    };
    let chain = blocks(&chain, "CERTIFICATE");
    let certificate = chain.first().ok_or("the client certificate holds no PEM certificate")?;
    let keys = load("client key", key_data.as_ref().map(ExposeSecret::expose_secret), key_file)?;
    let keys = blocks(&keys.ok_or("the client certificate has no client key")?, "PRIVATE KEY");
    let key = keys.first().ok_or("the client key holds no PEM private key")?;
    check_pair(certificate, key)?;

    #[expect(deprecated, reason = "ring is the provider that kube uses")]
    let provider = CryptoProvider { key_provider: &CheckedKeys, ..ring::default_provider() };
    // This fails only when it has been done before.
    let _ = provider.install_default();
    user.client_certificate_data = Some(BASE64_STANDARD.encode(pem::encode_many(&chain)));
    user.client_key_data = Some(BASE64_STANDARD.encode(pem::encode(key)).into());
    Ok(())
}

fn load(what: &str, base64: Option<&str>, file: Option<String>) -> Result<Option<Vec<u8>>, String> {
    match (base64, file) {
        (Some(base64), _) => {
            BASE64_STANDARD.decode(base64).map(Some).map_err(|_| format!("the {what} is not base64"))
        }
        (None, Some(file)) => {
            std::fs::read(&file).map(Some).map_err(|why| format!("cannot read the {what} {file}: {why}"))
        }
        (None, None) => Ok(None),
    }
}

/// A damaged block does not hide the others.
fn blocks(text: &[u8], label_end: &str) -> Vec<Pem> {
    let starts = memchr::memmem::find_iter(text, "-----BEGIN ");
    starts
        .filter_map(|start| pem::parse(&text[start..]).ok())
        .filter(|block| block.tag().ends_with(label_end))
        .collect()
}

fn check_pair(certificate: &Pem, key: &Pem) -> Result<(), &'static str> {
    let der = PrivateKeyDer::try_from(key.contents()).ok();
    let key = der.and_then(|der| ring::sign::any_supported_type(&der).ok()).ok_or(
        "nodemaint cannot use the client key: it takes unencrypted keys of type \
         RSA (2048 to 4096 bits), P-256, P-384 or Ed25519",
    )?;
    match key.public_key().and_then(|public| memchr::memmem::find(certificate.contents(), &public)) {
        Some(_) => Ok(()),
        None => Err("the client key does not belong to the client certificate"),
    }
}

/// rustls parses a client certificate only to compare it with the public key, and refuses X.509 version 1,
/// which `openssl x509 -req` makes. It skips that for these keys, which do not tell their public half.
#[derive(Debug)]
struct CheckedKeys;

impl KeyProvider for CheckedKeys {
    fn load_private_key(&self, der: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, rustls::Error> {
        Ok(Arc::new(CheckedKey(ring::sign::any_supported_type(&der)?)))
    }
}

#[derive(Debug)]
struct CheckedKey(Arc<dyn SigningKey>);

impl SigningKey for CheckedKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        self.0.choose_scheme(offered)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        self.0.algorithm()
    }
}
