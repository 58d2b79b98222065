//! This build beside each released one. `tests/compatibility/check` builds those, and runs these.

mod format_1;
mod journals;
mod load;
mod mixed;
mod newer_format;
mod sentinel;
mod store;

use std::path::{Path, PathBuf};

use crate::support::Setup;

const RELEASES: &str = include_str!("../../compatibility/releases");

/// A binary under test.
#[derive(Clone)]
struct Build(Option<PathBuf>);

const THIS_BUILD: Build = Build(None);

impl Build {
    /// The same folder and flags, for this binary.
    fn on(&self, setup: &Setup) -> Setup {
        match &self.0 {
            Some(program) => setup.clone().program(program),
            None => setup.clone(),
        }
    }
}

struct Release {
    build: Build,
    /// The newest journal format that it reads.
    format: u32,
}

fn releases() -> Vec<Release> {
    let lines = RELEASES.lines().filter(|line| !line.starts_with('#'));
    let releases: Vec<_> = lines.map(Release::from_line).collect();
    assert!(!releases.is_empty());
    releases
}

impl Release {
    fn from_line(line: &str) -> Self {
        let (commit, format) = line.split_once(' ').unwrap();
        let program = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("target/released/{commit}/debug/quota-arbiter"));
        let version = std::process::Command::new(&program)
            .arg("--version")
            .output();
        let version = version.expect("no released binary; run tests/compatibility/build");
        let version = String::from_utf8(version.stdout).unwrap();
        assert!(version.contains(commit), "{program:?} is {version}");
        Self {
            build: Build(Some(program)),
            format: format.parse().unwrap(),
        }
    }
}
