use super::{Conflict, Key};
use crate::domain::{self, Invalid};

/// Why a call on artifacts failed. Unless the store was unavailable, nothing was written.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Store(#[from] domain::Error),
    #[error("the artifact {key} does not fit its type: {cause}")]
    Shape { key: Key, cause: String },
    #[error("the producer {producer} must declare {name:?} with `{method}`")]
    Undeclared { producer: String, name: String, method: &'static str },
    #[error("there is no artifact {0}")]
    UnknownArtifact(Key),
    #[error("there is no commit {0}: it never existed, or is no longer kept")]
    UnknownCommit(u64),
    #[error("there is no branch {0:?}")]
    UnknownBranch(String),
    #[error("there is a branch {0:?} already")]
    BranchExists(String),
    #[error("only the main line can branch, merge or discard, and this is the branch {0:?}")]
    OnBranch(String),
    #[error("nothing was merged, since both sides changed {}", Conflict::listed(.0))]
    Conflicts(Vec<Conflict>),
    #[error("commit {commit} does not hold: {why}")]
    Diverged { commit: u64, why: String },
    #[error("the context kept changing while it was copied: try again between wakes")]
    Restless,
}
