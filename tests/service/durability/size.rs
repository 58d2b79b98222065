//! Snapshots keep the folder in step with live state.

use rusqlite::Connection;
use rustix::process::Signal;

use super::{DATABASE, WAL, bulky_call, bulky_config};
use crate::support::{Setup, Stream, call, tagged, until};

const MIB: u64 = 1 << 20;

#[tokio::test]
async fn a_huge_entry_opens_and_is_deleted_only_while_no_call_waits() {
    let setup = Setup::new("providers.api.limits = ['9/hour']");
    let size = || std::fs::metadata(setup.path(DATABASE)).unwrap().len();
    let server = setup.start();
    assert_eq!(server.caller().await.burst(call("api"), 3).await, 3);
    drop(server);
    // Each record resumes a provider that is not paused.
    let resumed = [&[11, 100][..], &[b'x'; 100]].concat();
    let entry = resumed.repeat(200_000);
    let database = Connection::open(setup.path(DATABASE)).unwrap();
    let select = "SELECT max(position) + 1 FROM entries";
    let position: i64 = database.query_row(select, [], |row| row.get(0)).unwrap();
    let checksum = crc32fast::hash(&[&position.to_le_bytes()[..], &entry].concat());
    let insert = "INSERT INTO entries VALUES (?1, ?2, ?3)";
    (database.execute(insert, (position, checksum, &entry))).unwrap();
    drop(database);

    let mut server = setup.start();
    assert_eq!(server.caller().await.burst(call("api"), 2).await, 2);
    server.signal(Signal::TERM);
    assert!(server.ended().await.success());
    assert!(size() > entry.len() as u64);

    let server = setup.start();
    until("a trimmed file", async || size() < MIB).await;
    assert_eq!(server.caller().await.used("api").await, [5]);
}

#[tokio::test]
async fn the_files_follow_live_state_and_not_what_was_ever_written() {
    let setup = Setup::new(&bulky_config());
    let size = |name: &str| std::fs::metadata(setup.path(name)).unwrap().len();
    let server = setup.start();
    let mut stream = Stream::open(&server.caller().await).await;
    // 64 MiB of records, and 2 more that no snapshot follows.
    let (batches, batch) = (132, 64);
    for _ in 0..batches {
        stream.send((0..batch).map(|tag| tagged(tag, bulky_call())));
        for tag in 0..batch {
            assert!(stream.answer(tag).await.unwrap().granted());
        }
        assert!(size(WAL) < 48 * MIB);
    }
    until("a trimmed file", async || size(DATABASE) < 6 * MIB).await;

    let server = server.crash_and_restart();
    until("a snapshot at the start", async || size(DATABASE) < MIB).await;
    let server = server.crash_and_restart();
    assert_eq!(server.caller().await.used("api").await[0], batches * batch);
}
