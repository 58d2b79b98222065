//! The scripts, which check a lease and move opaque entries. They hold no rule of admission.

use std::sync::LazyLock;

pub(crate) struct Script {
    pub source: &'static str,
    pub hash: String,
}

macro_rules! script {
    ($name:ident, $file:literal, $flags:literal) => {
        pub(crate) static $name: LazyLock<Script> = LazyLock::new(|| {
            let source = concat!(
                concat!("#!lua", $flags, "\n"),
                include_str!("scripts/head.lua"),
                include_str!(concat!("scripts/", $file)),
            );
            let hash = redis::Script::new(source).get_hash().to_owned();
            Script { source, hash }
        });
    };
}

// A full Redis refuses only plain appends, so it still has an owner that can trim.
script!(APPEND, "append.lua", "");
script!(APPEND_WHEN_FULL, "append.lua", " flags=allow-oom");
script!(BEAT, "beat.lua", " flags=allow-oom");
script!(CLAIM, "claim.lua", " flags=allow-oom");
script!(LOOK, "look.lua", " flags=allow-oom");
script!(PERMISSIONS, "permissions.lua", " flags=no-writes");
script!(RELEASE, "release.lua", " flags=allow-oom");
script!(RENEW, "renew.lua", " flags=allow-oom");
script!(TRIM, "trim.lua", " flags=allow-oom");
