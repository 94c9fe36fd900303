//! Scripts, and the strategies that choose among others.

mod adaptive;
mod controller;
#[cfg(feature = "scripts")]
mod sandbox;
#[cfg(feature = "scripts")]
mod scripts;

use wakeloop::kernel::{Entry, Run};

/// The stages that the run was switched to.
fn stages(run: &Run) -> Vec<&str> {
    let switches = run.state.turn().iter().filter_map(|entry| match entry {
        Entry::Switched(name) => Some(name.as_str()),
        _ => None,
    });
    switches.collect()
}

fn remarks(run: &Run) -> String {
    Vec::from_iter(run.receipt.remarks.iter().map(|remark| remark.text.as_str())).join(" ")
}

/// A reply with this script.
#[cfg(feature = "scripts")]
fn script(code: &str) -> String {
    format!("Here it is.\n```rhai\n{code}\n```")
}
