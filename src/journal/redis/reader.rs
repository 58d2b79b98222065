//! Reading the journal in pages, and noticing when it no longer continues what was read before.
//!
//! The connection blocks, so the caller needs a thread of its own. In return its timeout is on
//! silence alone, and an entry of any size arrives as long as its bytes keep coming. No script is
//! used, since Lua would copy a huge entry several times while Redis serves nobody else.

use std::time::Duration;

use redis::cluster::ClusterConfig;
use redis::{ConnectionLike, Value};
use ring::digest::{Digest, SHA256, digest};

use super::endpoint::Endpoint;
use super::{Redis, RedisFault};
use crate::journal::Position;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// Redis sends nothing until it has copied the whole reply, which may hold a huge entry.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(5);
/// Redis pages only by count, so each count is worked out from the sizes in the last page.
const PAGE_BYTES: usize = 2 << 20;
const MAX_PAGE_ENTRIES: u64 = 128;

/// The entries that the journal held at some moment of a term.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub(super) term: u64,
    pub first: Position,
    pub(super) last: Position,
}

impl Extent {
    pub const EMPTY: Self = Self {
        term: 0,
        first: 1,
        last: 0,
    };

    pub fn is_empty(&self) -> bool {
        self.first > self.last
    }
}

pub struct Reader {
    redis: Redis,
    connection: Option<Box<dyn ConnectionLike + Send>>,
    /// The term that the connected server was seen to be in.
    server_term: Option<u64>,
    latest: Option<Latest>,
    page_entries: u64,
}

/// The last entry read. Each page starts with it again: entries state their time to the
/// nanosecond, so a journal with the same bytes at the same position has the same history.
struct Latest {
    position: Position,
    digest: Digest,
    /// The term in which it was last seen in the journal.
    term: u64,
}

impl Reader {
    pub fn new(redis: &Redis) -> Self {
        Self {
            redis: redis.clone(),
            connection: None,
            server_term: None,
            latest: None,
            page_entries: 1,
        }
    }

    pub fn is_at_start(&self) -> bool {
        self.latest.is_none()
    }

    /// Makes the next read start at the journal's first entry.
    pub fn rewind(&mut self) {
        (self.latest, self.page_entries) = (None, 1);
    }

    /// The next page, or `None` once the entries given so far end exactly where `extent` does.
    /// [`RedisFault::Gap`] means that the journal does not continue them: it was trimmed past
    /// them, or Redis lost some. After any other fault, reading may go on.
    pub fn read(&mut self, extent: Extent) -> Result<Option<Vec<Vec<u8>>>, RedisFault> {
        let from = match &self.latest {
            None if extent.is_empty() => return Ok(None),
            None => extent.first,
            Some(latest) if (latest.term, latest.position) == (extent.term, extent.last) => {
                return Ok(None);
            }
            Some(latest) if (extent.first..=extent.last).contains(&latest.position) => {
                latest.position
            }
            Some(_) => return Err(RedisFault::Gap),
        };
        let repeated = u64::from(self.latest.is_some());
        let position = extent.last.min(from + repeated + self.page_entries - 1);
        let page = self.fetch(extent.term, from, position);
        let mut page = page.inspect_err(|_| self.connection = None)?;
        let (Some(first), Some(last)) = (page.first(), page.last()) else {
            return Err(RedisFault::Gap);
        };
        if let Some(latest) = &self.latest
            && latest.digest.as_ref() != digest(&SHA256, first).as_ref()
        {
            return Err(RedisFault::Gap);
        }
        self.latest = Some(Latest {
            position,
            digest: digest(&SHA256, last),
            term: extent.term,
        });
        page.drain(..repeated as usize);
        let largest = page.iter().map(Vec::len).max().unwrap_or(0);
        let fitting = (PAGE_BYTES / largest.max(1)) as u64;
        self.page_entries = fitting.clamp(1, MAX_PAGE_ENTRIES.min(2 * self.page_entries));
        Ok(Some(page))
    }

    /// Exactly the entries `from` to `to`, from a server that is in `term`.
    fn fetch(
        &mut self,
        term: u64,
        from: Position,
        to: Position,
    ) -> Result<Vec<Vec<u8>>, RedisFault> {
        if self.redis.endpoint.has_moved() {
            self.connection = None;
        }
        let connection = match &mut self.connection {
            Some(connection) => connection.as_mut(),
            None => {
                self.server_term = None;
                let connection = connect(&mut self.redis.endpoint)?;
                self.connection.insert(connection).as_mut()
            }
        };
        // A replaced primary may hold other entries at the same positions.
        if self.server_term != Some(term) {
            let mut command = redis::cmd("HMGET");
            command.arg(&*self.redis.head_key).arg("term");
            (self.server_term,) = command.query(connection)?;
            if self.server_term != Some(term) {
                return Err(RedisFault::Other("the owner changed during a read".into()));
            }
        }
        let mut command = redis::cmd("XRANGE");
        command.arg(&*self.redis.journal_key).arg(from).arg(to);
        let found: Vec<Value> = command.query(connection)?;
        let entries: Vec<Vec<u8>> = found.into_iter().filter_map(records).collect();
        match entries.len() as u64 == to - from + 1 {
            true => Ok(entries),
            false => Err(RedisFault::Gap),
        }
    }
}

/// A stream's entry is `[id, [field, value]]`.
fn records(entry: Value) -> Option<Vec<u8>> {
    let fields = entry.into_sequence().ok()?.pop()?;
    match fields.into_sequence().ok()?.pop()? {
        Value::BulkString(bytes) => Some(bytes),
        _ => None,
    }
}

fn connect(endpoint: &mut Endpoint) -> Result<Box<dyn ConnectionLike + Send>, RedisFault> {
    let client = match endpoint {
        Endpoint::Cluster(client) => {
            let config = ClusterConfig::new()
                .set_connection_timeout(CONNECT_TIMEOUT)
                .set_response_timeout(SILENCE_TIMEOUT);
            return Ok(Box::new(client.get_connection_with_config(config)?));
        }
        Endpoint::Single(client) => redis::Client::clone(client),
        Endpoint::Sentinel(servers, primary) => {
            let named = primary.borrow_and_update().clone();
            servers.client(&named.unwrap_or(Err(RedisFault::Silent))?)?
        }
    };
    let connection = client.get_connection_with_timeout(CONNECT_TIMEOUT)?;
    connection.set_read_timeout(Some(SILENCE_TIMEOUT))?;
    Ok(Box::new(connection))
}
