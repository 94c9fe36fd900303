//! The kernel, with a model and tools that take no time.

use std::fs;
use std::time::Duration;

use serde_json::json;
use wakeloop::kernel::guardrail::{Guardrail, Place, Rules};
use wakeloop::kernel::memory::{Kind, Memory};
use wakeloop::kernel::router::{Candidate, Router};
use wakeloop::kernel::skill::{Refining, Skills};
use wakeloop::kernel::strategy::{Adaptive, Blueprint, CodeAction, Controller, Direct, PlanExecute, ReAct};
use wakeloop::kernel::strategy::{Reflexion, TreeOfThought};
use wakeloop::kernel::verify::{Entailment, Judge, SemanticEntropy};
use wakeloop::kernel::{Builder, Cache, Task, Tier};
use wakeloop::{Kernel, Price};

use crate::inputs::{fresh, lines, many, prose, records};
use crate::loops::{ENTITY, after, builder, wake};
use crate::stand_ins::{ANSWER, BagOfWords, Script, book, idle_tool};
use crate::table::{Result, Table, Timer};

/// A kernel that has that many pages of ten lines to read.
fn reader(model: Script, pages: usize) -> Builder {
    Kernel::builder(model).tool(book(pages, 10)).max_steps(1_000)
}

fn reading(pages: usize) -> Builder {
    reader(Script::reading(pages), pages)
}

/// Times runs, which must answer after that many calls of tools.
async fn time_runs(timer: &Timer, kernel: Builder, calls: usize) -> Result<Duration> {
    let (kernel, task) = (kernel.build()?, format!("Read a page. {}", prose(40)));
    let run = async || {
        let run = kernel.run(task.as_str()).await?;
        Ok(!run.answer()?.is_empty() && run.receipt.tool_calls() as usize == calls)
    };
    timer.repeat(run).await
}

pub(crate) fn rows(table: &Table) {
    runs(table);
    strategies(table);
    checks(table);
    knowledge(table);
}

fn runs(table: &Table) {
    table.row("Kernel: a run", 10, "steps", async |n, timer| time_runs(timer, reading(n), n).await);
    table.row("Kernel: a durable run", 10, "steps", async |n, timer| {
        time_runs(timer, reading(n).store(timer.store().await?), n).await
    });
    table.row("Kernel: a replay", 10, "steps", async |n, timer| {
        let kernel = reading(n).build()?;
        let run = kernel.run(prose(40)).await?;
        timer.repeat(async || Ok(kernel.replay(&run.state).await.is_ok())).await
    });
    table.row("Kernel: a conversation", 10, "turns", async |n, timer| {
        let kernel = reading(0).build()?;
        let talk = async || {
            let mut session = kernel.session();
            for _ in 0..n {
                session.send(prose(40)).await?.answer()?;
            }
            Ok(true)
        };
        timer.repeat(talk).await
    });
    table.row("Kernel: cutting a long result", 1_000, "lines", async |n, timer| {
        time_runs(timer, Kernel::builder(Script::reading(1)).tool(book(1, n)), 1).await
    });
    table.row("Kernel: compacting a small window", 30, "steps", async |n, timer| {
        time_runs(timer, reading(n).tier(Tier::SMALL), n).await
    });
    table.row("Kernel: choosing among tools", 50, "tools", async |n, timer| {
        time_runs(timer, reading(3).tools(many(n, |_| idle_tool(&fresh(), &prose(20)))), 3).await
    });
    table.row("Kernel: healing calls in text", 3, "calls", async |n, timer| {
        let call =
            |page| format!("\n<tool_call>{{name: 'Read', arguments: {{page: '{page}',}}}}</tool_call>");
        let model = Script::saying([format!("{}.", prose(10 * n)) + &many(n, call).concat(), ANSWER.into()]);
        time_runs(timer, reader(model, n), n).await
    });
    table.row("Kernel: the router", 10, "steps", async |n, timer| {
        let cheap = Candidate::new(Script::reading(n)).price(Price::per_million(0.0, 0.0)).window(1_000_000);
        time_runs(timer, reader(Script::reading(0), n).router(Router::new([cheap])), n).await
    });
    table.row("Kernel: a hit in the semantic cache", 25, "replies", async |n, timer| {
        let kernel = Kernel::builder(Script::reading(0)).cache(Cache::semantic(BagOfWords));
        let (kernel, questions) = (kernel.store(timer.store().await?).build()?, many(n, |_| prose(12)));
        let ask = async |text: &str| kernel.run(Task::new(text).about(ENTITY)).await;
        for question in &questions {
            ask(question).await?;
        }
        let respaced = questions[n / 2].replacen(' ', "  ", 1);
        timer.repeat(async || Ok(ask(&respaced).await?.receipt.model_calls == 0)).await
    });
}

fn strategies(table: &Table) {
    table.row("Strategy: direct", 500, "words of answer", async |n, timer| {
        time_runs(timer, Kernel::builder(Script::saying([prose(n)])).strategy(Direct), 0).await
    });
    table.row("Strategy: plan and execute", 3, "steps", async |n, timer| {
        let plan = json!({"steps": many(n, |_| prose(10)), "reason": "It is done.", "verdict": "continue"});
        time_runs(
            timer,
            reader(Script::reading(n).with(plan), n).strategy(PlanExecute::default().max_length(n)),
            n,
        )
        .await
    });
    table.row("Strategy: blueprint", 6, "calls", async |n, timer| {
        let step = |page: usize| {
            let after = Vec::from_iter(page.checked_sub(1).map(|before| format!("s{before}")));
            json!({"id": format!("s{page}"), "tool": "read", "with": {"page": page}, "after": after})
        };
        let model = Script::reading(0).with(json!({"steps": many(n, step)}));
        time_runs(timer, reader(model, n).strategy(Blueprint::default().max_calls(n)), n).await
    });
    table.row("Strategy: reflexion", 10, "steps", async |n, timer| {
        let model = Script::reading(n).with(json!({"problems": [], "verdict": "good"}));
        time_runs(timer, reader(model, n).strategy(Reflexion::default()), n).await
    });
    table.row("Strategy: tree of thought", 10, "steps", async |n, timer| {
        let model = Script::reading(n).with(json!({"ideas": many(3, |_| prose(20)), "scores": 7}));
        time_runs(timer, reader(model, n).strategy(TreeOfThought::default()), n).await
    });
    table.row("Strategy: code action", 10, "calls", async |n, timer| {
        let script = format!("```rhai\nfor page in 0..{n} {{ print(tools.read(page).len()); }}\n```");
        time_runs(timer, reader(Script::saying([&script, ANSWER]), n).strategy(CodeAction::default()), n)
            .await
    });
    table.row("Strategy: adaptive, under a controller", 10, "steps", async |n, timer| {
        let adaptive = Adaptive::new("react", "a few lookups", ReAct).or("direct", "no lookups", Direct);
        let kernel = reader(Script::reading(n).with(json!({"kind": "react"})), n);
        time_runs(timer, kernel.strategy(Controller::new(adaptive).then("plan", PlanExecute::default())), n)
            .await
    });
}

/// A kernel that reads that many records, and answers with the figures of that many of them.
fn reporting(count: usize, claims: usize, fields: serde_json::Value) -> Builder {
    let orders = records(count);
    let claim = |_| {
        let order = &orders[fastrand::usize(..count)];
        format!("Order {} came to {} cents.", order["id"], order["cents"])
    };
    let call = r#"<tool_call>{"name": "orders", "arguments": {}}</tool_call>"#;
    let model = Script::saying([call, &many(claims, claim).join(" ")]).with(fields);
    let list = move |_: serde_json::Map<String, serde_json::Value>, _| std::future::ready(Ok(orders.clone()));
    Kernel::builder(model).tool(wakeloop::tool::from_fn("orders", "Lists orders.", list))
}

fn checks(table: &Table) {
    table.row("Fabrication guard: long evidence", 30, "records", async |n, timer| {
        time_runs(timer, reporting(n, 5, json!({})), 1).await
    });
    table.row("Fabrication guard: a long answer", 10, "claims", async |n, timer| {
        time_runs(timer, reporting(100, n, json!({})), 1).await
    });
    table.row("Verification: claims", 30, "records", async |n, timer| {
        let kernel = reporting(n, 10, json!({"claims": [], "passage": 1, "verdict": "true"})).unverified();
        time_runs(timer, kernel.verifier(Entailment::new(Judge::own_model())), 1).await
    });
    table.row("Verification: semantic entropy, and a debrief", 10, "steps", async |n, timer| {
        // The samples and the debrief take their turns too.
        let model = Script::reading(n).then_saying([ANSWER; 5]);
        time_runs(timer, reader(model, n).verifier(SemanticEntropy::new(Judge::own_model())).debrief(), n)
            .await
    });
    table.row("Guardrails: all four sets of rules", 300, "lines", async |n, timer| {
        let sets =
            [Rules::personal_data(), Rules::secrets(), Rules::injection_phrases(), Rules::abusive_phrases()];
        let kernel = Kernel::builder(Script::reading(1)).tool(book(1, n));
        let guard = |kernel: Builder, rules| kernel.guardrail(Guardrail::redact(rules, Place::ALL));
        time_runs(timer, sets.into_iter().fold(kernel, guard), 1).await
    });
}

fn knowledge(table: &Table) {
    let remembering = async |timer: &Timer, count: usize| -> Result<_> {
        let memory = Memory::new().embedder(BagOfWords).consolidate_every(0);
        let handle = after(0, builder(timer, reading(1).memory(memory.clone()).build()?).await?).await?;
        let memories = memory.of(&handle, ENTITY)?;
        for _ in 0..count / 100 {
            memories.add_all(Kind::Semantic, &many(100, |_| prose(20))).await?;
        }
        Ok((handle, memories))
    };
    table.row("Memory: add one", 200, "memories", async |n, timer| {
        let (_handle, memories) = remembering(timer, n).await?;
        timer.repeat(async || Ok(memories.add(Kind::Semantic, &prose(20)).await?.number > n as u64)).await
    });
    table.row("Memory: search", 200, "memories", async |n, timer| {
        let (_handle, memories) = remembering(timer, n).await?;
        timer.repeat(async || Ok(!memories.search(&prose(12), None, 10).await?.is_empty())).await
    });
    table.row("Memory: a wake that recalls", 200, "memories", async |n, timer| {
        let (handle, _) = remembering(timer, n).await?;
        timer.repeat(async || wake(&handle, ENTITY).await).await
    });
    table.row("Skills: a run that is offered them", 10, "skills", async |n, timer| {
        time_runs(timer, reading(3).skills(skills(timer, n)?), 3).await
    });
    table.row("Skills: compare versions, and roll back", 2, "versions", async |n, timer| {
        let skills = skills(timer, 10)?.refining(Refining::AtOnce);
        let proposal = |_| json!({"skill": "skill-0", "old": "", "new": prose(12), "reason": prose(8)});
        let kernel = Kernel::builder(Script::calling("refine_skill", n - 1, proposal)).max_steps(1_000);
        let handle = after(1, builder(timer, kernel.skills(skills.clone()).build()?).await?).await?;
        let library = skills.library(&handle);
        let undo = async || {
            let diff = library.history("skill-0").await?.diff(1, n as u64)?;
            Ok(diff.contains("@@") && library.roll_back("skill-0", 1).await?.current().number == 1)
        };
        timer.repeat(undo).await
    });
}

fn skills(timer: &Timer, count: usize) -> Result<Skills> {
    for name in many(count, |number| format!("skill-{number}")) {
        let (folder, about) = (timer.folder().join(&name), prose(20));
        fs::create_dir(&folder)?;
        fs::write(
            folder.join("SKILL.md"),
            format!("---\nname: {name}\ndescription: {about}\n---\n{}", lines(30)),
        )?;
    }
    Ok(Skills::in_folders([timer.folder()]))
}
