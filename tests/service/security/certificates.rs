//! Certificates made for one test.

use std::sync::Arc;

use quota_arbiter::net::pem::{self, Identity};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ClientConfig;
use rustls::sign::SingleCertAndKey;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::CONFIG;
use crate::support::Setup;

pub const TRUSTING: (&str, &str) = ("QUOTA_TLS_CA", "ca.pem");

/// A folder with `ca.pem`, and a `.pem` and a `.key` that it signed for `server`, `client`,
/// `elsewhere` and `expired`. Those of `stranger` are signed by `other-ca.pem`.
pub fn secured() -> Setup {
    let setup = Setup::new(CONFIG);
    let save = |name: String, pem: String| std::fs::write(setup.path(name), pem).unwrap();
    let [ca, other_ca] = ["ca", "other-ca"].map(|name| {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        save(format!("{name}.pem"), ca.pem());
        ca
    });
    for name in ["server", "client", "elsewhere", "expired", "stranger"] {
        let host = if name == "elsewhere" {
            "elsewhere.invalid"
        } else {
            "127.0.0.1"
        };
        let mut params = CertificateParams::new([host.to_owned()]).unwrap();
        if name == "expired" {
            params.not_after = rcgen::date_time_ymd(2001, 1, 1);
        }
        let key = KeyPair::generate().unwrap();
        let issuer = if name == "stranger" { &other_ca } else { &ca };
        save(
            format!("{name}.pem"),
            params.signed_by(&key, issuer).unwrap().pem(),
        );
        save(format!("{name}.key"), key.serialize_pem());
    }
    setup
}

/// Trusts `ca.pem`, and shows the certificate of `who`.
pub async fn connect(setup: &Setup, addr: &str, who: Option<&str>) -> TlsStream<TcpStream> {
    let provider = Arc::new(quota_arbiter::net::pem::crypto());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(pem::roots(&setup.path("ca.pem")).unwrap());
    let config = match who {
        Some(who) => {
            let [cert, key] = ["pem", "key"].map(|kind| setup.path(format!("{who}.{kind}")));
            let identity = Identity::read(&cert, &key).unwrap().certified;
            config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
        }
        None => config.with_no_client_auth(),
    };
    let socket = TcpStream::connect(addr).await.unwrap();
    let connector = TlsConnector::from(Arc::new(config));
    let connected = connector.connect("127.0.0.1".try_into().unwrap(), socket);
    connected.await.unwrap()
}
