//! Keeping what a part of an agent proposes apart, until the part has finished.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Wake;
use crate::domain::wake::Pace;
use crate::domain::{follow_up, goal};

/// Changes to goals, follow-ups and the pace. They are journaled with a part's answer, since a new attempt does
/// not run that part again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Draft {
    pub(super) goals: Vec<goal::Change>,
    pub(super) follow_ups: Vec<follow_up::Change>,
    pub(super) pace: Option<(Duration, String)>,
}

impl Wake {
    /// The same wake, whose proposals count only if they are [adopted](Wake::adopt).
    pub(crate) fn drafting(&self) -> Self {
        let mut wake = self.clone();
        wake.drafts.push(Arc::default());
        wake
    }

    /// What has been proposed since [`drafting`](Wake::drafting).
    pub(crate) fn draft(&self) -> Draft {
        self.drafts.last().map(|draft| lock(draft).clone()).unwrap_or_default()
    }

    pub(crate) fn adopt(&self, Draft { goals, follow_ups, pace }: Draft) {
        if let Some(mut draft) = self.drafts.last().map(|draft| lock(draft)) {
            draft.goals.extend(goals);
            draft.follow_ups.extend(follow_ups);
            draft.pace = pace.or(draft.pace.take());
        } else {
            let mut log = self.log();
            log.goals.extend(goals);
            log.follow_ups.extend(follow_ups);
            log.pace = pace.map(|(wait, reason)| (Pace::In(wait), reason)).or(log.pace.take());
        }
    }

    /// The changes to goals that this part can see.
    pub(super) fn proposed(&self) -> Vec<goal::Change> {
        let mut changes = self.log().goals.clone();
        self.drafts.iter().for_each(|draft| changes.extend_from_slice(&lock(draft).goals));
        changes
    }
}

fn lock(draft: &Mutex<Draft>) -> MutexGuard<'_, Draft> {
    draft.lock().unwrap_or_else(PoisonError::into_inner)
}
