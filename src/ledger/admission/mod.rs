//! Judging a call, and charging it.
//!
//! A call is resolved into `candidate`s with their `check`s, each is `evaluate`d, and one that
//! nothing holds back gets the `grant`.

mod candidate;
mod check;
mod evaluate;
mod grant;
mod spread;
mod unenforced;

pub(crate) use self::candidate::{Candidate, Candidates, find_candidates};
pub(crate) use self::check::{Check, Constraint, cost_in, key_in, override_amount, override_for};
pub(crate) use self::evaluate::{Evaluation, Held, Obstacle, evaluate};
pub(crate) use self::grant::{grant, repeated_grant};
pub use self::unenforced::UNENFORCED_CAUSES;
