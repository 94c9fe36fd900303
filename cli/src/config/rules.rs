//! How a tool is governed.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use toml::Spanned;
use wakeloop::action::WrittenCap;
use wakeloop::tool::Governed;

use super::mistake::{Mistake, at_most_one, span, span_if_on};
use super::settings::Settings as _;
use super::value::{Interval, Key, Pointer, Wait};

pub(super) type Adjustment = Arc<dyn Fn(Governed) -> Governed + Send + Sync>;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rules {
    pub(super) approval: Key<bool>,
    pub(super) approval_lasts: Key<Interval>,
    pub(super) subject: Key<Vec<String>>,
    pub(super) bind: Key<BTreeMap<String, Pointer>>,
    pub(super) caps: Key<Vec<WrittenCap>>,
    pub(super) once: Key<bool>,
    pub(super) once_per: Key<Interval>,
    pub(super) hold_repeats_for: Key<Wait>,
    pub(super) idempotent: Key<bool>,
}

impl Rules {
    /// One for each key, to be made once the tool is there.
    pub(super) fn adjustments(&self) -> Result<Vec<Spanned<Adjustment>>, Mistake> {
        let repeats = [span_if_on(&self.once), span(&self.once_per), span(&self.hold_repeats_for)];
        at_most_one(repeats, "`once`, `once_per` and `hold_repeats_for`")?;
        let adjustments = [
            switch(&self.approval, Governed::needs_approval),
            switch(&self.once, Governed::once),
            switch(&self.idempotent, Governed::idempotent),
            setting(&self.approval_lasts, |tool, lasts| tool.approval_lasts(lasts.0)),
            setting(&self.once_per, |tool, window| tool.once_per(window.0)),
            setting(&self.hold_repeats_for, |tool, window| tool.hold_repeats_for(window.0)),
            setting(&self.subject, Governed::subject),
            setting(&self.bind, |tool, all| {
                all.into_iter().fold(tool, |tool, (name, at)| tool.bind(name, at.0))
            }),
            setting(&self.caps, |tool, caps| caps.into_iter().fold(tool, |tool, cap| tool.cap(cap.0))),
        ];
        Ok(adjustments.into_iter().flatten().collect())
    }

    pub(super) fn govern(&self, tool: Governed) -> Result<Governed, Mistake> {
        tool.given(&self.adjustments()?, |tool, adjust| adjust(tool))
    }
}

fn switch(key: &Key<bool>, turn_on: fn(Governed) -> Governed) -> Key<Adjustment> {
    Some(Spanned::new(span_if_on(key)?, Arc::new(turn_on)))
}

fn setting<T: Clone + Send + Sync + 'static>(
    key: &Key<T>,
    set: fn(Governed, T) -> Governed,
) -> Key<Adjustment> {
    let value = key.clone()?;
    Some(Spanned::new(value.span(), Arc::new(move |tool| set(tool, value.get_ref().clone()))))
}
