//! `[[tools]]`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use toml::Spanned;
use wakeloop::tool::{self, ToolSpec};
use wakeloop::{Invalid, governed};

use super::mistake::{At as _, Mistake, refuse, span};
use super::place::Place;
use super::reach::{Header, Target, section_with_reach};
use super::rules::Rules;
use super::settings::Settings as _;
use super::value::{Interval, Json, Key, Matches, Named, Pointer, Wait, Word, value};

section_with_reach! {
    Tool {
        pub(super) name: Spanned<String>,
        description: String,
        parameters: Key<Json>,
        #[serde(default)]
        read_only: bool,
        timeout: Key<Interval>,

        method: Key<Word<Method>>,
        #[serde(default)]
        fixed: Named<Json>,
        escape: Key<Vec<String>>,
        succeeds_if: Key<BTreeMap<Pointer, Json>>,
        unknown_if: Key<Matches>,
        error_at: Key<Pointer>,

        approval: Key<bool>,
        approval_lasts: Key<Interval>,
        subject: Key<Vec<String>>,
        bind: Key<BTreeMap<String, Pointer>>,
        caps: Key<Vec<wakeloop::action::WrittenCap>>,
        once: Key<bool>,
        once_per: Key<Interval>,
        hold_repeats_for: Key<Wait>,
        idempotent: Key<bool>,
    }
}

#[derive(Clone, Copy, Debug, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Method {
    Get,
    Post,
    Put,
    Patch,
    Delete,
}

impl Tool {
    pub(super) fn build(&self, place: &Place) -> Result<Arc<dyn tool::Tool>, Mistake> {
        let (tool, rules) = (self.ungoverned(place)?, self.rules());
        if self.read_only {
            let keys = rules.adjustments()?.into_iter().map(|it| Some(it.span()));
            return refuse(keys, "a read-only tool is not governed, so this would not hold").map(|()| tool);
        }
        Ok(Arc::new(rules.govern(governed(tool))?))
    }

    fn ungoverned(&self, place: &Place) -> Result<Arc<dyn tool::Tool>, Mistake> {
        let spec = self.spec()?;
        match self.reach().target(place)?.ok_or("a tool needs a `command` or a `url`").at(&self.name)? {
            Target::Program(program) => {
                let fixed = self.fixed.values().next().map(Spanned::span);
                let of_a_reply = [span(&self.succeeds_if), span(&self.unknown_if), span(&self.error_at)];
                let of_a_request = [span(&self.method), fixed, span(&self.escape)];
                refuse(of_a_request.into_iter().chain(of_a_reply), "this goes with `url`")?;
                let command = tool::Command::new(spec, program);
                Ok(Arc::new(command.given(&self.timeout, |command, timeout| command.timeout(timeout.0))?))
            }
            Target::Endpoint { url, headers } => Ok(Arc::new(self.http(spec, &url, &headers)?)),
        }
    }

    fn http(
        &self,
        spec: ToolSpec,
        url: &Spanned<String>,
        headers: &[Spanned<Header>],
    ) -> Result<tool::Http, Mistake> {
        let usual = if self.read_only { Method::Get } else { Method::Post };
        let method = format!("{:?}", value(&self.method).map_or(usual, |method| method.0));
        let mut http = tool::Http::new(spec, &method, url.get_ref()).at(url)?;
        for (name, fixed) in &self.fixed {
            http = http.fixed(name, fixed.get_ref().0.clone());
        }
        http.check().at(url)?;
        http.try_given(headers, |http, Header { name, value, is_secret }| match is_secret {
            true => http.secret_header(name, value),
            false => http.header(name, value),
        })?
        .try_given(&self.escape, |http, names| names.iter().try_fold(http, |http, name| http.escape(name)))?
        .try_given(&self.succeeds_if, |http, sign| match Vec::from_iter(sign)[..] {
            [(at, value)] => http.succeeds_if(&at.0, value.0.clone()),
            _ => Err(Invalid::OutOfRange { what: "this", allowed: "one JSON pointer with its value" }),
        })?
        .try_given(&self.unknown_if, |http, all| {
            all.iter().try_fold(http, |http, (at, values)| http.unknown_if(&at.0, values.clone()))
        })?
        .try_given(&self.error_at, |http, at| http.error_at(&at.0))?
        .given(&self.timeout, |http, timeout| http.timeout(timeout.0))?
        .given(&self.max_bytes, |http, bytes| http.max_bytes(bytes.get()))
    }

    fn spec(&self) -> Result<ToolSpec, Mistake> {
        let schema =
            value(&self.parameters).map_or(json!({"type": "object", "properties": {}}), |it| it.0.clone());
        if !schema.is_object() || schema.get("type").is_some_and(|kind| kind != "object") {
            refuse([span(&self.parameters)], "the parameters are a JSON Schema with `type = \"object\"`")?;
        }
        let spec = ToolSpec::new(self.name.get_ref(), &self.description, schema);
        spec.check().at(&self.name).map(|()| spec)
    }

    fn rules(&self) -> Rules {
        Rules {
            approval: self.approval.clone(),
            approval_lasts: self.approval_lasts.clone(),
            subject: self.subject.clone(),
            bind: self.bind.clone(),
            caps: self.caps.clone(),
            once: self.once.clone(),
            once_per: self.once_per.clone(),
            hold_repeats_for: self.hold_repeats_for.clone(),
            idempotent: self.idempotent.clone(),
        }
    }
}
