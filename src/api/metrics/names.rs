//! Every metric's name and help.

use super::encoder::Name;

pub const BUILD: Name = ("quota_build_info", "Always 1, with the version as a label.");
pub const SERVING: Name = ("quota_serving", "1 while this instance answers calls.");
pub const OWNER: Name = ("quota_owner", "1 on the instance that decides.");
pub const CONFIG_OK: Name = ("quota_config_ok", "0 while the file cannot be loaded.");
pub const RELOADS: Name = (
    "quota_config_reloads_total",
    "Attempts to load the file anew.",
);

pub const DECISIONS: Name = ("quota_decisions_total", "Decisions, by the name called.");
pub const ERRORS: Name = ("quota_errors_total", "Calls answered with an error.");
pub const GRANTS: Name = ("quota_grants_total", "Grants, direct or through a pool.");
pub const LATE_GRANTS: Name = (
    "quota_late_grants_total",
    "Grants answered after their margin.",
);
pub const THROTTLES: Name = (
    "quota_throttles_total",
    "Reports that the provider throttled.",
);
pub const WAITERS: Name = ("quota_waiters", "Calls that are waiting.");
pub const WAITS: Name = (
    "quota_wait_seconds",
    "How long waiters took to be answered.",
);
pub const PAUSED: Name = (
    "quota_paused",
    "1 while the whole provider or pool is paused.",
);
pub const PAUSED_SCOPES: Name = ("quota_paused_scopes", "Paused pause_per combinations.");

pub const USED: Name = ("quota_limit_used", "What counts against the limit now.");
pub const CAPACITY: Name = ("quota_limit_capacity", "The most that the limit holds.");
pub const COUNTERS: Name = ("quota_limit_counters", "Combinations of per labels in use.");
pub const MAX_COUNTERS: Name = ("quota_max_counters", "The cap on each limit's counters.");

pub const COMMITS: Name = ("quota_commit_seconds", "How long journal writes took.");
pub const JOURNAL_FAILURES: Name = (
    "quota_journal_failures_total",
    "Times that the journal began to fail.",
);
