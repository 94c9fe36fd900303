//! An agent's skills, and their versions.

use std::sync::Arc;

use axum::Extension;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::asked::Asked;
use super::extract::{Json, Query};
use super::page::{Page, Paging};
use super::{AGENT, Reply, Routes};
use crate::kernel::skill::{History, Library};
use crate::server::problem::Problem;
use crate::server::view::{Skill, SkillDiff, SkillVersion};

type Served = Extension<Arc<[Library]>>;

pub(super) fn routes() -> Routes {
    Routes::of("skills")
        .reader(routes!(list_skills))
        .reader(routes!(list_skill_versions))
        .reader(routes!(compare_skill_versions))
        .operator(routes!(roll_back_skill))
        .operator(routes!(forget_skill_versions))
}

fn library<'a>(asked: &Asked, served: &'a Served) -> Result<&'a Library, Problem> {
    let agent = asked.whole_agent()?.name();
    served.iter().find(|it| it.agent() == agent).ok_or_else(|| Problem::not_found("this agent has no skills"))
}

async fn history(asked: &Asked, served: &Served) -> Result<History, Problem> {
    Ok(library(asked, served)?.history(asked.segment("skill")).await?)
}

/// Lists the agent's skills, by name.
#[utoipa::path(get, context_path = AGENT, path = "/skills", params(Paging),
    responses((status = 200, body = Page<Skill>)))]
async fn list_skills(asked: Asked, served: Served, Query(paging): Query<Paging>) -> Reply<Page<Skill>> {
    let all = library(&asked, &served)?.all().await?;
    paging.among(all, |it| it.skill().name.clone(), |it| Skill::from(&it))
}

/// Lists the versions that are kept of a skill, oldest first.
#[utoipa::path(get, context_path = AGENT, path = "/skills/{skill}/versions", params(Paging),
    responses((status = 200, body = Page<SkillVersion>)))]
async fn list_skill_versions(
    asked: Asked,
    served: Served,
    Query(paging): Query<Paging>,
) -> Reply<Page<SkillVersion>> {
    let history = history(&asked, &served).await?;
    let versions = Vec::from_iter(history.versions());
    paging.among(versions, |it| format!("{:016x}", it.number), |it| SkillVersion::of(&history, it))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Ends {
    /// A version. The default is the file's.
    from: Option<u64>,
    /// Another. The default is the one in effect.
    to: Option<u64>,
}

/// Shows how two versions of a skill differ.
#[utoipa::path(get, context_path = AGENT, path = "/skills/{skill}/diff", params(Ends),
    responses((status = 200, body = SkillDiff)))]
async fn compare_skill_versions(asked: Asked, served: Served, Query(ends): Query<Ends>) -> Reply<SkillDiff> {
    Ok(Json(SkillDiff::of(&history(&asked, &served).await?, ends.from, ends.to)?))
}

/// Puts a version of a skill into effect.
#[utoipa::path(post, context_path = AGENT, path = "/skills/{skill}/versions/{version}/roll-back",
    responses((status = 200, body = Skill)))]
async fn roll_back_skill(asked: Asked, served: Served) -> Reply<Skill> {
    let library = library(&asked, &served)?;
    Ok(Json(Skill::from(&library.roll_back(asked.segment("skill"), asked.number("version")?).await?)))
}

/// Deletes a skill's stored versions, which leaves its file's.
#[utoipa::path(delete, context_path = AGENT, path = "/skills/{skill}/versions",
    responses((status = 204, description = "They are gone.")))]
async fn forget_skill_versions(asked: Asked, served: Served) -> Result<StatusCode, Problem> {
    library(&asked, &served)?.forget(asked.segment("skill")).await?;
    Ok(StatusCode::NO_CONTENT)
}
