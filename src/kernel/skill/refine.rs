//! The governed tool with which the model proposes a new version.
//!
//! A proposal is one edit and not a whole text. So the person who approves it sees all that changes, and it is made to
//! whatever version is in effect by then.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::guide::Room;
use super::{History, Library, Refinement, Refining, Skills, prompts};
use crate::domain::text::{check_size, draws_nothing, is_hidden};
use crate::domain::{BoxError, Error, ToolSpec};
use crate::govern::NotDone;
use crate::outside::file::with_unix_lines;
use crate::tool::{Context, Governed, Tool, from_fn, governed};

/// About as much as a person reads with care.
const MAX_PASSAGE: usize = 4_000;
const MAX_REASON: usize = 500;

#[derive(Deserialize, JsonSchema)]
struct Proposal {
    skill: String,
    /// The exact passage to replace. Empty to add at the end.
    old: String,
    new: String,
    reason: String,
}

pub(super) fn tool(skills: Skills, room: Room) -> Option<Box<dyn Tool>> {
    let editor = Editor { skills, room };
    let keeper = editor.clone();
    let keep = move |proposal, context| keeper.clone().keep(proposal, context);
    let tool = governed(from_fn(prompts::REFINE, prompts::ABOUT_REFINE, keep))
        .subject(["skill", "old", "new"])
        .idempotent();
    match editor.skills.refining {
        Refining::Never => None,
        Refining::OnApproval => Some(Box::new(Screened { editor, tool: tool.needs_approval() })),
        Refining::AtOnce => Some(Box::new(tool)),
    }
}

#[derive(Clone)]
struct Editor {
    skills: Skills,
    room: Room,
}

impl Editor {
    fn library(&self, context: &Context) -> Result<Library, NotDone> {
        let shelf = context.shared_shelf().ok_or(NotDone::because("there is no store to keep it in"))?;
        Ok(Library::new(self.skills.clone(), &shelf))
    }

    async fn keep(self, proposal: Proposal, context: Context) -> Result<String, BoxError> {
        let (library, key) = (self.library(&context)?, context.key());
        let at = library.now();
        let refine = |history: &mut History| {
            let mut refinements = history.versions().iter().filter_map(|it| it.refinement.as_ref());
            if key.is_none() || refinements.all(|made| made.key != key) {
                let (of, reason, entity) =
                    (history.current().number, proposal.reason.clone(), context.entity().cloned());
                let refined = self.refined(history, &proposal).map_err(NotDone::because)?;
                history.add(refined, Some(Refinement { of, reason, entity, at, key }));
            }
            Ok::<_, BoxError>(())
        };
        match library.change(&proposal.skill, refine).await {
            Ok(history) => Ok(format!("Version {} is in effect.", history.current().number)),
            // Only a store that did not answer may have written it.
            Err(error) if matches!(error.downcast_ref(), Some(Error::Unavailable(_))) => Err(error),
            Err(error) => Err(NotDone::because(error).into()),
        }
    }

    /// The current instructions, as the proposal would leave them.
    fn refined(
        &self,
        history: &History,
        Proposal { old, new, reason, .. }: &Proposal,
    ) -> Result<String, BoxError> {
        if history.skill().hidden {
            return Err(Error::UnknownSkill(history.skill().name.clone()).into());
        }
        check_size("`old`", old, MAX_PASSAGE)?;
        check_size("`new`", new, MAX_PASSAGE)?;
        check_size("`reason`", reason, MAX_REASON)?;
        let (current, old, new) =
            (&history.current().instructions, with_unix_lines(old), with_unix_lines(new));
        if new.contains(is_invisible) {
            return Err("`new` has characters that a person could not see".into());
        }
        let refined = match current.matches(&old).count() {
            _ if old.trim().is_empty() && current.contains(new.trim()) => current.clone(),
            _ if old.trim().is_empty() => format!("{current}\n\n{}", new.trim()),
            1 => current.replacen(&old, &new, 1),
            0 => return Err("`old` is not in the skill's instructions: copy it exactly".into()),
            times => {
                return Err(
                    format!("`old` is in the skill's instructions {times} times: give more of it").into()
                );
            }
        };
        if refined == *current {
            return Err("the skill says that already".into());
        }
        self.room.holds(&refined)?;
        Ok(refined)
    }
}

/// Emoji and some scripts need the joiners and the one selector.
fn is_invisible(c: char) -> bool {
    (is_hidden(c) || draws_nothing(c)) && !matches!(c, '\n' | '\t' | '\u{200c}' | '\u{200d}' | '\u{fe0f}')
}

/// Sends a proposal that could not be made back to the model, before a person is troubled with it.
struct Screened {
    editor: Editor,
    tool: Governed,
}

impl Screened {
    async fn screen(&self, arguments: &Value, context: &Context) -> Result<(), BoxError> {
        let proposal = Proposal::deserialize(arguments)?;
        let history = self.editor.library(context)?.history(&proposal.skill).await?;
        self.editor.refined(&history, &proposal).map(drop)
    }
}

#[async_trait]
impl Tool for Screened {
    fn spec(&self) -> ToolSpec {
        self.tool.spec()
    }

    async fn call(&self, arguments: Value, context: &Context) -> Result<Value, BoxError> {
        self.screen(&arguments, context).await.map_err(NotDone::because)?;
        self.tool.call(arguments, context).await
    }

    fn as_governed(&self) -> Option<&Governed> {
        Some(&self.tool)
    }
}
