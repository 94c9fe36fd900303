//! Agents that are made of others, and the identities that they work under.

use std::time::Duration;

use wakeloop::agent::run_once;
use wakeloop::compose::{SubAgent, parallel, pipe, race};
use wakeloop::identity::{Identity, Mandate, Rights, Role, authenticate};
use wakeloop::store::Scope;
use wakeloop::team::{Team, Thinker};
use wakeloop::{Agent, Policy, Transcript, Wake};

use crate::inputs::{fresh, many, prose};
use crate::loops::{ENTITY, builder, time_wakes};
use crate::stand_ins::{ANSWER, Script, book};
use crate::table::{Result, Table, Timer};

async fn part(_: Wake) -> Result<Transcript> {
    Ok(Transcript::new(ANSWER))
}

async fn time_agent(timer: &Timer, agent: impl Agent) -> Result<Duration> {
    time_wakes(timer, 0, builder(timer, agent).await?).await
}

pub(crate) fn rows(table: &Table) {
    table.row("Run an agent once", 500, "words", async |n, timer| {
        let (scope, input) = (Scope::new("bench", timer.store().await?, Policy::default())?, prose(n));
        timer.repeat(async || Ok(run_once(part, &scope, ENTITY, &input).await?.output == ANSWER)).await
    });
    table.row("Composition: a pipe", 3, "parts", async |n, timer| {
        time_agent(timer, (0..n).fold(pipe(), |all, _| all.with(fresh(), part))).await
    });
    table.row("Composition: in parallel", 3, "parts", async |n, timer| {
        time_agent(timer, (0..n).fold(parallel(), |all, _| all.with(fresh(), part))).await
    });
    table.row("Composition: a race", 3, "parts", async |n, timer| {
        time_agent(timer, (0..n).fold(race(), |all, _| all.with(fresh(), part))).await
    });
    table.row("Composition: sub-agents", 3, "spawns", async |n, timer| {
        let lead = move |wake: Wake| async move {
            let helper = SubAgent::new("helper", "Looks into one question.", part).max_spawns(1_000);
            for _ in 0..n {
                helper.spawn(&wake, &prose(12)).await?;
            }
            Ok(Transcript::new(ANSWER))
        };
        time_agent(timer, lead).await
    });
    table.row("Team: many participants", 3, "thinkers", async |n, timer| {
        let join = |team: Team, _| team.join(fresh(), Thinker::new(Script::reading(0)).hears(["user"]));
        time_agent(timer, (0..n).fold(Team::new().max_model_calls(1_000), join)).await
    });
    table.row("Team: a long run", 10, "steps", async |n, timer| {
        let reader = Thinker::new(Script::reading(n)).tool(book(n, 10));
        time_agent(timer, Team::new().max_model_calls(1_000).join("reader", reader)).await
    });
    table.row("Identity: delegate, and authenticate", 10, "entities", async |n, timer| {
        let (ops, bot, operator) =
            (Identity::generate()?, Identity::generate()?, Rights::default().role(Role::Operator));
        let trusted = Mandate::trusting("ops", ops.public_key(), operator.clone());
        let rights = operator.entities(many(n, |_| fresh()));
        let authenticated = async || {
            let token =
                bot.holding(ops.delegate("bot", bot.public_key(), rights.clone(), "8h")?)?.token("bench")?;
            #[allow(clippy::disallowed_methods, reason = "tokens are made by the system's clock")]
            let now = jiff::Timestamp::now();
            Ok(authenticate(&token, "bench", now, |_| Some(trusted.clone()))?.to_string() == "bot for ops")
        };
        timer.repeat(authenticated).await
    });
    table.row("Identity: revoke", 100, "revocations", async |n, timer| {
        let (ops, scope) =
            (Identity::generate()?, Scope::new("bench", timer.store().await?, Policy::default())?);
        let link = async || {
            Ok(ops.delegate(&fresh(), ops.public_key(), Rights::default(), "8h")?.id().ok_or("no link")?)
        };
        for _ in 0..n {
            scope.revoke(link().await?).await?;
        }
        timer.each(link, async |link| Ok(scope.revoke(link).await.is_ok())).await
    });
}
