//! Fits an object: matches its keys to the schema's, and loses none that holds a value.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::fit::{ANY, Fit, Fitted, Schema};
use super::names::{self, only};
use super::syntax::{Fields, Node, UNNAMED};
use super::{OVERRIDE, Repair, envelope};
use crate::domain::text::one_line;

type Object = Map<String, Value>;

pub(super) fn required(schema: &Schema) -> impl Iterator<Item = &str> {
    schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

/// The arguments that a guess may land on.
pub(super) fn declared(schema: &Schema) -> impl Iterator<Item = (&str, &Value)> {
    let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    properties.map(|(name, schema)| (name.as_str(), schema)).filter(|(name, _)| *name != OVERRIDE)
}

impl<'s> Fit<'s> {
    pub(super) fn free_object(&mut self, fields: &Fields<'_>) -> Fitted {
        let mut object = Object::new();
        for (key, node) in fields {
            self.put(&mut object, key, node, &ANY, true)?;
        }
        Ok(object.into())
    }

    pub(super) fn object(&mut self, fields: &Fields<'_>, schema: &'s Schema) -> Fitted {
        let properties = schema.get("properties");
        let property = |key: &str| properties.and_then(|properties| properties.get(key));
        let needed = |key: &str| required(schema).any(|name| name == key);
        let patterned = schema.contains_key("patternProperties");
        let others = if patterned { Some(&ANY) } else { schema.get("additionalProperties") };
        let closed = others == Some(&Value::Bool(false));
        // Where the schema invites other keys, they are data and not slips.
        let invited = !closed && (others.is_some() || properties.is_none());

        if let [(key, Node::Map(inner))] = &fields[..]
            && (key == UNNAMED || (!invited && property(key).is_none() && envelope::is_wrapper(key)))
        {
            self.note(Repair::Unwrapped)?;
            return self.object(inner, schema);
        }

        let mut object = Object::new();
        let mut strangers = Vec::new();
        let mut nested = BTreeMap::<&str, Fields<'_>>::new();
        for (key, node) in fields {
            let respelled = |name: &&str| names::same(key, name) || names::slip(key, name);
            if let Some(schema) = property(key) {
                self.put(&mut object, key, node, schema, needed(key))?;
            } else if let Some(name) = only(declared(schema).map(|(name, _)| name).filter(respelled))
                && (!invited || needed(name))
            {
                self.rename(key, name)?;
                self.put(&mut object, name, node, property(name).unwrap_or(&ANY), needed(name))?;
            } else if let Some((parent, child)) = key.split_once('.')
                && !invited
                && parent != OVERRIDE
                && property(parent).is_some()
            {
                self.rename(key, parent)?;
                nested.entry(parent).or_default().push((child.into(), node.clone()));
            } else {
                strangers.push((key.as_ref(), node));
            }
        }
        for (key, fields) in nested {
            self.put(&mut object, key, &Node::Map(fields), property(key).unwrap_or(&ANY), true)?;
        }

        // Only a missing required argument is worth a guess, and only if it is the one reading.
        let alone = required(schema).count() == 1;
        for name in required(schema).filter(|name| *name != OVERRIDE) {
            if object.contains_key(name) {
                continue;
            }
            // A name or a phrase can only be meant for a tool's sole argument, unless that wants an id.
            let sole = declared(schema).count() == 1 && !name.to_lowercase().ends_with("id");
            let vague = |key: &str| {
                key == UNNAMED || names::is_generic(key) || (sole && ["name", "query", "text"].contains(&key))
            };
            let fits = |key: &str| (alone && vague(key)) || names::means(key, name);
            let Some(index) = only((0..strangers.len()).filter(|index| fits(strangers[*index].0))) else {
                continue;
            };
            let (key, node) = strangers[index];
            let rival = |(other, _): (&str, _)| {
                other != name && !object.contains_key(other) && names::means(key, other)
            };
            if !declared(schema).any(rival) && !needed(key) {
                strangers.remove(index);
                self.rename(key, name)?;
                self.put(&mut object, name, node, property(name).unwrap_or(&ANY), true)?;
            }
        }

        for (key, node) in strangers {
            if key == UNNAMED {
                return Err(self.misfit("must give each value a name"));
            } else if closed && *node != Node::Null {
                return Err(self.misfit(format_args!("may not have `{}`", one_line(key, 40))));
            }
            self.put(&mut object, key, node, others.unwrap_or(&ANY), needed(key))?;
        }
        match required(schema).find(|name| !object.contains_key(*name)) {
            Some(name) => Err(self.misfit(format_args!("lacks `{name}`"))),
            None => Ok(object.into()),
        }
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<(), String> {
        let from = if from == UNNAMED { String::new() } else { one_line(from, 40) };
        let to = if self.path.is_empty() { to.into() } else { format!("{}.{to}", self.here()) };
        self.note(Repair::Key { from, to })
    }

    fn put(
        &mut self,
        object: &mut Object,
        key: &str,
        node: &Node<'_>,
        schema: &'s Value,
        needed: bool,
    ) -> Result<(), String> {
        let length = self.path.len();
        self.path.extend([if length == 0 { "" } else { "." }, key]);
        let null = matches!(node, Node::Null | Node::Raw("null" | "None"));
        let done = match self.value(node, schema) {
            Err(_) if null && !needed => self.note(Repair::Null(self.here())),
            Ok(value) if object.get(key).is_some_and(|other| *other != value) => {
                Err(self.misfit("is given twice"))
            }
            fitted => fitted.map(|value| _ = object.insert(key.into(), value)),
        };
        self.path.truncate(length);
        done
    }
}
