//! Medians, percentiles and verdicts.

/// How many times each measurement is repeated. `BENCH_ROUNDS` overrides it.
pub fn rounds(default: usize) -> usize {
    std::env::var("BENCH_ROUNDS").map_or(default, |rounds| rounds.parse().expect("BENCH_ROUNDS"))
}

pub fn percentile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(values, 0.5)
}

pub fn table(title: &str, columns: &[&str]) {
    println!(
        "\n{title}\n\n| {} |\n|{}",
        columns.join(" | "),
        "---|".repeat(columns.len())
    );
}

pub fn targets() {
    table("Targets", &["Figure", "Measured", "Target", "Result"]);
}

pub fn at_most(what: &str, measured: f64, target: f64) {
    verdict(
        what,
        &format!("{measured:.2}"),
        &format!("at most {target}"),
        measured <= target,
    );
}

pub fn at_least(what: &str, measured: f64, target: f64) {
    verdict(
        what,
        &format!("{measured:.2}"),
        &format!("at least {target}"),
        measured >= target,
    );
}

pub fn verdict(what: &str, measured: &str, target: &str, is_met: bool) {
    println!(
        "| {what} | {measured} | {target} | {} |",
        if is_met { "met" } else { "missed" }
    );
}
