//! `/metrics`, read at each scrape from the ledger's tallies.
//!
//! Every label value comes from the configuration, never from a call. Only the owner has a ledger,
//! so a sum over instances counts everything once.

mod names;
mod sheet;

use axum::Router;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use http::{StatusCode, header};
use tokio::sync::watch;

use self::names::*;
use self::sheet::Sheet;
use super::{Desk, ProviderAccess};
use crate::arbiter::Settings;
use crate::ledger::{AccountStatus, Labels, Reason, Tally, Totals};

const TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

const DENIALS: [(Reason, &str); 4] = [
    (Reason::RateLimit, "rate_limit"),
    (Reason::InFlight, "in_flight"),
    (Reason::Paused, "paused"),
    (Reason::Queued, "queued"),
];

struct Figures {
    is_serving: bool,
    settings: Settings,
    ledger: Option<(Vec<AccountStatus>, Totals)>,
}

pub fn routes<S>(desk: Desk, settings: watch::Receiver<Settings>) -> Router<S> {
    let routes = Router::new().route("/metrics", get(scrape));
    routes.with_state((desk, settings))
}

async fn scrape(
    State((desk, settings)): State<(Desk, watch::Receiver<Settings>)>,
    scope: ProviderAccess,
) -> Result<impl IntoResponse, StatusCode> {
    let figures = Figures::read(&desk, &settings, &scope).await;
    // With many providers, the text takes too long for the thread that answers calls.
    match tokio::task::spawn_blocking(move || figures.sheet().into_text()).await {
        Ok(Ok(text)) => Ok(([(header::CONTENT_TYPE, TEXT)], text)),
        _ => Err(StatusCode::INTERNAL_SERVER_ERROR),
    }
}

impl Figures {
    async fn read(
        desk: &Desk,
        settings: &watch::Receiver<Settings>,
        scope: &ProviderAccess,
    ) -> Self {
        let mut ledger = None;
        if let Some(arbiter) = desk.arbiter()
            && let Ok(mut accounts) = arbiter.status("", &Labels::new()).await
        {
            accounts.retain(|status| scope.allows(&status.name));
            ledger = Some((accounts, arbiter.visit(|ledger, _| ledger.totals().clone())));
        }
        Self {
            is_serving: *desk.serving().borrow(),
            settings: settings.borrow().clone(),
            ledger,
        }
    }

    fn sheet(&self) -> Sheet {
        let (mut sheet, settings) = (Sheet::default(), &self.settings);
        sheet.gauge(BUILD, &[("version", env!("CARGO_PKG_VERSION"))], true);
        sheet.gauge(SERVING, &[], self.is_serving);
        sheet.gauge(OWNER, &[], self.ledger.is_some());
        sheet.gauge(CONFIG_OK, &[], settings.error.is_none());
        sheet.gauge(MAX_COUNTERS, &[], settings.caps.counters as u64);
        sheet.counter(RELOADS, &[("result", "loaded")], settings.reloads);
        sheet.counter(RELOADS, &[("result", "failed")], settings.failed_reloads);
        if let Some((accounts, totals)) = &self.ledger {
            sheet.histogram(COMMITS, &[], &totals.commits);
            sheet.counter(JOURNAL_FAILURES, &[], totals.journal_failures);
            sheet.counter(ERRORS, &[("reason", "unknown_provider")], totals.unknown);
            for status in accounts {
                add_tally(&mut sheet, status, &status.tally);
                add_status(&mut sheet, status);
            }
        }
        sheet
    }
}

fn add_tally(sheet: &mut Sheet, status: &AccountStatus, tally: &Tally) {
    let provider = ("provider", status.name.as_str());
    let mut by_reason =
        |name, reason, count| sheet.counter(name, &[provider, ("reason", reason)], count);
    by_reason(DECISIONS, "granted", tally.direct_grants);
    for (reason, label) in DENIALS {
        by_reason(DECISIONS, label, tally.denials(reason));
    }
    by_reason(ERRORS, "invalid", tally.invalid);
    by_reason(ERRORS, "never_fits", tally.never_fit);
    by_reason(ERRORS, "at_cap", tally.at_cap);
    if status.members.is_empty() {
        sheet.counter(GRANTS, &[provider], tally.grants);
        sheet.counter(LATE_GRANTS, &[provider], tally.late_grants);
        sheet.counter(THROTTLES, &[provider], tally.throttles);
    }
    // A histogram is 16 series, which most providers would never use.
    if tally.waits.count > 0 {
        sheet.histogram(WAITS, &[provider], &tally.waits);
    }
}

fn add_status(sheet: &mut Sheet, status: &AccountStatus) {
    let provider = ("provider", status.name.as_str());
    sheet.gauge(WAITERS, &[provider], status.waiters as u64);
    sheet.gauge(PAUSED, &[provider], !status.paused.is_zero());
    sheet.gauge(PAUSED_SCOPES, &[provider], status.paused_scopes as u64);
    for limit in &status.limits {
        let labels = [provider, ("limit", &limit.name), ("unit", &limit.unit)];
        sheet.gauge(USED, &labels, limit.used);
        sheet.gauge(CAPACITY, &labels, limit.capacity);
        sheet.gauge(COUNTERS, &labels, limit.counters as u64);
    }
}
