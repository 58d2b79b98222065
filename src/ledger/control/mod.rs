//! An operator's controls, for a whole provider or pool, or for the calls with some labels.

mod amount;
mod labels;
mod pause;
mod reset;

use std::time::Duration;

use super::budget::Budget;
use super::call::{CallError, Labels};
use super::format::Record;
use super::quotas::Quotas;
use super::state::{Recorder, Scan, SetId, Walk};

#[derive(Clone, Debug)]
pub struct Command {
    /// A provider or a pool.
    pub provider: String,
    /// Empty for all its calls, pauses or counters.
    pub labels: Labels,
    pub control: Control,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Control {
    /// Without a length, it lasts until [`Self::Resume`].
    Pause(Option<Duration>),
    /// Ends pauses, the provider's too. Without labels, it leaves an operator's pauses with labels.
    Resume,
    /// Forgets usage, and all that was learned of amounts and paces.
    Reset,
    SetLimit {
        limit: String,
        amount: u64,
        burst: Option<u64>,
        ttl: Option<Duration>,
    },
    ClearLimit {
        limit: String,
    },
}

/// How far a command has come in its search for the scopes and counters with its labels.
#[derive(Debug, Default)]
pub struct CommandProgress {
    /// It resumes a pause by its very labels, which the configuration may no longer allow.
    names_a_pause: bool,
    label_pauses: Scan,
    throttles: Scan,
    out_of_credit: Scan,
    pacers: Scan,
    /// The least id that the set being searched can have.
    set: SetId,
    counters: Walk,
    amounts: Scan,
}

/// Says whether the command is done.
pub(crate) fn step(
    quotas: &mut Quotas,
    command: &Command,
    progress: &mut CommandProgress,
    mut budget: Budget,
) -> Result<bool, CallError> {
    let (id, labels) = (quotas.accounts.find(&command.provider)?, &command.labels);
    progress.names_a_pause |=
        command.control == Control::Resume && pause::exists(quotas, id, labels);
    if !progress.names_a_pause {
        labels::check(&quotas.accounts, id, labels)?;
    }
    let (account, state) = (&quotas.accounts[id], &mut quotas.state);
    match &command.control {
        Control::Pause(length) => pause::pause(quotas, id, labels, *length)?,
        Control::Resume if labels.is_empty() => state.write(Record::Resumed {
            account: &account.name,
        }),
        Control::Resume => return Ok(pause::resume(state, account, labels, progress, &mut budget)),
        Control::Reset if labels.is_empty() => reset::all(state, account),
        Control::Reset => return reset::some(state, account, labels, progress, &mut budget),
        Control::SetLimit {
            limit,
            amount,
            burst,
            ttl,
        } => {
            let counter = amount::Counter::find(account, id, limit, labels)?;
            counter.set(quotas, *amount, *burst, *ttl)?;
        }
        Control::ClearLimit { limit } => {
            amount::Counter::find(account, id, limit, labels)?.clear(state)
        }
    }
    Ok(true)
}

pub(crate) fn assume_all_full(state: &mut Recorder) {
    let since = state.now().into();
    for set in state.sets.ids_from(0).collect::<Vec<_>>() {
        state.write(Record::AssumedFull { set, since });
        state.end_operation();
    }
}
