//! Journals and grant ids from a later build, and the size of entries.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::rig::*;

/// An extension of kind 7 with the payload "ab".
fn extension(is_required: bool) -> [u8; 5] {
    [7, is_required.into(), 2, b'a', b'b']
}

fn with_extension(grant: &Grant, is_required: bool) -> Report {
    let mut bytes = URL_SAFE_NO_PAD.decode(&grant.id).unwrap();
    bytes.truncate(bytes.len() - 4);
    bytes.extend(extension(is_required));
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    let grant_id = format!("2.{}", URL_SAFE_NO_PAD.encode(bytes));
    Report {
        grant_id,
        ..unused(grant)
    }
}

#[test]
fn an_unknown_record_is_skipped_unless_it_is_required() {
    let record = |is_required| [&[19][..], &extension(is_required)].concat();
    let mut rig = Rig::new(&api("'5/min'"));
    rig.granted(call());
    rig.journal.last_mut().unwrap().splice(0..0, record(false));
    assert_eq!(rig.crash().used("api"), [1]);
    rig.journal.push(record(true));
    assert_eq!(replay(&rig.journal).err(), Some(ReplayError::Newer(7)));
}

#[test]
fn a_later_grant_id_settles_unless_it_needs_a_later_build() {
    let mut rig = Rig::new(&api("'5/min'"));
    let grant = rig.granted(call());
    let version_3 = Report {
        grant_id: "3.anything".into(),
        ..unused(&grant)
    };
    for report in [with_extension(&grant, true), version_3] {
        let refused = rig.with(|ledger, now| ledger.report(&report, now));
        assert_eq!(refused, Err(Invalid::NewerGrantId.into()));
    }
    rig.report(with_extension(&grant, false));
    assert_eq!(rig.used("api"), [0]);
}

#[test]
fn no_entry_is_over_a_mebibyte_and_none_needs_format_2() {
    let limits = |hours: std::ops::Range<u32>| {
        let limits = hours.map(|hours| format!("{{ rate = '1M/{hours}h', per = ['user'] }},"));
        api(&limits.collect::<String>())
    };
    let mut rig = Rig::new(&limits(1..9));
    for user in 0..1_000 {
        rig.ledger
            .acquire(call().user(&format!("{user:0>256}")), rig.now)
            .unwrap();
    }
    let mut reload = rig.begin_reload(&limits(1..17));
    rig.ledger.reload(&mut reload, Budget::UNLIMITED, rig.now);
    let mut snapshot = rig.ledger.begin_snapshot(rig.now);
    rig.ledger
        .continue_snapshot(&mut snapshot, Budget::UNLIMITED, rig.now);
    rig.commit();
    let sizes = || rig.entries.iter().map(<[u8]>::len);
    assert!(sizes().sum::<usize>() > 8 << 20);
    assert!(sizes().all(|size| size <= 1 << 20));
    assert_eq!(rig.entries.format(), 1);
    assert_eq!(rig.crash().used("api"), [1; 16]);
}

#[test]
fn leases_that_are_saved_in_parts_all_come_back_with_their_ends() {
    let mut rig = Rig::new(&api("{ in_flight = 300, lease = '1min' }"));
    (0..300).for_each(|n| drop(rig.at(n * 100).granted(call())));
    assert_eq!(rig.compact().crash().used("api"), [300]);
    assert_eq!(rig.at(69_900).used("api"), [200]);
}
