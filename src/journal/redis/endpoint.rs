//! Finding the Redis server that takes writes.

use std::path::Path;

use anyhow::Context;
use redis::cluster::ClusterClient;
use redis::io::tcp::TcpSettings;
use redis::{
    Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, ErrorKind, IntoConnectionInfo,
    RedisConnectionInfo, RedisError, RedisResult, ServerErrorKind, TlsCertificates,
};

use super::RedisFault;
use super::sentinel::{self, Primary};
use super::url::{Address, Login, RedisUrl, Topology};

/// Enough to follow a MOVED and an ASK. Waiting out a failure is left to the callers.
const CLUSTER_RETRIES: u32 = 2;
const CLUSTER_RETRY_WAIT_MS: u64 = 10;

#[derive(Clone)]
pub(super) enum Endpoint {
    Single(Box<Client>),
    Sentinel(Box<ClientFactory>, Primary),
    Cluster(Box<ClusterClient>),
}

/// What a connection needs besides an address.
#[derive(Clone)]
pub(super) struct ClientFactory {
    settings: RedisConnectionInfo,
    certificates: Option<TlsCertificates>,
}

impl Endpoint {
    pub(super) fn new(url: &RedisUrl) -> anyhow::Result<Self> {
        let certificates = url.is_tls.then(|| certificates(url)).transpose()?;
        let endpoint = Self::build(url, certificates);
        endpoint.with_context(|| format!("cannot use {url:?}"))
    }

    fn build(url: &RedisUrl, certificates: Option<TlsCertificates>) -> RedisResult<Self> {
        let servers = ClientFactory::new(&url.login, url.db, certificates.clone());
        Ok(match &url.topology {
            Topology::Single => Self::Single(servers.client(&url.hosts[0])?.into()),
            Topology::Cluster => Self::Cluster(servers.cluster_client(&url.hosts)?.into()),
            Topology::Sentinel(name) => {
                let factory = ClientFactory::new(&url.sentinel_login, 0, certificates);
                let sentinels = url.hosts.iter().map(|host| factory.client(host));
                let primary = sentinel::follow(sentinels.collect::<RedisResult<_>>()?, name);
                Self::Sentinel(servers.into(), primary)
            }
        })
    }

    /// Whether the sentinels have named another primary since this clone last connected.
    pub(super) fn has_moved(&self) -> bool {
        matches!(self, Self::Sentinel(_, primary) if primary.has_changed().unwrap_or(false))
    }

    /// Keeps [`Self::has_moved`] false until the next change.
    pub(super) fn ignore_move(&mut self) {
        if let Self::Sentinel(_, primary) = self {
            primary.mark_unchanged();
        }
    }

    /// A redirection is routine on Redis Cluster, and anywhere else shows a wrong URL.
    pub(super) fn explain(&self, error: RedisError) -> RedisFault {
        use ServerErrorKind::{Ask, Moved};
        match (self, error.kind()) {
            (Self::Single(_), ErrorKind::Server(Moved | Ask)) => RedisFault::cluster_node(),
            _ => error.into(),
        }
    }
}

impl ClientFactory {
    fn new(login: &Login, db: u32, certificates: Option<TlsCertificates>) -> Self {
        let mut settings = RedisConnectionInfo::default().set_db(db.into());
        if let Some(user) = &login.user {
            settings = settings.set_username(user);
        }
        if let Some(password) = &login.password {
            settings = settings.set_password(password);
        }
        Self {
            settings,
            certificates,
        }
    }

    pub(super) fn client(&self, address: &Address) -> RedisResult<Client> {
        let node = self.node(address)?;
        match self.certificates.clone() {
            Some(certificates) => Client::build_with_tls(node, certificates),
            None => Client::open(node),
        }
    }

    fn cluster_client(&self, addresses: &[Address]) -> RedisResult<ClusterClient> {
        let nodes = addresses.iter().map(|address| self.node(address));
        let mut builder = ClusterClient::builder(nodes.collect::<RedisResult<Vec<_>>>()?)
            .tcp_settings(no_delay())
            .retries(CLUSTER_RETRIES)
            .min_retry_wait(CLUSTER_RETRY_WAIT_MS)
            .max_retry_wait(2 * CLUSTER_RETRY_WAIT_MS);
        if let Some(certificates) = self.certificates.clone() {
            builder = builder.certs(certificates);
        }
        builder.build()
    }

    fn node(&self, address: &Address) -> RedisResult<ConnectionInfo> {
        let (host, port) = address.clone();
        let address = match self.certificates {
            None => ConnectionAddr::Tcp(host, port),
            Some(_) => ConnectionAddr::TcpTls {
                host,
                port,
                insecure: false,
                tls_params: None,
            },
        };
        let node = address.into_connection_info()?.set_tcp_settings(no_delay());
        Ok(node.set_redis_settings(self.settings.clone()))
    }
}

fn certificates(url: &RedisUrl) -> anyhow::Result<TlsCertificates> {
    let read = |path: &Path| {
        std::fs::read(path).with_context(|| format!("cannot read {path:?}, which --store names"))
    };
    let client_tls = url.identity.as_ref().map(|(cert, key)| {
        anyhow::Ok(ClientTlsConfig {
            client_cert: read(cert)?,
            client_key: read(key)?,
        })
    });
    Ok(TlsCertificates {
        client_tls: client_tls.transpose()?,
        root_cert: url.ca.as_deref().map(read).transpose()?,
    })
}

fn no_delay() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}
