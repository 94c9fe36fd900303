//! Comparing and merging JSON by field. An array is one field.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Map, Value};

/// A field that differs between two versions of an artifact.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Field {
    /// Where it is, as a JSON pointer. It is empty for the whole artifact.
    pub path: String,
    /// What it was, unless it was added.
    pub before: Option<Value>,
    /// What it is, unless it was removed.
    pub after: Option<Value>,
}

type Object = Map<String, Value>;

/// Each name that either has, with its pointer.
fn names<'a>(path: &str, a: &'a Object, b: &'a Object) -> impl Iterator<Item = (&'a String, String)> {
    let names = BTreeSet::from_iter(a.keys().chain(b.keys())).into_iter();
    names.map(move |name| (name, format!("{path}/{}", name.replace('~', "~0").replace('/', "~1"))))
}

pub(super) fn diff(path: &str, before: Option<&Value>, after: Option<&Value>) -> Vec<Field> {
    match (before, after) {
        (Some(Value::Object(a)), Some(Value::Object(b))) => {
            names(path, a, b).flat_map(|(name, path)| diff(&path, a.get(name), b.get(name))).collect()
        }
        _ if before == after => Vec::new(),
        _ => vec![Field { path: path.into(), before: before.cloned(), after: after.cloned() }],
    }
}

/// A value at the fork, on our side and on theirs.
pub(super) type Three<'a> = [Option<&'a Value>; 3];

/// Takes each side's changes, and asks `decide` where both changed a field. If the sides `may_agree`, the same change
/// on both is one change.
pub(super) fn merge(
    path: &str,
    three: Three<'_>,
    may_agree: bool,
    decide: &mut impl FnMut(&str, Three<'_>) -> Option<Value>,
) -> Option<Value> {
    match three {
        [base, ours, theirs] if theirs == base || (may_agree && theirs == ours) => ours.cloned(),
        [base, ours, theirs] if ours == base => theirs.cloned(),
        [None | Some(Value::Object(_)), Some(Value::Object(ours)), Some(Value::Object(theirs))] => {
            let field = |(name, path): (&String, String)| {
                Some((name.clone(), merge(&path, three.map(|side| side?.get(name)), may_agree, decide)?))
            };
            Some(Value::Object(names(path, ours, theirs).filter_map(field).collect()))
        }
        _ => decide(path, three),
    }
}
