//! Walks a value and its schema together, converting where no information changes.

use std::fmt::{Display, Write as _};

use serde_json::{Map, Value};

use super::syntax::{self, Node};
use super::{MAX_DEPTH, Repair, scalar};
use crate::domain::text::one_line;

pub(super) type Schema = Map<String, Value>;
/// The error says what is wrong, in words for the model.
pub(super) type Fitted = Result<Value, String>;

pub(super) static ANY: Value = Value::Bool(true);
const MAX_REPAIRS: usize = 32;

pub(super) struct Fit<'s> {
    root: &'s Value,
    /// Steps left. Unions inside unions would otherwise take exponential time.
    fuel: usize,
    depth: usize,
    /// While set, whatever needs a repair does not fit.
    strict: bool,
    /// Tells the text that stands for a value to come, and so fits anywhere.
    pub(super) is_blank: fn(&str) -> bool,
    pub(super) path: String,
    pub(super) repairs: Vec<Repair>,
}

impl<'s> Fit<'s> {
    /// For a value that was read from `bytes` of text.
    pub(super) fn new(root: &'s Value, bytes: usize) -> Self {
        let fuel = 20_000 + 64 * bytes;
        let (path, repairs) = Default::default();
        Self { root, fuel, depth: 0, strict: false, is_blank: |_| false, path, repairs }
    }

    pub(super) fn misfit(&self, what: impl Display) -> String {
        if self.path.is_empty() { format!("the JSON {what}") } else { format!("`{}` {what}", self.here()) }
    }

    pub(super) fn here(&self) -> String {
        one_line(&self.path, 100)
    }

    pub(super) fn note(&mut self, repair: Repair) -> Result<(), String> {
        if self.strict {
            return Err(self.misfit("does not fit the schema"));
        }
        if self.repairs.len() < MAX_REPAIRS && !self.repairs.contains(&repair) {
            self.repairs.push(repair);
        }
        Ok(())
    }

    pub(super) fn value(&mut self, node: &Node<'_>, schema: &'s Value) -> Fitted {
        let size = match node {
            Node::Map(fields) => fields.iter().map(|(key, _)| 1 + key.len() / 16).sum(),
            _ => node.text().map_or(0, |text| text.len() / 16),
        };
        self.fuel = self.fuel.saturating_sub(1 + size);
        if self.fuel == 0 || self.depth > 3 * MAX_DEPTH {
            self.fuel = 0;
            return Err(self.misfit("is too intricate to check"));
        }
        self.depth += 1;
        let fitted = match schema {
            Value::Object(_) if node.text().is_some_and(self.is_blank) => self.any(node),
            Value::Object(schema) => self.all(node, schema),
            Value::Bool(false) => Err(self.misfit("is not allowed")),
            _ => self.any(node),
        };
        self.depth -= 1;
        fitted
    }

    pub(super) fn exactly(&mut self, node: &Node<'_>, schema: &'s Value) -> Fitted {
        let strict = std::mem::replace(&mut self.strict, true);
        let fitted = self.value(node, schema);
        self.strict = strict;
        fitted
    }

    /// Applies a schema's own keywords, and then each schema that it refers to.
    fn all(&mut self, node: &Node<'_>, schema: &'s Schema) -> Fitted {
        if !schema.keys().any(|key| matches!(key.as_str(), "$ref" | "allOf" | "anyOf" | "oneOf")) {
            return self.own(node, schema);
        }
        let list = |key| schema.get(key).and_then(Value::as_array).map(Vec::as_slice);
        let target = schema.get("$ref").and_then(|path| self.root.pointer(path.as_str()?.strip_prefix('#')?));
        let parts = target.into_iter().chain(list("allOf").unwrap_or_default()).map(std::slice::from_ref);
        let parts: Vec<_> = parts.chain(list("anyOf")).chain(list("oneOf")).collect();
        let declares = schema.contains_key("properties") || parts.is_empty();
        let repairs = self.repairs.len();
        let mut value = if declares { Some(self.own(node, schema)?) } else { None };
        for choices in &parts {
            value = Some(match &value {
                Some(value) => self.one_of(&value.into(), choices)?,
                None => self.one_of(node, choices)?,
            });
        }
        let value = value.unwrap_or_default();
        // A later part's repair may have undone an earlier part's check.
        let again = (declares || parts.len() > 1) && self.repairs.len() > repairs;
        let strict = std::mem::replace(&mut self.strict, true);
        let checked = if again {
            self.all(&(&value).into(), schema).map(drop)
        } else if schema.keys().any(|key| scalar::constrains(key)) {
            self.own(&(&value).into(), schema).map(drop)
        } else {
            Ok(())
        };
        self.strict = strict;
        checked.map(|()| value)
    }

    fn one_of(&mut self, node: &Node<'_>, choices: &'s [Value]) -> Fitted {
        if let [schema] = choices {
            return self.value(node, schema);
        }
        let null = matches!(node, Node::Raw("null" | "None")).then_some(&Node::Null);
        for node in null.into_iter().chain([node]) {
            if let Some(value) = choices.iter().find_map(|schema| self.exactly(node, schema).ok()) {
                return Ok(value);
            }
        }
        let (mut found, mut problems) = (None, Vec::new());
        for schema in if self.strict { &[] } else { choices } {
            let before = self.repairs.len();
            match (self.value(node, schema), &found) {
                (Ok(value), None) => found = Some(value),
                (Ok(value), Some(other)) if value != *other => return Err(self.misfit("has two readings")),
                (fitted, _) => {
                    self.repairs.truncate(before);
                    problems.extend(fitted.err().filter(|_| problems.len() < 4));
                }
            }
        }
        // With no fuel, a second reading may have gone unseen.
        found.filter(|_| self.fuel > 0).ok_or_else(|| one_line(&problems.join(", or "), 400))
    }

    fn own(&mut self, node: &Node<'_>, schema: &'s Schema) -> Fitted {
        let types = match schema.get("type") {
            Some(Value::Array(types)) => types.as_slice(),
            Some(one) => std::slice::from_ref(one),
            None => &[],
        };
        let nullable = schema.get("nullable") == Some(&ANY) || types.iter().any(|kind| kind == "null");
        if nullable && matches!(node, Node::Null | Node::Raw("null" | "None")) {
            return Ok(Value::Null);
        }
        let allows = |kind: &str| types.is_empty() || types.iter().any(|allowed| allowed == kind);
        let mut value = match node {
            Node::Map(fields) if allows("object") => self.object(fields, schema)?,
            Node::List(items) if allows("array") => self.array(items, Some(schema))?,
            Node::Raw(_) if types.is_empty() => self.any(node)?,
            _ => match scalar::exact(node, allows) {
                Some(value) => value,
                None if self.strict => return Err(String::new()),
                None => self.convert(node, schema, types)?,
            },
        };
        if scalar::choose(&mut value, schema).map_err(|what| self.misfit(what))? {
            self.note(Repair::Type(self.here()))?;
        }
        scalar::bounds(&value, schema).map_err(|what| self.misfit(what))?;
        Ok(value)
    }

    fn convert(&mut self, node: &Node<'_>, schema: &'s Schema, types: &[Value]) -> Fitted {
        let allows = |kind: &str| types.iter().any(|allowed| allowed == kind);
        let text = node.text().map(str::trim);
        let inner = text.and_then(|text| syntax::whole(text).ok());
        let value = match (node, &inner) {
            (_, Some(Node::Map(fields))) if allows("object") => Some(self.object(fields, schema)?),
            (_, Some(Node::List(items))) if allows("array") => Some(self.array(items, Some(schema))?),
            (_, Some(inner @ (Node::Bool(_) | Node::Number(_)))) => scalar::exact(inner, allows),
            (Node::Number(digits), _) if allows("string") => Some(digits.as_ref().into()),
            (Node::Bool(truth), _) if allows("string") => Some(truth.to_string().into()),
            (Node::List(items), _) if items.len() == 1 => {
                scalar::exact(&items[0], allows).filter(|v| !v.is_null())
            }
            (Node::Map(fields), _) => {
                scalar::described(fields).and_then(|inner| scalar::exact(inner, allows))
            }
            _ => None,
        };
        // Text with separators could be one item or several, and empty text one or none.
        let single = text.is_none_or(|text| {
            !["", "null", "None"].contains(&text) && !text.contains([',', ';', '\n', '[', '<'])
        });
        let value = match value {
            Some(value) => value,
            None if allows("array") && single && *node != Node::Null => {
                self.array(std::slice::from_ref(node), Some(schema))?
            }
            None if types.is_empty() => return Err(self.misfit("is too large a number")),
            None => return Err(self.misfit(format_args!("must be of type {}", scalar::list(types)))),
        };
        self.note(Repair::Type(self.here()))?;
        Ok(value)
    }

    fn any(&mut self, node: &Node<'_>) -> Fitted {
        match node {
            Node::Map(fields) => self.free_object(fields),
            Node::List(items) => self.array(items, None),
            Node::Raw(text) => match syntax::whole(text) {
                Ok(inner) => self.value(&inner, &ANY),
                Err(_) => Ok((*text).into()),
            },
            _ => scalar::exact(node, |_| true).ok_or_else(|| self.misfit("is too large a number")),
        }
    }

    fn array(&mut self, items: &[Node<'_>], schema: Option<&'s Schema>) -> Fitted {
        let keyword = |key| schema.and_then(|schema| schema.get(key));
        let leading = keyword("prefixItems").or(keyword("items")).and_then(Value::as_array);
        let others = keyword("items").filter(|items| !items.is_array()).unwrap_or(&ANY);
        let length = self.path.len();
        let fit = |(index, item)| {
            _ = write!(self.path, "[{index}]");
            let fitted = self.value(item, leading.and_then(|leading| leading.get(index)).unwrap_or(others));
            self.path.truncate(length);
            fitted
        };
        items.iter().enumerate().map(fit).collect()
    }
}
