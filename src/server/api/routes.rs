//! Adding a route, so that what the document says of it is also what is enforced.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequest as _, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use serde::Deserialize;
use utoipa::openapi::RefOr;
use utoipa::openapi::path::ParameterIn;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use super::extract::{Json, Query};
use super::openapi;
use crate::domain::text::quote;
use crate::server::Role;
use crate::server::access::Caller;
use crate::server::app::App;
use crate::server::problem::Problem;

/// The routes of one resource. Each method takes one handler, and says who may call it.
pub(super) struct Routes {
    tag: &'static str,
    router: OpenApiRouter<App>,
}

/// What is checked before a handler is called.
#[derive(Default)]
struct Terms {
    role: Option<Role>,
    is_a_run: bool,
    query: Vec<String>,
    takes_a_body: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Nothing {}

impl Routes {
    pub(super) fn of(tag: &'static str) -> Self {
        Self { tag, router: OpenApiRouter::default() }
    }

    pub(super) fn reader(self, route: UtoipaMethodRouter<App>) -> Self {
        self.add(Terms::default(), route)
    }

    pub(super) fn operator(self, route: UtoipaMethodRouter<App>) -> Self {
        self.add(Terms { role: Some(Role::Operator), ..Terms::default() }, route)
    }

    /// For an operator's route whose work is made under the caller's [mandate](Caller::runs).
    pub(super) fn runner(self, route: UtoipaMethodRouter<App>) -> Self {
        self.add(Terms { role: Some(Role::Operator), is_a_run: true, ..Terms::default() }, route)
    }

    pub(super) fn approver(self, route: UtoipaMethodRouter<App>) -> Self {
        self.add(Terms { role: Some(Role::Approver), ..Terms::default() }, route)
    }

    pub(super) fn finish(self) -> OpenApiRouter<App> {
        self.router
    }

    fn add(self, mut terms: Terms, (schemas, mut paths, handler): UtoipaMethodRouter<App>) -> Self {
        for (path, operation) in openapi::operations(&mut paths) {
            terms.query.extend(operation.parameters.iter().flatten().filter_map(
                |parameter| match parameter {
                    RefOr::T(it) if it.parameter_in == ParameterIn::Query => Some(it.name.clone()),
                    _ => None,
                },
            ));
            terms.takes_a_body = operation.request_body.is_some();
            openapi::complete(operation, path, self.tag, terms.role);
        }
        let handler = handler.route_layer(from_fn_with_state(Arc::new(terms), check));
        Self { router: self.router.routes((schemas, paths, handler)), ..self }
    }
}

async fn check(
    State(terms): State<Arc<Terms>>,
    caller: Caller,
    Query(query): Query<Vec<(String, String)>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    match terms.role {
        _ if terms.is_a_run => _ = caller.runs()?,
        Some(role) => _ = caller.require(role)?,
        None => {}
    }
    if let Some((name, _)) = query.iter().find(|(name, _)| !terms.query.contains(name)) {
        let known = if terms.query.is_empty() { "none".into() } else { terms.query.join(", ") };
        return Err(Problem::invalid(format!(
            "unknown parameter {}: this route takes {known}",
            quote(name, 100)
        )));
    }
    // Whoever sends `approve` other arguments must not think that those were approved.
    if !terms.takes_a_body {
        let (parts, body) = request.into_parts();
        Json::<Nothing>::from_request(Request::from_parts(parts.clone(), body), &()).await?;
        request = Request::from_parts(parts, Body::empty());
    }
    Ok(next.run(request).await)
}
