//! Judging a call, and charging it.
//!
//! A call is resolved into `candidate`s, each candidate is `evaluate`d, and the first that nothing
//! holds back gets the `grant`.

mod candidate;
mod evaluate;
mod grant;

pub(crate) use self::candidate::{Candidates, Constraint, cost_in, find_candidates, key_in};
pub(crate) use self::evaluate::{Evaluation, Held, Obstacle, evaluate};
pub(crate) use self::grant::{grant, repeated_grant};
