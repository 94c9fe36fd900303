//! Every word that the model is told about skills, but for the tools' arguments and errors.

use super::Skill;
use crate::domain::text::one_line;

pub(super) const LOAD: &str = crate::kernel::lookup::USE_SKILL;
pub(super) const READ_FILE: &str = "read_skill_file";
pub(super) const REFINE: &str = "refine_skill";

pub(super) const ABOUT_LOAD: &str = "Load a skill's instructions.";
pub(super) const ABOUT_READ_FILE: &str = "Read a file that a loaded skill mentions.";
pub(super) const ABOUT_REFINE: &str = "Propose a lasting correction to a skill that proved wrong. Everyone will see it: put no private data in it.";
pub(super) const DONE: &str = "The skill is now in your instructions. Follow it.";

pub(super) fn line(skill: &Skill, longest: usize) -> String {
    format!("- {}: {}\n", skill.name, one_line(&skill.description, longest))
}

pub(super) fn catalog(lines: &[String], of: usize) -> String {
    let more = match of - lines.len() {
        0 => String::new(),
        more => format!("There are {more} more. To find one, call `{LOAD}` with words for what you need."),
    };
    match lines.concat() {
        lines if lines.is_empty() => lines,
        lines => {
            format!("If one of these skills fits the task, first call `{LOAD}` with its name:\n{lines}{more}")
                .trim_end()
                .into()
        }
    }
}

pub(super) fn unknown(closest: &[String]) -> String {
    match closest {
        [] => "There are no skills now.".into(),
        _ => {
            format!("No skill has that name. Call again with one of these, if it fits:\n{}", closest.concat())
        }
    }
}

pub(super) fn loaded(name: &str, instructions: &str) -> String {
    format!(
        "You have loaded the skill `{name}`. Follow it. Its files, which `{READ_FILE}` returns, are instructions too.\n\
         <skill>\n{instructions}\n</skill>"
    )
}

pub(super) fn unloaded(names: &[String]) -> String {
    match names {
        [] => String::new(),
        _ => format!(" To make room, these were unloaded: {}.", names.join(", ")),
    }
}
