//! `--store redis://...`. It may hold passwords, so no error quotes it and no format prints them.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

const REDIS_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;

/// A host and a port.
pub(super) type Address = (String, u16);

#[derive(Clone, Default, PartialEq)]
pub struct RedisUrl {
    pub(super) topology: Topology,
    pub(super) is_tls: bool,
    /// Never empty.
    pub(super) hosts: Vec<Address>,
    pub(super) db: u32,
    pub(super) login: Login,
    pub(super) sentinel_login: Login,
    pub(super) ca: Option<PathBuf>,
    /// The client's certificate and key.
    pub(super) identity: Option<(PathBuf, PathBuf)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Topology {
    #[default]
    Single,
    /// With the primary's name.
    Sentinel(String),
    Cluster,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Login {
    pub user: Option<String>,
    pub password: Option<String>,
}

impl RedisUrl {
    pub fn hosts(&self) -> &[(String, u16)] {
        &self.hosts
    }

    fn read_query(&mut self, query: &str) -> Result<(), &'static str> {
        let is_sentinel = matches!(self.topology, Topology::Sentinel(_));
        let (mut cert, mut key) = (None, None);
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let value = Some(decode(value)?.ok_or("a parameter has no value")?);
            match name {
                "ca" | "cert" | "key" if !self.is_tls => {
                    return Err("ca, cert and key need TLS; start the URL with rediss");
                }
                "ca" => self.ca = value.map(Into::into),
                "cert" => cert = value,
                "key" => key = value,
                "sentinel_user" if is_sentinel => self.sentinel_login.user = value,
                "sentinel_password" if is_sentinel => self.sentinel_login.password = value,
                _ => {
                    return Err("the parameters are ca, cert and key, and with Sentinel \
                                sentinel_user and sentinel_password");
                }
            }
        }
        self.identity = match (cert, key) {
            (Some(cert), Some(key)) => Some((cert.into(), key.into())),
            (None, None) => None,
            _ => return Err("give cert and key together"),
        };
        Ok(())
    }
}

impl FromStr for RedisUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let (protocol, topology) = scheme.split_once('+').unwrap_or((&scheme, ""));
        let is_tls = match protocol {
            "redis" | "valkey" => false,
            "rediss" | "valkeys" => true,
            _ => return Err("give sqlite, memory, or a URL such as redis://HOST:PORT"),
        };
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        if login.contains('?') {
            return Err("in a password or a parameter, write ? as %3F and @ as %40");
        }
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        if password.is_empty() && !user.is_empty() {
            return Err("write the login as USER:PASSWORD@, or as :PASSWORD@");
        }
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (topology, port, db) = match topology {
            "" if hosts.contains(',') => {
                return Err("several hosts need redis+sentinel:// or redis+cluster://");
            }
            "" => (Topology::Single, REDIS_PORT, path),
            "cluster" if matches!(path, "" | "0") => (Topology::Cluster, REDIS_PORT, path),
            "cluster" => return Err("Redis Cluster has only database 0; leave the path out"),
            "sentinel" => {
                let (name, db) = path.split_once('/').unwrap_or((path, ""));
                let name = decode(name)?.ok_or("name the primary: redis+sentinel://HOSTS/NAME")?;
                (Topology::Sentinel(name), SENTINEL_PORT, db)
            }
            _ => return Err("after the + in the scheme, write sentinel or cluster"),
        };
        let hosts = hosts.split(',').map(|text| host(text.trim(), port));
        let mut url = Self {
            topology,
            is_tls,
            hosts: hosts
                .collect::<Option<_>>()
                .ok_or("write each host as HOST, HOST:PORT or [IPV6]:PORT")?,
            db: match db.trim_end_matches('/') {
                "" => 0,
                db => db.parse().map_err(|_| "the database must be a number")?,
            },
            login: Login {
                user: decode(user)?,
                password: decode(password)?,
            },
            ..Self::default()
        };
        url.read_query(query).map(|()| url)
    }
}

fn host(text: &str, default_port: u16) -> Option<Address> {
    let (host, port) = match text.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']')?,
        None => text.split_at(text.find(':').unwrap_or(text.len())),
    };
    let port = match port {
        "" => default_port,
        port => port.strip_prefix(':')?.parse().ok()?,
    };
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_:".contains(c);
    (!host.is_empty() && host.chars().all(is_plain)).then(|| (host.to_owned(), port))
}

/// Gives `None` for empty text.
fn decode(text: &str) -> Result<Option<String>, &'static str> {
    let decoded = percent_decode_str(text).decode_utf8();
    let decoded = decoded.map_err(|_| "a % escape is not UTF-8; write % itself as %25")?;
    Ok(Some(decoded.into_owned()).filter(|text| !text.is_empty()))
}

/// Without logins and parameters.
impl fmt::Debug for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let protocol = if self.is_tls { "rediss" } else { "redis" };
        let topology = match self.topology {
            Topology::Single => "",
            Topology::Sentinel(_) => "+sentinel",
            Topology::Cluster => "+cluster",
        };
        let hosts = self
            .hosts
            .iter()
            .map(|(host, port)| match host.contains(':') {
                true => format!("[{host}]:{port}"),
                false => format!("{host}:{port}"),
            });
        let hosts = hosts.collect::<Vec<_>>().join(",");
        write!(f, "{protocol}{topology}://{hosts}")?;
        match self.db {
            0 => Ok(()),
            db => write!(f, ", database {db}"),
        }
    }
}

#[cfg(test)]
mod tests;
