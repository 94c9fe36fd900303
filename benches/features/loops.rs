//! The loop.

use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::json;
use wakeloop::action::Cap;
use wakeloop::backtest::{Backtest, Waking};
use wakeloop::model::Request;
use wakeloop::receipt::{SigningKey, Trust};
use wakeloop::source::{Look, Seen};
use wakeloop::{
    Action, Agent, BoxError, Budget, Builder, Calendar, Export, FollowUp, Goal, Handle, Limits, Model,
};
use wakeloop::{Outcome, Profile, Signal, Transcript, Wake, proactive};

use crate::inputs::{fresh, many, prose, records};
use crate::stand_ins::{ANSWER, Script};
use crate::table::{Result, Table, Timer};

pub(crate) const ENTITY: &str = "acme/api";

pub(crate) async fn builder(timer: &Timer, agent: impl Agent) -> Result<Builder> {
    let limits = Limits::default().actions_per_wake(10_000).signal_burst(100_000);
    Ok(proactive("bench", agent).cadence("12h", "24h").limits(limits).store(timer.store().await?).quiet())
}

/// Builds it, starts `ENTITY`, and has that wake so many times.
pub(crate) async fn after(wakes: usize, builder: Builder) -> Result<Handle> {
    let handle = builder.build().await?;
    handle.start(ENTITY).await?;
    for _ in 0..wakes {
        assert!(wake(&handle, ENTITY).await?);
    }
    Ok(handle)
}

/// Sends a signal, waits for its wake, and says whether all went well.
pub(crate) async fn wake(handle: &Handle, entity: &str) -> Result<bool> {
    let record = handle.outcome(&handle.wake_with(entity, Signal::new("push", prose(40))).await?).await?;
    match record.outcome == Outcome::Succeeded && record.warnings.is_empty() {
        true => Ok(true),
        false => Err(format!("{:?}, {:?}", record.outcome, record.warnings).into()),
    }
}

/// An agent that takes that many new actions in each wake, under these rules.
fn acting(actions: usize, rules: fn(Action) -> Action) -> impl Agent {
    move |wake: Wake| async move {
        for _ in 0..actions {
            wake.perform(rules(Action::new("post", [fresh(), prose(12)])), async |_| Ok("done")).await?;
        }
        Ok(Transcript::new(ANSWER))
    }
}

async fn posting(timer: &Timer) -> Result<Builder> {
    Ok(builder(timer, acting(1, |action| action)).await?.sign_with(key()?))
}

fn key() -> Result<SigningKey> {
    Ok("07".repeat(32).parse()?)
}

async fn crowd(timer: &Timer, entities: usize) -> Result<Handle> {
    let handle = after(0, posting(timer).await?).await?;
    handle.start_many(many(entities, |_| fresh())).await?;
    Ok(handle)
}

fn with_goals(builder: Builder, goals: usize) -> Builder {
    (0..goals).fold(builder, |builder, number| builder.goal(Goal::new(format!("Goal {number}"), prose(40))))
}

pub(crate) async fn time_wakes(timer: &Timer, earlier: usize, builder: Builder) -> Result<Duration> {
    let handle = after(earlier, builder).await?;
    timer.repeat(async || wake(&handle, ENTITY).await).await
}

pub(crate) fn rows(table: &Table) {
    entities(table);
    wakes(table);
    actions(table);
    ledger(table);
}

fn entities(table: &Table) {
    table.row("Open a store, and resume", 500, "entities", async |n, timer| {
        crowd(timer, n).await?.shutdown().await;
        let open = async || {
            let handle = posting(timer).await?.build().await?;
            handle.resume().await?;
            handle.shutdown().await;
            Ok(true)
        };
        timer.repeat(open).await
    });
    table.row("Start an entity", 500, "entities", async |n, timer| {
        let handle = crowd(timer, n).await?;
        timer.repeat(async || Ok(handle.start(fresh()).await.is_ok())).await
    });
    table.row("Start many", 100, "at once", async |n, timer| {
        let handle = crowd(timer, 0).await?;
        timer.repeat(async || Ok(handle.start_many(many(n, |_| fresh())).await.is_ok())).await
    });
    table.row("Pause all, and unpause", 1_000, "entities", async |n, timer| {
        let handle = crowd(timer, n).await?;
        timer
            .repeat(async || {
                handle.pause_all().await?;
                handle.unpause_all().await?;
                Ok(!handle.is_paused().await?)
            })
            .await
    });
    table.row("Status of one", 500, "entities", async |n, timer| {
        let handle = crowd(timer, n).await?;
        timer.repeat(async || Ok(handle.status(ENTITY).await?.wakes == 0)).await
    });
    table.row("Edit an entity, and read its spending", 50, "records", async |n, timer| {
        let handle = crowd(timer, 0).await?;
        let edit =
            async |profile| Ok(handle.edit(profile).await.is_ok() && handle.spending(ENTITY).await.is_ok());
        timer.each(async || Ok(Profile::new(ENTITY).data(records(n))), edit).await
    });
    table.row("Stop an entity", 500, "entities", async |n, timer| {
        let handle = crowd(timer, n).await?;
        timer
            .each(async || Ok(handle.start(ENTITY).await?), async |_| Ok(handle.stop(ENTITY).await.is_ok()))
            .await
    });
    table.row("List all entities", 500, "entities", async |n, timer| {
        let handle = crowd(timer, n).await?;
        timer.repeat(async || Ok(handle.entities(None, 10_000).await?.len() > n)).await
    });
    table.row("Add and complete a goal", 5, "goals", async |n, timer| {
        let handle = after(0, with_goals(posting(timer).await?, n)).await?;
        let change = async || {
            let goal = handle.add_goal(ENTITY, Goal::new(fresh(), prose(40))).await?;
            Ok(handle.complete_goal(ENTITY, &goal.key).await?.status != goal.status)
        };
        timer.repeat(change).await
    });
    table.row("Add and close a follow-up", 4, "follow-ups", async |n, timer| {
        let handle = crowd(timer, 0).await?;
        let add = async || {
            handle
                .add_follow_up(ENTITY, FollowUp::new(prose(12), handle.now() + Duration::from_hours(72)))
                .await
        };
        try_join_all(many(n, |_| add())).await?;
        timer.repeat(async || Ok(handle.close_follow_up(ENTITY, add().await?.number).await.is_ok())).await
    });
    table.row("Upcoming wakes, by a calendar", 5, "appointments", async |n, timer| {
        let add =
            |calendar: Calendar, at| calendar.appointment(&fresh(), &format!("{at} {} * * 1-5", at % 24));
        let calendar = (0..n).fold(Calendar::default().quiet("22:00", "07:00"), add);
        let handle = after(0, posting(timer).await?.time_zone("Europe/Berlin").calendar(calendar)).await?;
        timer.repeat(async || Ok(handle.upcoming_wakes(ENTITY, 10).await?.len() == 10)).await
    });
    table.row("Backtest", 300, "events", async |n, timer| {
        let times = many(n, |_| (1_600_000_000 + fastrand::usize(..n * 21_600)).to_string()).join("\n");
        timer
            .repeat(async || Ok(Backtest::new(times.parse()?).run()?.monthly_cost(Waking::Rhythm) > 0.0))
            .await
    });
}

fn wakes(table: &Table) {
    table.row("Send a signal", 100, "records", async |n, timer| {
        let (handle, payload) = (after(0, posting(timer).await?.control_only()).await?, records(n));
        timer
            .repeat(async || Ok(handle.wake_with(ENTITY, Signal::new("push", payload.clone())).await.is_ok()))
            .await
    });
    table.row("Retry parked signals", 3, "signals", async |n, timer| {
        let failing = async |_: Wake| Err::<Transcript, BoxError>("it always fails".into());
        let handle = builder(timer, failing).await?.cadence("1ms", "24h").build().await?;
        let park = async || {
            let entity = fresh();
            handle.start(entity.as_str()).await?;
            try_join_all(many(n, |_| handle.wake_with(&entity, Signal::new("push", prose(40))))).await?;
            while handle.parked_signals(&entity).await?.len() < n {
                handle.outcome(&handle.wake(&entity).await?).await?;
            }
            // So that the retry runs nothing, and the entity is not due every millisecond.
            handle.edit(Profile::new(&entity).cadence("12h", "24h")).await?;
            handle.pause(&entity).await?;
            Ok(entity)
        };
        timer.each(park, async |entity| Ok(handle.retry_parked(&entity).await? == n as u32)).await
    });
    table.row("Wake, and wait", 50, "earlier wakes", async |n, timer| {
        time_wakes(timer, n, posting(timer).await?).await
    });
    table.row("Wake with retention", 50, "earlier wakes", async |n, timer| {
        time_wakes(timer, n, posting(timer).await?.retain("1d")).await
    });
    table.row("Wake many at once", 50, "entities", async |n, timer| {
        let (handle, entities) = (crowd(timer, 0).await?, many(n, |_| fresh()));
        handle.start_many(entities.clone()).await?;
        timer
            .repeat(async || Ok(try_join_all(entities.iter().map(|it| wake(&handle, it))).await?.len() == n))
            .await
    });
    table.row("Send a burst of signals, and wait", 100, "signals", async |n, timer| {
        let handle = crowd(timer, 0).await?;
        let burst = async || {
            try_join_all(many(n - 1, |_| handle.wake_with(ENTITY, Signal::new("push", prose(20))))).await?;
            wake(&handle, ENTITY).await
        };
        timer.repeat(burst).await
    });
    table.row("Hear a wake's events", 3, "actions", async |n, timer| {
        let handle = after(0, builder(timer, acting(n, |action| action)).await?).await?;
        let hear = async || {
            let mut events = handle.events();
            Ok(wake(&handle, ENTITY).await? && std::iter::from_fn(|| events.try_recv().ok()).count() > n)
        };
        timer.repeat(hear).await
    });
    table.row("Get the report", 5, "goals and wakes", async |n, timer| {
        let handle = after(n, with_goals(posting(timer).await?.report_depth(n), n)).await?;
        timer.repeat(async || Ok(handle.report(ENTITY).await?.contains(ANSWER))).await
    });
    table.row("Preview a wake", 50, "earlier wakes", async |n, timer| {
        let handle = after(n, posting(timer).await?).await?;
        timer.repeat(async || Ok(handle.preview(ENTITY).await?.entry == ANSWER)).await
    });
    table.row("Wake with reflection by a model", 5, "goals", async |n, timer| {
        let goals = many(n, |number| json!({"goal": format!("Goal {number}"), "scratchpad": prose(60)}));
        let model = Script::reading(0).with(json!({
            "entry": ANSWER, "changed": true, "goals": goals, "new_goals": [], "summary": prose(100),
            "next_wake": "suggested", "next_wake_reason": "things are moving",
        }));
        time_wakes(timer, 0, with_goals(posting(timer).await?.reflect_with(model).rolling_summary(), n)).await
    });
    table.row("Wake with sources", 1, "sources", async |n, timer| {
        let source = async |_: Look| Ok::<_, BoxError>(Seen::news(records(10), fresh()));
        time_wakes(
            timer,
            0,
            (0..n).fold(posting(timer).await?, |builder, _| builder.source(&fresh(), source)),
        )
        .await
    });
    table.row("Wake under budgets", 3, "model calls", async |n, timer| {
        let agent = move |wake: Wake| async move {
            for _ in 0..n {
                wake.meter(Script::reading(0)).complete(&Request::new(wake.input())).await?;
            }
            Ok(Transcript::new(ANSWER))
        };
        let budget = || Budget::daily().tokens(1 << 40);
        time_wakes(timer, 0, builder(timer, agent).await?.budget(budget()).agent_budget(budget())).await
    });
}

fn actions(table: &Table) {
    table.row("Wake for actions", 10, "actions", async |n, timer| {
        time_wakes(timer, 0, builder(timer, acting(n, |action| action.once())).await?).await
    });
    table.row("Wake for an action under caps", 50, "earlier actions", async |n, timer| {
        let capped = |action: Action| {
            let shared = Cap::per("1d", 100_000).across_entities();
            action
                .subject(fresh())
                .cap(Cap::per("7d", 3).per_subject())
                .cap(Cap::per("1h", 100_000))
                .cap(shared)
        };
        time_wakes(timer, n, builder(timer, acting(1, capped)).await?).await
    });
}

fn ledger(table: &Table) {
    table.row("List wakes and actions", 50, "wakes", async |n, timer| {
        let handle = after(n, posting(timer).await?).await?;
        timer
            .repeat(async || {
                Ok(handle.wakes(ENTITY, 50).await?.len() == handle.actions(ENTITY, 50).await?.len())
            })
            .await
    });
    table.row("Verify a ledger", 50, "wakes", async |n, timer| {
        let (handle, trust) = (after(n, posting(timer).await?).await?, Trust::key(key()?.public_key()));
        timer.repeat(async || Ok(handle.verify(ENTITY, &trust).await?.wakes == n as u64)).await
    });
    table.row("Export", 50, "wakes", async |n, timer| {
        let handle = after(n, posting(timer).await?).await?;
        timer
            .repeat(async || Ok(serde_json::to_string(&handle.export(ENTITY).await?)?.contains(ANSWER)))
            .await
    });
    table.row("Verify an export", 50, "wakes", async |n, timer| {
        let text = serde_json::to_string(&after(n, posting(timer).await?).await?.export(ENTITY).await?)?;
        let trust = Trust::key(key()?.public_key());
        timer.repeat(async || Ok(text.parse::<Export>()?.verify(&trust)?.wakes == n as u64)).await
    });
    table.row("Forget", 5, "wakes", async |n, timer| {
        let history = async || after(n, posting(timer).await?).await;
        let forget = async |handle: Handle| {
            let forgotten = handle.forget(ENTITY).await?;
            handle.shutdown().await;
            Ok(forgotten)
        };
        timer.each(history, forget).await
    });
}
