//! Reads JSON and its dialects. Unlike a general repairer it closes nothing and fills in nothing, and it
//! keeps numbers as written and repeated keys apart, so that the schema can judge them.

use std::borrow::Cow;

use serde_json::Value;

use super::{MAX_DEPTH, literal};

/// The key of an argument that was given without a name.
pub(super) const UNNAMED: &str = "\0";

pub(super) type Fields<'a> = Vec<(Cow<'a, str>, Node<'a>)>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Node<'a> {
    Null,
    Bool(bool),
    Number(Cow<'a, str>),
    Text(Cow<'a, str>),
    /// Unquoted text, as between tags, whose type only the schema can tell.
    Raw(&'a str),
    List(Vec<Node<'a>>),
    Map(Fields<'a>),
}

impl Node<'_> {
    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Raw(text) => Some(text),
            _ => None,
        }
    }
}

impl<'a> From<&'a Value> for Node<'a> {
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(truth) => Self::Bool(*truth),
            Value::Number(number) => Self::Number(number.to_string().into()),
            Value::String(text) => Self::Text(text.into()),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(map) => {
                Self::Map(map.iter().map(|(key, item)| (key.into(), item.into())).collect())
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Broken {
    Cut,
    Malformed,
    TooDeep,
}

/// A place in a text. After an error it stands where reading failed.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub(super) rest: &'a str,
    /// Whether anything read so far was not strict JSON.
    pub(super) repaired: bool,
    /// Whether strings may lack quotes, as in Gemma's calls once a server strips its quote tokens.
    pub(super) unquoted: bool,
}

impl<'a> Reader<'a> {
    pub(super) fn new(rest: &'a str) -> Self {
        Self { rest, repaired: false, unquoted: false }
    }

    pub(super) fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn eat_any_case(&mut self, prefix: &str) -> bool {
        let found = self.rest.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
        found && !self.advance(prefix.len()).is_empty()
    }

    pub(super) fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    pub(super) fn take(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()))
    }

    pub(super) fn space(&mut self) -> &'a str {
        self.take(char::is_whitespace)
    }

    /// The text up to `end`, which is passed over.
    pub(super) fn until(&mut self, end: &str) -> Result<&'a str, Broken> {
        let taken = self.advance(self.rest.find(end).unwrap_or(self.rest.len()));
        if self.eat(end) { Ok(taken) } else { Err(Broken::Cut) }
    }

    /// Why reading can't go on from here.
    pub(super) fn stuck(&self) -> Broken {
        let mut ahead = *self;
        ahead.take(|c| c.is_alphanumeric() || "_-+.<|/".contains(c));
        let closed_early = self.rest.starts_with("</") || self.rest.starts_with("```");
        if closed_early || ahead.rest.trim_start().is_empty() { Broken::Cut } else { Broken::Malformed }
    }

    pub(super) fn value(&mut self) -> Result<Node<'a>, Broken> {
        // Templates that were escaped for formatting teach models to double the outer braces.
        if !self.rest.starts_with("{{\"") {
            return self.nested(0);
        }
        self.advance(1);
        self.repaired = true;
        let node = self.nested(0)?;
        self.space();
        if self.eat("}") { Ok(node) } else { Err(self.stuck()) }
    }

    fn gap(&mut self) -> Result<(), Broken> {
        loop {
            self.space();
            if self.eat("/*") {
                self.until("*/")?;
            } else if self.eat("//") || self.eat("# ") {
                self.until("\n")?;
            } else {
                return Ok(());
            }
            self.repaired = true;
        }
    }

    fn nested(&mut self, depth: usize) -> Result<Node<'a>, Broken> {
        if depth > MAX_DEPTH {
            return Err(Broken::TooDeep);
        }
        if self.unquoted {
            self.space();
        } else {
            self.gap()?;
        }
        if self.eat("{") {
            self.fields("}", depth).map(Node::Map)
        } else if self.eat("[") {
            self.items("]", depth)
        } else if let Some(text) = literal::string(self, true) {
            text.map(Node::Text)
        } else if self.unquoted {
            let text = self.take(|c| !",{}[]<\"".contains(c)).trim_end();
            if text.is_empty() { Err(self.stuck()) } else { Ok(Node::Raw(text)) }
        } else if self.eat("(") {
            self.repaired = true;
            self.items(")", depth)
        } else {
            self.word()
        }
    }

    fn word(&mut self) -> Result<Node<'a>, Broken> {
        let word = self.take(|c| c.is_alphanumeric() || "_-+.".contains(c));
        self.repaired |= word.starts_with(char::is_uppercase);
        match word {
            "null" | "None" | "NULL" => Ok(Node::Null),
            "true" | "True" | "TRUE" => Ok(Node::Bool(true)),
            "false" | "False" | "FALSE" => Ok(Node::Bool(false)),
            _ if word.parse::<serde_json::Number>().is_ok() => Ok(Node::Number(word.into())),
            _ => Err(self.stuck()),
        }
    }

    /// Passes the comma before an element. False at the end of the sequence.
    fn more(&mut self, close: &str, first: bool) -> Result<bool, Broken> {
        self.gap()?;
        let comma = !first && self.eat(",");
        self.gap()?;
        if self.eat(close) {
            self.repaired |= comma;
            return Ok(false);
        }
        if !first && !comma {
            // Only a key shows that a comma was forgotten: `"a" "b"` in a list could be one string.
            if close != "}" || !literal::starts_key(self.rest) {
                return Err(self.stuck());
            }
            self.repaired = true;
        }
        Ok(true)
    }

    fn items(&mut self, close: &str, depth: usize) -> Result<Node<'a>, Broken> {
        let mut items = Vec::new();
        while self.more(close, items.is_empty())? {
            items.push(self.nested(depth + 1)?);
        }
        Ok(Node::List(items))
    }

    /// The fields of an object or, if `close` is a parenthesis, the arguments of a Python call.
    pub(super) fn fields(&mut self, close: &str, depth: usize) -> Result<Fields<'a>, Broken> {
        let mut fields = Fields::new();
        while self.more(close, fields.is_empty())? {
            let start = *self;
            let key = literal::string(self, false).unwrap_or_else(|| {
                self.repaired = true;
                let word = self.take(|c| c.is_alphanumeric() || "_-.$".contains(c));
                let named = word.starts_with(|c: char| c.is_alphabetic() || "_$".contains(c));
                if named { Ok(word.into()) } else { Err(self.stuck()) }
            });
            self.space();
            let strict = self.rest.starts_with(':');
            let key = match key {
                Ok(key) if self.eat(":") || self.eat("=>") || self.eat("=") => key,
                _ if close == ")" => {
                    *self = start;
                    UNNAMED.into()
                }
                Ok(_) => return Err(self.stuck()),
                Err(broken) => return Err(broken),
            };
            self.repaired |= !strict;
            fields.push((key, self.nested(depth + 1)?));
        }
        Ok(fields)
    }
}

/// Reads a text that must be one value and nothing else.
pub(super) fn whole(text: &str) -> Result<Node<'_>, Broken> {
    let mut reader = Reader::new(text);
    let node = reader.value()?;
    if reader.rest.trim_start().is_empty() { Ok(node) } else { Err(Broken::Malformed) }
}
