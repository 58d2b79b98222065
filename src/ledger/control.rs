//! An operator's controls.

use std::time::Duration;

use super::adapt;
use super::call::CallError;
use super::format::Record;
use super::quotas::Quotas;
use super::state::Recorder;
use super::time::Instant;

/// What an operator does to one provider or pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// Without a length, it lasts until [`Self::Resume`].
    Pause(Option<Duration>),
    /// Ends every pause, the provider's too.
    Resume,
    /// Forgets all usage, and all that was learned of amounts and paces.
    Reset,
}

pub(crate) fn apply(
    Quotas {
        accounts, state, ..
    }: &mut Quotas,
    account: &str,
    control: Control,
) -> Result<(), CallError> {
    accounts.find(account)?;
    match control {
        Control::Pause(length) => {
            let until = length.map_or(Instant::NEVER, |length| state.now().at + length);
            state.write(Record::OperatorPaused {
                account,
                until: until.as_nanos(),
            });
        }
        Control::Resume => state.write(Record::Resumed { account }),
        Control::Reset => {
            for set in state.sets.of_account(account).to_vec() {
                state.write(Record::Cleared { set });
            }
            adapt::forget_all(state, account);
        }
    }
    Ok(())
}

pub(crate) fn assume_all_full(state: &mut Recorder) {
    let since = state.now().into();
    for set in state.sets.ids_from(0).collect::<Vec<_>>() {
        state.write(Record::AssumedFull { set, since });
        state.end_operation();
    }
}
