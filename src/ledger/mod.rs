//! The rules: `(state, call, now) -> (answer, records)`. No IO happens here, and no clock is read.
//!
//! A call is resolved into routes (`route`), each route is judged (`verdict`), and the first that
//! is clear is charged (`acquire`). Otherwise the call is denied, or waits (`waiting`).

mod accounts;
mod acquire;
mod admin;
mod books;
mod call;
mod caps;
mod configure;
mod error;
pub mod feedback;
mod lateness;
mod lost;
mod meter;
mod receipt;
mod report;
mod revoke;
mod route;
mod scope;
mod seed;
mod status;
mod tally;
mod throttle;
pub mod time;
mod verdict;
mod waiting;

use self::accounts::Accounts;
use self::books::Record;
pub use self::books::{Books, Replay, ReplayError, Snapshot, Sweep};
pub use self::call::{
    Answer, Call, Cost, Decision, Denial, Grant, Labels, Outcome, Reason, Ticket,
};
pub use self::caps::{Caps, MAX_REQUEST_ID_BYTES};
pub use self::error::{CallError, Invalid};
use self::lateness::Lateness;
pub use self::receipt::Receipt;
pub use self::report::{Report, Reported};
pub use self::status::{AccountStatus, LimitStatus};
pub use self::tally::{Durations, Tally, Totals};
use self::time::{MILLISECOND, Now};
use self::waiting::WaitingRoom;
use crate::config::Policy;

pub struct Ledger {
    accounts: Accounts,
    caps: Caps,
    books: Books,
    room: WaitingRoom,
    now: Now,
    /// Encoded records that the journal has yet to take.
    records: Vec<u8>,
    /// Answers to waiters that the caller has yet to take.
    answers: Vec<(Ticket, Answer)>,
    scratch: Vec<u8>,
    /// In the order of `accounts`.
    tallies: Vec<Tally>,
    totals: Totals,
    lateness: Lateness,
}

impl Ledger {
    /// Goes on from replayed `books`, or starts a new journal without them.
    pub fn open(books: Option<Books>, policy: Policy, caps: Caps, now: Now) -> Self {
        let is_new = books.is_none();
        let books = books.unwrap_or_else(|| Books::new(now));
        let mut ledger = Self {
            accounts: Accounts::default(),
            caps,
            now: books.written_at(),
            books,
            room: WaitingRoom::default(),
            records: Vec::new(),
            answers: Vec::new(),
            scratch: Vec::new(),
            tallies: Vec::new(),
            totals: Totals::default(),
            lateness: Lateness::default(),
        };
        if is_new {
            let mut snapshot = ledger.begin_snapshot(now);
            ledger.continue_snapshot(&mut snapshot, usize::MAX, now);
        }
        ledger.configure(policy, now);
        // Every start writes, so that a journal that cannot be written shows before the first call.
        ledger.write_clock();
        ledger
    }

    pub fn has_records(&self) -> bool {
        !self.records.is_empty()
    }

    /// Replaces `entry` with the records made since the last time. They must reach the journal as
    /// one entry, before any grant made since then is answered.
    pub fn take_records(&mut self, entry: &mut Vec<u8>) {
        entry.clear();
        std::mem::swap(entry, &mut self.records);
        self.lateness.begin_commit();
    }

    /// Any call that takes `now` may answer waiters.
    pub fn take_answers(&mut self) -> Vec<(Ticket, Answer)> {
        std::mem::take(&mut self.answers)
    }

    pub fn begin_snapshot(&mut self, now: Now) -> Snapshot {
        self.set_time(now);
        self.write_clock();
        Snapshot::begin(&self.books, &mut self.records)
    }

    /// Saves about `budget` log entries, and says whether the snapshot has ended.
    pub fn continue_snapshot(&mut self, snapshot: &mut Snapshot, budget: usize, now: Now) -> bool {
        self.set_time(now);
        self.write_clock();
        snapshot.step(&mut self.books, &mut self.records, budget)
    }

    /// Drops what is idle among about `budget` counters, and says whether the sweep is done.
    pub fn sweep(&mut self, sweep: &mut Sweep, budget: usize, now: Now) -> bool {
        self.set_time(now);
        sweep.step(&mut self.books, self.now, budget)
    }

    fn set_time(&mut self, now: Now) {
        if now.skew.abs_diff(self.now.skew) >= MILLISECOND {
            // Waits on calendar limits were worked out before this step of the wall clock.
            self.room.queue.reconsider_all();
        }
        self.now = Now {
            at: now.at.max(self.now.at),
            ..now
        };
    }

    fn write(&mut self, record: Record<'_>) {
        self.write_clock();
        books::encode(&record, &mut self.records);
        self.books.apply(record);
    }

    fn write_clock(&mut self) {
        // Each entry states its time, so that it can be read alone.
        if self.books.written_at != self.now || self.records.is_empty() {
            books::encode(&Record::Clock(self.now), &mut self.records);
            self.books.written_at = self.now;
        }
    }
}
