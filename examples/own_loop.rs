//! A hand-written tool loop on the Anthropic API, made proactive. It watches a status file.
//!
//! ```sh
//! ANTHROPIC_API_KEY=... cargo run --example own_loop -- FILE
//! ```
//!
//! Posts go to standard output, and the narration to standard error. State is in `./wakeloop.db`.

use serde::Deserialize;
use serde_json::json;
use wakeloop::model::{Finish, Message, Provider, Request, ToolCall};
use wakeloop::tool::{self, Governed, ToolSpec};
use wakeloop::{BoxError, Goal, Limits, Model, Tool, Transcript, Wake, governed, proactive};

const INSTRUCTIONS: &str = "You watch a service's status, and post to the team when it changes.";
const MAX_STEPS: usize = 10;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let file = std::env::args().nth(1).ok_or("name the file to watch")?;
    let model = Provider::anthropic("claude-sonnet-5-6");
    model.check()?;
    let post = governed(tool::from_fn("post", "Post to the team.", async |Post { text }, _| {
        println!("{}", text.replace(char::is_control, " "));
        Ok("posted")
    }));

    let agent = {
        let (model, post) = (model.clone(), post.clone());
        move |wake: Wake| tool_loop(wake.transcribe(model.clone()), post.clone(), wake)
    };
    let handle = proactive("status-watcher", agent)
        .reflect_with(model)
        .goal(Goal::new("Watch the status", "Post once for each change.").pinned())
        .first_wake("0s")
        .limits(Limits::default().lease("5s"))
        .build()
        .await?;

    handle.start(file).await?;
    tokio::signal::ctrl_c().await?;
    handle.shutdown().await;
    Ok(())
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Post {
    /// What to say.
    text: String,
}

async fn tool_loop(model: impl Model, post: Governed, wake: Wake) -> Result<Transcript, BoxError> {
    let read_status = ToolSpec::new("read_status", "Read the current status.", json!({"type": "object"}));
    let mut request = Request::new(wake.input()).system(INSTRUCTIONS).tools([read_status, post.spec()]);
    for _ in 0..MAX_STEPS {
        let reply = model.complete(&request).await?;
        if reply.finish != Finish::Complete {
            return Err("the model's reply was cut off or refused".into());
        }
        if reply.calls.is_empty() {
            return Ok(Transcript::new(reply.text));
        }
        request.messages.push(Message::Assistant(reply.clone()));
        for call in &reply.calls {
            request.messages.push(call.answer(run_tool(call, &post, &wake).await));
        }
    }
    Err(format!("the model had no answer after {MAX_STEPS} steps").into())
}

/// Only the tool with a side effect goes through the wake. Both are in the transcript.
async fn run_tool(call: &ToolCall, post: &Governed, wake: &Wake) -> Result<String, String> {
    let arguments = serde_json::from_str(&call.arguments).map_err(|error| error.to_string())?;
    match call.name.as_str() {
        "read_status" => tokio::fs::read_to_string(&**wake.entity()).await.map_err(|error| error.to_string()),
        "post" => wake.call(post, arguments).await,
        _ => Err("There is no such tool.".into()),
    }
}
