//! Listings, a page at a time.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Reply;
use super::extract::{Between, Json};
use crate::domain::Record;
use crate::server::problem::Problem;
use crate::store::Latest;

const DEFAULT_LIMIT: u32 = 50;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// The most items to give.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000, default = 50)]
    limit: Option<Between<1, 1_000>>,
    /// The `next` of the page before.
    after: Option<String>,
}

/// One page of a listing.
#[derive(Serialize, ToSchema)]
pub(super) struct Page<T> {
    pub(super) items: Vec<T>,
    /// What to pass as `after` for the next page. `null` on the last.
    pub(super) next: Option<String>,
}

impl Paging {
    /// How many to fetch: one more than is given, to know whether there is a next page.
    pub(super) fn wanted(&self) -> u32 {
        self.limit.map_or(DEFAULT_LIMIT, |limit| limit.0) + 1
    }

    pub(super) fn after<C: FromStr>(&self) -> Result<Option<C>, Problem> {
        let read = |text: &str| text.parse().ok().filter(|_| !text.contains('\0'));
        let refusal =
            || Problem::invalid("in the query: after: it is not the `next` of a page of this listing");
        self.after
            .as_deref()
            .filter(|text| !text.is_empty())
            .map(|text| read(text).ok_or_else(refusal))
            .transpose()
    }

    /// The numbered records to fetch, newest first.
    pub(super) fn latest(&self) -> Result<Latest, Problem> {
        Ok(Latest::from(self.wanted()).before(self.after()?.unwrap_or(u64::MAX)))
    }

    /// The page of what was fetched.
    pub(super) fn of<R, T>(
        &self,
        mut fetched: Vec<R>,
        cursor: impl Fn(&R) -> String,
        view: impl FnMut(R) -> T,
    ) -> Reply<Page<T>> {
        let limit = self.wanted() as usize - 1;
        let next = (fetched.len() > limit).then(|| cursor(&fetched[limit - 1]));
        fetched.truncate(limit);
        Ok(Json(Page { items: fetched.into_iter().map(view).collect(), next }))
    }

    /// The page of the [`latest`](Paging::latest) records.
    pub(super) fn of_numbered<R: Record<Key = u64>, T>(
        &self,
        fetched: Vec<R>,
        view: impl FnMut(R) -> T,
    ) -> Reply<Page<T>> {
        self.of(fetched, |record| record.key().to_string(), view)
    }

    /// The page of a listing that is read whole. It is in the order of its cursors, so a page does not shift when
    /// an item before it goes away.
    pub(super) fn among<R, T>(
        &self,
        mut all: Vec<R>,
        cursor: impl Fn(&R) -> String,
        view: impl FnMut(R) -> T,
    ) -> Reply<Page<T>> {
        let after = self.after::<String>()?.unwrap_or_default();
        all.retain(|item| cursor(item) > after);
        all.sort_by_cached_key(&cursor);
        self.of(all, cursor, view)
    }
}
