//! The status as a table for a terminal.

use crate::config::{format_duration, printable};
use crate::wire::from_millis;
use crate::wire::v1::{AmountSource, GetStatusResponse, LimitStatus, ProviderStatus};

const LIMIT_COLUMNS: [&str; 4] = ["LIMIT", "USED", "REMAINING", "ROOM IN"];
const PROVIDER_COLUMNS: [&str; 5] = ["WAITERS", "GRANTED", "DENIED", "429S", "PAUSED"];

pub(crate) fn of(status: &GetStatusResponse) -> String {
    let header = [&["PROVIDER"][..], &LIMIT_COLUMNS, &PROVIDER_COLUMNS].concat();
    let mut rows = vec![header.into_iter().map(str::to_owned).collect()];
    rows.extend(status.providers.iter().flat_map(provider_rows));
    let mut text = align(&rows);
    if !status.owner.is_empty() {
        text += &format!("\n\nThe owner is {}.", printable(&status.owner));
    }
    if !status.config_error.is_empty() {
        text += "\n\nThe configuration cannot be loaded. The last good limits stay in force.\n";
        text += &printable(&status.config_error);
    }
    text
}

pub(crate) fn duration(ms: u32) -> String {
    format_duration(from_millis(ms))
}

/// A row for each limit. The provider's own figures are in the first.
fn provider_rows(provider: &ProviderStatus) -> Vec<Vec<String>> {
    let mut limits: Vec<_> = provider.limits.iter().map(limit_cells).collect();
    limits.extend(pace_cells(provider));
    if limits.is_empty() {
        limits.push(LIMIT_COLUMNS.map(|_| "-".to_owned()));
    }
    let mut figures = provider_cells(provider).into_iter();
    let rows = limits.into_iter().map(|limit| {
        let cells = [printable(&provider.name)].into_iter().chain(limit);
        cells.chain(&mut figures).collect()
    });
    rows.collect()
}

fn limit_cells(limit: &LimitStatus) -> [String; LIMIT_COLUMNS.len()] {
    let labels = limit.labels.iter();
    let labels = labels.map(|(name, value)| format!(" {name}={value}"));
    let (used, remaining) = match (limit.source(), limit.remaining()) {
        (AmountSource::Unknown, 0) => ("all".to_owned(), "0".to_owned()),
        (AmountSource::Unknown, _) => (format!("{}/?", limit.used()), "?".to_owned()),
        (_, left) => (
            format!("{}/{}", limit.used(), limit.capacity),
            left.to_string(),
        ),
    };
    let mark = if limit.unenforced {
        " (not enforced)"
    } else {
        ""
    };
    [
        printable(&format!(
            "{}{}{mark}",
            limit.name,
            labels.collect::<String>()
        )),
        used,
        remaining,
        match limit.retry_after_ms {
            0 => "now".to_owned(),
            ms => duration(ms),
        },
    ]
}

/// What `adapt` has learned, as one more limit.
fn pace_cells(provider: &ProviderStatus) -> Option<[String; LIMIT_COLUMNS.len()]> {
    let name = match (provider.adapted_rate, provider.adapted_scopes) {
        (0.0, 0) => return None,
        (0.0, scopes) => format!("adapt: in {scopes} of its scopes"),
        (rate @ 1.0.., _) => format!("adapt: {rate:.1} calls/s"),
        (rate, _) => format!("adapt: a call every {}", duration((1000.0 / rate) as u32)),
    };
    Some([name, "-".to_owned(), "-".to_owned(), "-".to_owned()])
}

fn provider_cells(provider: &ProviderStatus) -> [String; PROVIDER_COLUMNS.len()] {
    [
        provider.waiters.to_string(),
        provider.grants.to_string(),
        provider.denials.to_string(),
        provider.throttles.to_string(),
        match (provider.paused, provider.paused_ms, provider.paused_scopes) {
            _ if provider.out_of_credit => "out of credit".to_owned(),
            (true, 0, _) => "until resumed".to_owned(),
            (true, ms, _) => duration(ms),
            (false, _, 0) => "-".to_owned(),
            (false, _, scopes) => format!("in {scopes} of its scopes"),
        },
    ]
}

fn align(rows: &[Vec<String>]) -> String {
    let length = |cell: &String| cell.chars().count();
    let widths: Vec<_> = (0..rows[0].len())
        .map(|column| {
            rows.iter()
                .filter_map(move |row| row.get(column))
                .map(length)
        })
        .map(|lengths| lengths.max().unwrap_or(0))
        .collect();
    let lines = rows.iter().map(|row| {
        // Not `{cell:width$}`, which panics past a width that escaped labels can reach.
        let pad = |(cell, width)| format!("{cell}{}  ", " ".repeat(width - length(cell)));
        let cells = row.iter().zip(widths.iter().copied()).map(pad);
        cells.collect::<String>().trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}
