//! Whether heavy events hold up another provider's calls, and how their memory and CPU grow.

mod events;
mod options;
mod probe;
mod subject;
mod trial;
mod waiters;

use self::events::STATES;
use self::options::Options;
use self::subject::Store;
use self::trial::{Row, Trial};
use crate::figures;

const LONGEST_ANSWER_MS: f64 = 50.0;
const PEAK_TO_NEEDED: f64 = 1.5;
const CPU_TO_A_TENTH: f64 = 12.0;
/// An event's CPU is a difference between larger figures, and below this it is noise.
const LEAST_CPU_MS: f64 = 2.0;

pub async fn run() {
    let options = Options::from_env();
    let mut misses = Vec::new();
    for &store in &options.stores {
        figures::table(
            &format!("Stalls on {store:?}, at a scale of {}", options.scale),
            &[
                "Event",
                "Took ms",
                "Written MB",
                "Longest answer ms",
                "Failed calls",
                "Peak MB",
                "Needed MB",
                "Peak to needed",
                "CPU ms",
                "CPU ms at a tenth",
                "CPU to a tenth's",
            ],
        );
        let missed = on_store(store, &options).await.into_iter();
        misses.extend(missed.map(|miss| format!("{store:?}, {miss}")));
    }
    println!(
        "\nTargets: no failed call, no answer over {LONGEST_ANSWER_MS} ms, a peak of at most \
         {PEAK_TO_NEEDED} times the need, and at most {CPU_TO_A_TENTH} times a tenth's CPU. \
         Missed: {}\n",
        misses.len()
    );
    misses.iter().for_each(|miss| println!("- {miss}"));
}

/// Prints a row for each event, and gives the targets that were missed.
async fn on_store(store: Store, options: &Options) -> Vec<String> {
    let probe_cost = trial::cost_of_a_probe_call(store).await;
    let mut misses = Vec::new();
    for state in STATES.iter().filter(|state| options.has_state(state.name)) {
        let size = (state.size as f64 * options.scale) as usize;
        // Only CPU is wanted of the tenth, and it is more exact without the probe.
        let mut tenth = Trial::new(state.name, store, options, None);
        let mut full = Trial::new(state.name, store, options, Some(probe_cost));
        for (trial, size) in [(&mut tenth, size / 10), (&mut full, size)] {
            if let Err(error) = (state.run)(trial, size).await {
                misses.push(format!("{} at {size}: {error:#}", state.name));
            }
        }
        for (full, tenth) in full.rows.iter().zip(&tenth.rows) {
            misses.extend(judge(full, tenth));
        }
    }
    misses
}

fn judge(row: &Row, tenth: &Row) -> Vec<String> {
    let (name, event) = (&row.name, &row.event);
    let longest_ms = event.answers.longest.as_secs_f64() * 1e3;
    let memory = event.peak_bytes / row.needed_bytes;
    let growth = event.cpu_ms() / tenth.event.cpu_ms_at_least(LEAST_CPU_MS);
    println!(
        "| {name} | {:.1} | {:.0} | {longest_ms:.1} | {} | {:.0} | {:.0} | {memory:.2} | {:.2} | {:.2} | {growth:.1} |",
        event.took.as_secs_f64() * 1e3 / f64::from(event.times),
        event.written_bytes / 1e6,
        event.answers.failed,
        event.peak_bytes / 1e6,
        row.needed_bytes / 1e6,
        event.cpu_ms(),
        tenth.event.cpu_ms(),
    );
    let figures = [
        ("failed calls", f64::from(event.answers.failed), 0.0),
        ("longest answer, ms", longest_ms, LONGEST_ANSWER_MS),
        ("peak to needed", memory, PEAK_TO_NEEDED),
        ("CPU to a tenth's", growth, CPU_TO_A_TENTH),
    ];
    let missed = figures.iter().filter(|(_, value, most)| value > most);
    missed
        .map(|(what, value, _)| format!("{name}: {what}: {value:.2}"))
        .collect()
}
