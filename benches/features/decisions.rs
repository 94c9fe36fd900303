//! What waits for a person.

use futures_util::future::try_join_all;
use wakeloop::notice::Notice;
use wakeloop::{Action, BoxError, Builder, Handle, Transcript, Wake};

use crate::inputs::{fresh, many, prose};
use crate::loops::{ENTITY, after, builder, wake};
use crate::stand_ins::ANSWER;
use crate::table::{Result, Table, Timer};

/// Each wake of its agent asks for ten approvals.
async fn asking(timer: &Timer) -> Result<Builder> {
    let agent = async |wake: Wake| {
        for _ in 0..10 {
            _ = wake.perform(Action::new("refund", fresh()).needs_approval(), async |_| Ok("done")).await;
        }
        Ok(Transcript::new(ANSWER))
    };
    builder(timer, agent).await
}

async fn with_approvals(handle: Handle, approvals: usize) -> Result<Handle> {
    for entity in many(approvals / 10, |_| fresh()) {
        handle.start(entity.as_str()).await?;
        wake(&handle, &entity).await?;
        handle.pause(&entity).await?;
    }
    Ok(handle)
}

pub(crate) fn rows(table: &Table) {
    table.row("List all approvals", 20, "approvals", async |n, timer| {
        let handle = with_approvals(asking(timer).await?.build().await?, n).await?;
        timer.repeat(async || Ok(handle.approvals(None, 1_000).await?.len() == n)).await
    });
    table.row("Approve", 110, "approvals", async |n, timer| {
        let handle = with_approvals(asking(timer).await?.build().await?, n).await?;
        let first = async || Ok(handle.approvals(None, 1).await?.remove(0).id());
        timer.each(first, async |id| Ok(handle.approve(&id, "bench").await.is_ok())).await
    });
    table.row("Approve, and wait for the action", 20, "approvals", async |n, timer| {
        let agent = async |wake: Wake| {
            _ = wake.perform(Action::new("refund", 7).needs_approval(), async |_| Ok("done")).await;
            Ok(Transcript::new(ANSWER))
        };
        let handle = builder(timer, agent).await?.build().await?;
        let request = async || -> Result<_> {
            let entity = fresh();
            handle.start(entity.as_str()).await?;
            wake(&handle, &entity).await?;
            Ok((handle.actions(&entity, 1).await?.remove(0).id(), entity))
        };
        try_join_all(many(n, |_| request())).await?;
        let approve = async |(action, entity): (_, String)| {
            handle.approve(&action, "bench").await?;
            handle.finished(&entity, 2).await?;
            Ok(handle.wake_record(&entity, 2).await?.is_some_and(|record| record.acted))
        };
        timer.each(request, approve).await
    });
    table.row("Deny", 110, "approvals", async |n, timer| {
        let handle = with_approvals(asking(timer).await?.build().await?, n).await?;
        let first = async || Ok(handle.approvals(None, 1).await?.remove(0).id());
        timer.each(first, async |id| Ok(handle.deny(&id, "bench", "no").await.is_ok())).await
    });
    table.row("Answer a question, and resolve an action", 5, "wakes", async |n, timer| {
        let agent = async |wake: Wake| {
            _ = wake.ask(&prose(12)).await;
            let lost = async |_| Err::<(), BoxError>("the line went dead".into());
            _ = wake.perform(Action::new("post", fresh()).subject(fresh()), lost).await;
            Ok(Transcript::new(ANSWER))
        };
        let handle = after(n, builder(timer, agent).await?).await?;
        let requests = async || {
            wake(&handle, ENTITY).await?;
            let question = handle.questions(None, 1).await?.remove(0);
            Ok((question.id(), handle.unknown_actions(None, 1).await?.remove(0).id()))
        };
        let settle = async |(question, action)| {
            handle.answer(&question, "bench", "Yes").await?;
            Ok(handle.resolve_done(&action, "bench", "sent".into()).await.is_ok())
        };
        timer.each(requests, settle).await
    });
    table.row("Ask for approvals, and deliver their notices", 10, "approvals", async |n, timer| {
        let (sender, mut delivered) = tokio::sync::mpsc::unbounded_channel();
        let person = move |_: Notice| std::future::ready(sender.send(()).map_err(BoxError::from));
        let handle = asking(timer).await?.notify(person).build().await?;
        let ask = async || {
            with_approvals(handle.clone(), n).await?;
            for _ in 0..n {
                delivered.recv().await.ok_or("no notice")?;
            }
            Ok(true)
        };
        timer.repeat(ask).await
    });
}
