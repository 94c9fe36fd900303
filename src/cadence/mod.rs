//! Judging when to wake. What is learned for each entity is a [`Rhythm`](crate::domain::rhythm::Rhythm).

pub mod backtest;
