//! Artifacts and retrieval.

use std::fs;

use serde::{Deserialize, Serialize};
use wakeloop::Handle;
use wakeloop::artifact::retrieve::{Column, Origin, Passage, Retriever, search};
use wakeloop::artifact::{Artifact, Context, Item, Key, Patch, Producer, Reaction, Reactor};
use wakeloop::tool::Files;

use crate::inputs::{fresh, lines, many, prose};
use crate::loops::{ENTITY, after, builder};
use crate::table::{Result, Table, Timer};

#[derive(Serialize, Deserialize)]
struct Order {
    cents: i64,
}

#[derive(Serialize, Deserialize)]
struct Tax(i64);

#[derive(Serialize, Deserialize)]
struct Total(i64);

impl Artifact for Order {
    const KIND: &'static str = "order";
}

impl Artifact for Tax {
    const KIND: &'static str = "tax";
}

impl Artifact for Total {
    const KIND: &'static str = "total";
}

/// A tax for each order, and their total.
pub(crate) fn reactor() -> Result<Reactor> {
    let tax = Producer::each("tax", async |order: Item<Order>, reaction: Reaction| {
        Ok(reaction.put(order.id(), &Tax(order.cents / 5)).map(drop)?)
    });
    let total = Producer::all("total", async |taxes: Vec<Item<Tax>>, reaction: Reaction| {
        Ok(reaction.put("all", &Total(taxes.iter().map(|tax| tax.0).sum())).map(drop)?)
    });
    Ok(Reactor::builder().producer(tax.produces::<Tax>()).producer(total.produces::<Total>()).build()?)
}

async fn add_orders(context: &Context, count: usize) -> Result<u64> {
    let mut patch = Patch::default();
    for _ in 0..count {
        patch.put(&fresh(), &Order { cents: fastrand::i64(5..1_000_000) })?;
    }
    Ok(context.commit(&patch, "orders").await?)
}

pub(crate) async fn settled(timer: &Timer, orders: usize) -> Result<(Handle, Context)> {
    let handle = after(0, builder(timer, reactor()?).await?).await?;
    let context = Context::open(&handle.shelf(ENTITY)?);
    add_orders(&context, orders).await?;
    reactor()?.settle(&context).await?;
    Ok((handle, context))
}

fn file(timer: &Timer, name: &str, text: &str) -> Result<Origin> {
    fs::write(timer.folder().join(name), text)?;
    Ok(Origin::path(&Files::within(timer.folder())?, name))
}

fn sheet(timer: &Timer, rows: usize) -> Result<Retriever> {
    let row = |_| {
        format!("{};{};\"{}.{:03},50 €\"\r\n", fresh(), prose(6), fastrand::u8(1..), fastrand::u16(..1_000))
    };
    let origin = file(timer, "orders.csv", &format!("Id;Note;Cents\r\n{}", many(rows, row).concat()))?;
    Ok(Retriever::csv::<Order>("orders", origin, [Column::text("id").key(), Column::money("cents")]))
}

fn manual(timer: &Timer, paragraphs: usize) -> Result<Retriever> {
    let text = many(paragraphs, |_| format!("<h2>{}</h2><p>{}</p>", prose(3), lines(3))).concat();
    Ok(Retriever::text("manual", file(timer, "manual.html", &text)?))
}

pub(crate) fn rows(table: &Table) {
    contexts(table);
    retrieval(table);
}

fn contexts(table: &Table) {
    table.row("Artifacts: put many, and settle", 30, "orders", async |n, timer| {
        let (handle, _) = settled(timer, 0).await?;
        let settle = async || {
            let context = Context::open(&handle.shelf(ENTITY)?.within(&fresh()));
            add_orders(&context, n).await?;
            Ok(reactor()?.settle(&context).await?.reactions > n)
        };
        timer.repeat(settle).await
    });
    table.row("Artifacts: put one, and settle the total", 30, "orders", async |n, timer| {
        let ((_handle, context), reactor) = (settled(timer, n).await?, reactor()?);
        let settle =
            async || Ok(add_orders(&context, 1).await? > 0 && reactor.settle(&context).await?.reactions == 2);
        timer.repeat(settle).await
    });
    table.row("Artifacts: provenance", 30, "orders", async |n, timer| {
        let ((_handle, context), total) = (settled(timer, n).await?, Key::of::<Total>("all")?);
        timer.repeat(async || Ok(context.provenance(&total).await?.nodes.len() > 2 * n)).await
    });
    table.row("Artifacts: replay", 30, "orders", async |n, timer| {
        let ((_handle, context), reactor) = (settled(timer, n).await?, reactor()?);
        timer.repeat(async || Ok(reactor.replay(&context).await?.replayed > n)).await
    });
    table.row("Artifacts: branch, put and merge", 30, "orders", async |n, timer| {
        let (_handle, context) = settled(timer, 0).await?;
        let merge = async || {
            add_orders(&context.branch("draft").await?, n).await?;
            Ok(context.merge("draft", None).await?.is_empty())
        };
        timer.repeat(merge).await
    });
    table.row("Artifacts: put, compare and roll back", 30, "orders", async |n, timer| {
        let (_handle, context) = settled(timer, 1).await?;
        let undo = async || {
            let commit = add_orders(&context, n).await?;
            Ok(context.diff(commit - 1, commit).await?.len() == n
                && context.rollback(commit - 1).await? > commit)
        };
        timer.repeat(undo).await
    });
}

fn retrieval(table: &Table) {
    table.row("Retrieval: a new CSV, in memory", 500, "rows", async |n, timer| {
        let sheet = sheet(timer, n)?;
        let read = async || {
            let context = Context::memory();
            sheet.sync(&context).await?;
            Ok(context.list::<Order>().await?.len() == n)
        };
        timer.repeat(read).await
    });
    table.row("Retrieval: a CSV that has not changed", 500, "rows", async |n, timer| {
        let (sheet, (_handle, context)) = (sheet(timer, n)?, settled(timer, 0).await?);
        sheet.sync(&context).await?;
        let hash = context.hash().await?;
        timer.repeat(async || Ok(sheet.sync(&context).await.is_ok() && context.hash().await? == hash)).await
    });
    table.row("Retrieval: a new HTML page, in memory", 200, "paragraphs", async |n, timer| {
        let manual = manual(timer, n)?;
        timer.repeat(async || Ok(manual.sync(&Context::memory()).await.is_ok())).await
    });
    table.row("Retrieval: search", 200, "passages", async |n, timer| {
        let context = Context::memory();
        manual(timer, n)?.sync(&context).await?;
        let passages = context.list::<Passage>().await?;
        timer.repeat(async || Ok(search(&prose(12), &passages, 5).len() == 5)).await
    });
}
