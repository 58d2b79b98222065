//! Journals that must not open, and must stay as they are.

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use tempfile::TempDir;

use super::*;

/// A closed journal of 300 entries.
async fn closed() -> TempDir {
    let dir = tempdir().unwrap();
    fill(&mut open(dir.path()), 1..=300).await;
    dir
}

/// Runs `sql` and leaves it in the WAL, as a killed process would.
fn change_in_wal(dir: &Path, sql: &str) {
    let connection = Connection::open(dir.join(DATABASE)).unwrap();
    let keep_wal = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
    connection.set_db_config(keep_wal, true).unwrap();
    connection.execute_batch(sql).unwrap();
    assert!(size(dir, WAL) > 0);
}

fn files(dir: &Path) -> [Vec<u8>; 2] {
    [DATABASE, WAL].map(|name| fs::read(dir.join(name)).unwrap_or_default())
}

#[track_caller]
fn assert_refused(dir: &Path, cause: &str) {
    let before = files(dir);
    let replay = |entry: &[u8]| match entry {
        b"?" => Err("unknown record".into()),
        _ => Ok(()),
    };
    let message = Sqlite::read(dir, replay).err().expect(cause).to_string();
    assert!(message.contains(cause), "{message}");
    assert!(message.contains(dir.to_str().unwrap()), "{message}");
    assert!(files(dir) == before, "changed after: {message}");
}

#[tokio::test]
async fn a_second_server_is_refused_and_the_first_goes_on() {
    let dir = tempdir().unwrap();
    let mut first = open(dir.path());
    let second = Sqlite::read(dir.path(), |_| Ok(())).err().unwrap();
    assert!(second.to_string().contains("in use by another process"));
    fill(&mut first, 1..=3).await;
    drop(first);
    assert_eq!(stored(dir.path()), entries(1..=3));
}

#[tokio::test]
async fn damaged_bytes_are_refused_with_or_without_a_wal() {
    let flip = |bytes: &mut Vec<u8>| {
        let at = bytes.windows(15).position(|window| window == entry(150));
        bytes[at.unwrap() + 3] ^= 1;
    };
    type Damage = fn(&mut Vec<u8>);
    let damages: [(Damage, &str); 6] = [
        (Vec::clear, "the file is empty"),
        (|bytes| bytes.fill(b'x'), "not a SQLite database"),
        (|bytes| bytes.truncate(50), "damaged"),
        (|bytes| bytes.truncate(5 * layout::PAGE_BYTES), "damaged"),
        (|bytes| bytes.truncate(bytes.len() - 1), "damaged"),
        (flip, "entry 150 fails its checksum"),
    ];
    for (damage, cause) in damages {
        for killed in [false, true] {
            let dir = closed().await;
            if killed {
                change_in_wal(dir.path(), "PRAGMA user_version = 1");
            }
            let [mut bytes, _] = files(dir.path());
            damage(&mut bytes);
            fs::write(dir.path().join(DATABASE), bytes).unwrap();
            assert_refused(dir.path(), cause);
        }
    }
}

#[tokio::test]
async fn wrong_contents_are_refused() {
    let unknown = layout::checksum(301, b"?");
    let unknown = format!("INSERT INTO entries VALUES (301, {unknown}, x'3f')");
    for (sql, cause) in [
        (
            "DELETE FROM entries WHERE position = 1",
            "entry 1 is missing",
        ),
        (
            "DELETE FROM entries WHERE position = 9",
            "entry 9 is missing",
        ),
        ("UPDATE entries SET entry = 5", "entry 1 fails its checksum"),
        (
            "UPDATE head SET first = 9",
            "first position fails its checksum",
        ),
        ("DELETE FROM head", "damaged"),
        ("DROP TABLE entries", "damaged"),
        ("PRAGMA user_version = 0", "damaged"),
        (
            "PRAGMA user_version = 99; DROP TABLE head",
            "newer format 99",
        ),
        (&unknown, "damaged (entry 301: unknown record)"),
    ] {
        let dir = closed().await;
        change_in_wal(dir.path(), sql);
        assert_refused(dir.path(), cause);
    }
}

#[tokio::test]
async fn no_flipped_bit_changes_what_is_replayed() {
    let dir = closed().await;
    let path = dir.path().join(DATABASE);
    let (sound, expected) = (fs::read(&path).unwrap(), entries(1..=300));
    // The start of each page, where no checksum of ours reaches.
    for at in (0..sound.len()).filter(|at| at % layout::PAGE_BYTES < 16) {
        let mut bytes = sound.clone();
        bytes[at] ^= 1;
        fs::write(&path, bytes).unwrap();
        let mut replayed = Vec::new();
        let read = replay::read(&path, |entry| {
            replayed.push(entry.to_vec());
            Ok(())
        });
        assert!(read.is_err() || replayed == expected, "byte {at}");
    }
}

#[tokio::test]
async fn a_wal_without_its_file_is_refused() {
    let dir = closed().await;
    change_in_wal(dir.path(), "PRAGMA user_version = 1");
    fs::remove_file(dir.path().join(DATABASE)).unwrap();
    assert_refused(dir.path(), "the file is gone");
}

#[test]
fn another_programs_database_is_refused() {
    for mode in ["DELETE", "WAL"] {
        let dir = tempdir().unwrap();
        let sql = format!("PRAGMA journal_mode = {mode}; CREATE TABLE recipes (name)");
        let connection = Connection::open(dir.path().join(DATABASE)).unwrap();
        connection.execute_batch(&sql).unwrap();
        drop(connection);
        assert_refused(dir.path(), "another program's SQLite database");
    }
}

#[test]
fn a_file_in_place_of_the_folder_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_refused(file.path(), "is a folder that this user can write");
}

#[tokio::test]
async fn a_half_made_file_from_an_earlier_start_is_replaced() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("journal.new"), "SQLite for").unwrap();
    fill(&mut open(dir.path()), 1..=1).await;
}
