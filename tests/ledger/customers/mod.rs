//! Many customers on one provider.

mod amounts;
mod commands;
mod defer;
mod fairness;
mod pools;
mod reserve;
mod unenforced;
