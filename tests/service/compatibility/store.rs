//! Either store, and its entries as they are stored.

use rusqlite::Connection;

use crate::support::{Setup, Valkey};

pub const JOURNAL_KEY: &str = "quota:{default}:journal";

pub enum Store {
    Sqlite,
    Redis(Valkey),
}

impl Store {
    pub async fn redis() -> Self {
        Self::Redis(Valkey::start(&[]).await)
    }

    pub fn setup(&self, config: &str) -> Setup {
        match self {
            Self::Sqlite => Setup::new(config),
            Self::Redis(valkey) => Setup::new(config).on(&valkey.url()),
        }
    }

    /// No server may be writing.
    pub fn entries(&self, setup: &Setup) -> Vec<Vec<u8>> {
        match self {
            Self::Sqlite => sqlite_entries(setup),
            Self::Redis(valkey) => {
                let entries: Vec<(String, (String, Vec<u8>))> = valkey
                    .try_run(&format!("XRANGE {JOURNAL_KEY} - +"))
                    .unwrap();
                entries.into_iter().map(|(_, (_, entry))| entry).collect()
            }
        }
    }
}

/// Reads a copy, so that the next server still finds the WAL as a crash left it.
fn sqlite_entries(setup: &Setup) -> Vec<Vec<u8>> {
    let copy = tempfile::tempdir().unwrap();
    for file in std::fs::read_dir(setup.path("quota-data")).unwrap() {
        let file = file.unwrap();
        std::fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    let database = Connection::open(copy.path().join("journal.db")).unwrap();
    let select = "SELECT entry FROM entries, head WHERE position >= first ORDER BY position";
    let mut select = database.prepare(select).unwrap();
    let rows = select.query_map([], |row| row.get(0)).unwrap();
    rows.map(Result::unwrap).collect()
}
