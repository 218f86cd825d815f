//! Blocking HTTP, on the stack that the product already compiles.

use std::sync::LazyLock;

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use tokio::runtime::Handle;

/// One thread drives all connections, so that any other may block on them.
static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

/// The future's output, unless it takes longer than `limit`.
pub(super) fn block_on<T>(limit: std::time::Duration, future: impl Future<Output = T>) -> Option<T> {
    RUNTIME.block_on(async { tokio::time::timeout(limit, future).await.ok() })
}

#[derive(Clone)]
pub(super) struct Transport(Client<HttpsConnector<HttpConnector>, Full<Bytes>>);

impl Transport {
    pub fn trusting(authority_pem: &str) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(authority_pem.as_bytes()).unwrap()).unwrap();
        #[expect(deprecated, reason = "ring is the provider that kube uses, and a second one would clash")]
        let tls = rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http()
            .enable_http1()
            .wrap_connector(tcp);
        Transport(Client::builder(TokioExecutor::new()).build(connector))
    }

    /// Returns once the response's head has come.
    pub fn send(
        &self,
        head: http::request::Builder,
        body: Vec<u8>,
    ) -> Result<http::Response<Incoming>, String> {
        let request = head.body(Full::from(body)).unwrap();
        match block_on(super::wait::PATIENCE, self.0.request(request)) {
            Some(response) => response.map_err(|error| format!("{error:?}")),
            None => Err("no answer".to_owned()),
        }
    }
}
