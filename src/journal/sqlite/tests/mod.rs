#[cfg(unix)]
mod crashes;
mod refusals;

use std::fs;
use std::time::Duration;

use tempfile::tempdir;

use super::folder::{DATABASE, WAL};
use super::*;

fn open(dir: &Path) -> Sqlite {
    open_with(dir, false)
}

fn open_with(dir: &Path, sync_every_commit: bool) -> Sqlite {
    let stored = Sqlite::read(dir, |_| Ok(())).unwrap();
    stored.open(sync_every_commit).unwrap()
}

fn stored(dir: &Path) -> Vec<Vec<u8>> {
    let mut entries = Vec::new();
    let collect = |entry: &[u8]| {
        entries.push(entry.to_vec());
        Ok(())
    };
    Sqlite::read(dir, collect).unwrap().open(false).unwrap();
    entries
}

fn entry(position: Position) -> Vec<u8> {
    format!("entry {position:09}").into_bytes()
}

fn entries(positions: impl Iterator<Item = Position>) -> Vec<Vec<u8>> {
    positions.map(entry).collect()
}

async fn fill(journal: &mut Sqlite, positions: impl Iterator<Item = Position>) {
    for position in positions {
        assert_eq!(journal.append(&entry(position)).await.unwrap(), position);
    }
}

fn size(dir: &Path, name: &str) -> usize {
    fs::metadata(dir.join(name)).unwrap().len() as usize
}

/// Waits for the sync thread, which runs on real time.
async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    let waited = tokio::time::timeout(Duration::from_secs(120), poll).await;
    waited.expect(what);
}

#[tokio::test]
async fn entries_of_any_size_come_back_in_order() {
    for sync_every_commit in [false, true] {
        let root = tempdir().unwrap();
        let dir = root.path().join("not yet/made?#%20é");
        let mut random = fastrand::Rng::with_seed(1);
        let written = [15, 0, 1000, 3 << 20, 15]
            .map(|length| (0..length).map(|_| random.u8(..)).collect::<Vec<_>>());
        let mut journal = open_with(&dir, sync_every_commit);
        for (position, entry) in (1..).zip(&written) {
            assert_eq!(journal.append(entry).await.unwrap(), position);
        }
        drop(journal);
        assert!(!dir.join(WAL).exists(), "a clean close leaves no WAL");
        assert!(stored(&dir) == written);
        fill(&mut open(&dir), 6..=6).await;
    }
}

#[tokio::test]
async fn the_format_is_kept_until_it_is_raised_and_is_never_lowered() {
    let dir = tempdir().unwrap();
    let format = || Sqlite::read(dir.path(), |_| Ok(())).unwrap().format();
    for (position, (asked, kept)) in (1..).zip([(1, 1), (2, 2), (2, 2), (1, 2)]) {
        let mut journal = open(dir.path());
        journal.raise_format(asked).await.unwrap();
        fill(&mut journal, position..=position).await;
        drop(journal);
        assert_eq!(format(), kept);
    }
    assert_eq!(stored(dir.path()), entries(1..=4));
}

#[tokio::test]
async fn a_trim_drops_earlier_entries_and_keeps_positions() {
    let dir = tempdir().unwrap();
    let mut journal = open(dir.path());
    fill(&mut journal, 1..=500).await;
    journal.trim(400).await.unwrap();
    journal.trim(7).await.unwrap();
    fill(&mut journal, 501..=510).await;
    drop(journal);
    assert_eq!(stored(dir.path()), entries(400..=510));

    open(dir.path()).trim(Position::MAX).await.unwrap();
    fill(&mut open(dir.path()), 511..=511).await;
    assert_eq!(stored(dir.path()), [entry(511)]);
}

#[tokio::test]
async fn a_replacement_drops_every_entry_and_keeps_positions_and_the_format() {
    let dir = tempdir().unwrap();
    let mut journal = open(dir.path());
    journal.raise_format(2).await.unwrap();
    fill(&mut journal, 1..=500).await;
    journal.replace(entries(501..=502), 1).await.unwrap();
    fill(&mut journal, 503..=503).await;
    let too_large = vec![vec![7; 1 << 20]];
    journal.replace(too_large, 1).await.unwrap_err();
    drop(journal);
    assert_eq!(stored(dir.path()), entries(501..=503));
    assert_eq!(Sqlite::read(dir.path(), |_| Ok(())).unwrap().format(), 2);
}

#[tokio::test]
async fn a_trim_takes_nothing_that_is_appended_after_it() {
    let dir = tempdir().unwrap();
    let mut journal = open(dir.path());
    fill(&mut journal, 1..=3).await;
    journal.trim(100).await.unwrap();
    fill(&mut journal, 4..=200).await;
    drop(journal);
    assert_eq!(stored(dir.path()), entries(4..=200));
}

#[tokio::test]
async fn a_trim_cut_short_opens_as_a_whole_one() {
    let dir = tempdir().unwrap();
    let mut journal = open(dir.path());
    fill(&mut journal, 1..=50).await;
    let done = journal.writer.lock().await.trim(40, || false).unwrap();
    assert!(!done);
    drop(journal);
    assert_eq!(stored(dir.path()), entries(40..=50));
}

#[tokio::test]
async fn the_file_shrinks_after_a_peak_while_it_is_open() {
    let dir = tempdir().unwrap();
    let mut journal = open(dir.path());
    for _ in 0..1000 {
        journal.append(&[7; 8000]).await.unwrap();
    }
    let grown = async || size(dir.path(), DATABASE) > 2 << 20;
    until("a checkpoint", grown).await;
    journal.trim(1000).await.unwrap();
    let shrunk = async || size(dir.path(), DATABASE) < 400_000;
    until("a smaller file", shrunk).await;
}

#[tokio::test]
async fn the_wal_stays_bounded_under_appends_that_never_pause() {
    let dir = tempdir().unwrap();
    let mut journal = open(dir.path());
    let entry = vec![7; 64 << 10];
    for _ in 0..2 * writer::MAX_WAL_BYTES / entry.len() {
        journal.append(&entry).await.unwrap();
        assert!(size(dir.path(), WAL) < writer::MAX_WAL_BYTES * 5 / 4);
    }
}

#[tokio::test]
async fn a_lone_append_is_synced_without_a_later_one() {
    let dir = tempdir().unwrap();
    let mut journal = open(dir.path());
    for position in 1..=2 {
        fill(&mut journal, position..=position).await;
        let synced = async || journal.writer.lock().await.need() == Need::Nothing;
        until("a sync", synced).await;
    }
}

#[tokio::test]
async fn an_append_yields_while_the_writer_is_held() {
    let dir = tempdir().unwrap();
    let mut journal = open(dir.path());
    let held = Arc::clone(&journal.writer).lock_owned().await;
    tokio::join!(fill(&mut journal, 1..=1), async {
        tokio::task::yield_now().await;
        drop(held);
    });
}

#[test]
fn a_retry_replaces_a_failed_commit_that_reached_the_file() {
    let dir = tempdir().unwrap();
    drop(open(dir.path()));
    let path = dir.path().join(DATABASE);
    let mut retrying = Writer::open(&path, 1, 1, false).unwrap();
    // A second writer stands for the commit that the first believes to have failed.
    let mut failed = Writer::open(&path, 1, 1, false).unwrap();
    failed.append(&entry(1)).unwrap();
    assert_eq!(retrying.append(&entry(1)).unwrap(), 1);
    drop((retrying, failed));
    assert_eq!(stored(dir.path()), [entry(1)]);
}
