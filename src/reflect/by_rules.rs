use async_trait::async_trait;

use super::{Reflect, Reflection};
use crate::agent::{Transcript, Wake};
use crate::domain::BoxError;
use crate::domain::step::MAX_SUMMARY;
use crate::domain::text::one_line;
use crate::domain::wake::Claim;

/// Reflection without a model. The agent's output is the entry. It takes the rhythm's suggestion.
///
/// A wake found a change if its [`Transcript::changed`] says so or, failing that, if it acted, had signals or had news from a source.
#[derive(Clone, Copy, Debug, Default)]
pub struct ByRules;

impl ByRules {
    /// What can be said of any run, without an opinion on the pace.
    pub(crate) fn facts(wake: &Wake, transcript: &Transcript) -> Reflection {
        let sighted = wake.claim().sightings.iter().any(|sighting| sighting.is_news());
        let busy =
            || sighted || wake.signals().len() > 0 || wake.actions().iter().any(|action| action.acted());
        Reflection::new(&transcript.output, transcript.changed.unwrap_or_else(busy))
    }

    /// The old summary and a line for each folded wake that found or did something, cut from the start.
    pub(crate) fn summary(claim: &Claim) -> String {
        const CUT: &str = "[cut: older wakes] ";
        let notable =
            claim.recent[..claim.to_fold].iter().filter(|wake| wake.acted || wake.changed == Some(true));
        let added = notable.map(|wake| {
            format!(
                "Wake {}, {}: {}",
                wake.number,
                wake.finished_at.strftime("%Y-%m-%d"),
                one_line(&wake.entry, 200)
            )
        });
        let whole = Vec::from_iter(claim.summary.lines().map(String::from).chain(added)).join("\n");
        match whole.len().checked_sub(MAX_SUMMARY) {
            Some(over @ 1..) => format!("{CUT}{}", &whole[whole.ceil_char_boundary(over + CUT.len())..]),
            _ => whole,
        }
    }
}

#[async_trait]
impl Reflect for ByRules {
    async fn reflect(&self, wake: Wake, transcript: Transcript) -> Result<Reflection, BoxError> {
        Ok(Self::facts(&wake, &transcript))
    }
}
