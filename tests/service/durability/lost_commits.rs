//! Damage to the WAL after a crash, which SQLite alone would pass over in silence.

use std::fs;

use rusqlite::Connection;
use rustix::process::Signal;

use super::WAL;
use crate::support::{Server, Setup, call, run, until};

const NOTE: &str = "quota-data/journal.last";
const LOST: &str = "has lost its latest commits";
const GRANTS: u64 = 40;
const HEADER_BYTES: usize = 32;
const FRAME_BYTES: usize = 24 + 1024;

/// The folder of a killed server, and its WAL, which has one commit for each grant.
async fn crashed(flags: &[&str]) -> (Setup, Vec<u8>) {
    let setup = Setup::new("providers.api.limits = ['100/hour']").args(flags);
    let server = setup.start();
    let caller = server.caller().await;
    for _ in 0..GRANTS {
        caller.granted(call("api")).await;
    }
    until("the note of the last commit", async || {
        let note = fs::read(setup.path(NOTE)).unwrap();
        note.starts_with(&last_position(&setup).to_le_bytes())
    })
    .await;
    drop(server);
    let wal = fs::read(setup.path(WAL)).unwrap();
    (setup, wal)
}

/// From a copy, since the server locks its own files.
fn last_position(setup: &Setup) -> i64 {
    let copy = tempfile::tempdir().unwrap();
    for name in ["journal.db", "journal.db-wal"] {
        fs::copy(setup.path("quota-data").join(name), copy.path().join(name)).unwrap();
    }
    let database = Connection::open(copy.path().join("journal.db")).unwrap();
    let select = "SELECT max(position) FROM entries";
    database.query_row(select, [], |row| row.get(0)).unwrap()
}

async fn used(server: &Server) -> u64 {
    server.caller().await.used("api").await[0]
}

async fn assert_starts_quietly(setup: &Setup) {
    let server = setup.start();
    assert_eq!(used(&server).await, GRANTS);
    let logs = server.logs();
    assert!(!logs.contains("ERROR") && !logs.contains("WARN"), "{logs}");
}

fn flip(mut bytes: Vec<u8>, at: usize) -> Vec<u8> {
    bytes[at] ^= 1;
    bytes
}

#[tokio::test]
async fn a_flipped_bit_in_the_header_is_refused_even_without_the_note() {
    let (setup, wal) = crashed(&[]).await;
    fs::remove_file(setup.path(NOTE)).unwrap();
    for at in 0..HEADER_BYTES {
        let damaged = flip(wal.clone(), at);
        fs::write(setup.path(WAL), &damaged).unwrap();
        let refusal = run(&mut setup.serve()).await;
        refusal.assert_complains(1, "the header of journal.db-wal fails its checksum");
        assert!(fs::read(setup.path(WAL)).unwrap() == damaged);
    }
    fs::write(setup.path(WAL), wal).unwrap();
    assert_starts_quietly(&setup).await;
}

#[tokio::test]
async fn any_other_loss_of_commits_is_logged_as_an_error_once() {
    type Damage = fn(Vec<u8>, usize) -> Option<Vec<u8>>;
    let damages: [Damage; 8] = [
        |wal, _| Some(flip(wal, HEADER_BYTES + 8)),
        |wal, length| Some(flip(wal, length / 2)),
        |wal, length| Some(flip(wal, length - 1)),
        |wal, length| Some(wal[..length - FRAME_BYTES].to_vec()),
        |wal, _| Some(wal[..HEADER_BYTES - 1].to_vec()),
        |_, length| Some(vec![0; length]),
        |_, _| Some(Vec::new()),
        |_, _| None,
    ];
    let modes = [&[][..], &["--sync"]].into_iter().cycle();
    for (damage, flags) in damages.into_iter().zip(modes) {
        let (setup, wal) = crashed(flags).await;
        let length = wal.len();
        match damage(wal, length) {
            Some(damaged) => fs::write(setup.path(WAL), damaged).unwrap(),
            None => fs::remove_file(setup.path(WAL)).unwrap(),
        }
        let server = setup.start();
        assert!(used(&server).await < GRANTS);
        let logs = server.logs();
        let is_loud = |line: &str| line.contains("ERROR") && line.contains(LOST);
        assert!(logs.lines().any(is_loud), "{logs}");
        assert!(!server.crash_and_restart().logs().contains(LOST));
    }
}

#[tokio::test]
async fn migrate_tells_of_a_loss_too() {
    let (setup, _) = crashed(&[]).await;
    fs::remove_file(setup.path(WAL)).unwrap();
    // With nothing left to copy, it ends before it connects.
    let args = ["migrate", "--store", "redis://127.0.0.1:1"];
    let migration = run(setup.binary().args(args)).await;
    migration.assert_complains(1, LOST);
}

#[tokio::test]
async fn a_commit_that_the_crash_cut_short_is_no_loss() {
    for written in [1, 24, FRAME_BYTES - 1, FRAME_BYTES] {
        let (setup, mut wal) = crashed(&[]).await;
        let frame = wal.len() - FRAME_BYTES;
        wal.extend_from_within(frame..frame + written);
        fs::write(setup.path(WAL), wal).unwrap();
        assert_starts_quietly(&setup).await;
    }
}

#[tokio::test]
async fn a_damaged_note_is_no_loss() {
    let (setup, _) = crashed(&[]).await;
    let note = fs::read(setup.path(NOTE)).unwrap();
    for damaged in [flip(note, 5), Vec::new(), vec![0xff; 100]] {
        fs::write(setup.path(NOTE), damaged).unwrap();
        assert_starts_quietly(&setup).await;
    }
}

#[tokio::test]
async fn an_older_copy_of_the_main_file_is_a_loss() {
    let (setup, _) = crashed(&[]).await;
    let stop = async |mut server: Server| {
        server.signal(Signal::TERM);
        assert!(server.ended().await.success());
    };
    stop(setup.start()).await;
    let older = fs::read(setup.path(super::DATABASE)).unwrap();
    let server = setup.start();
    server.caller().await.granted(call("api")).await;
    stop(server).await;
    fs::write(setup.path(super::DATABASE), older).unwrap();
    assert!(setup.start().logs().contains(LOST));
}
