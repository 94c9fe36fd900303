//! Artifacts through the server and the binary. They are here because only a Rust program can make artifacts.

use serde_json::{Value, json};
use tokio::process::Command;
use wakeloop::server::{Role, Server, Token};

use crate::artifacts::{reactor, settled};
use crate::outside::serve;
use crate::table::{Result, Table, Timer};

const BINARY: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/../release/wakeloop");
const TOKEN: &str = "a-token-for-the-benchmark";
const API: &str = "/v1/agents/bench/entities/acme%2Fapi/artifacts";

pub(crate) fn rows(table: &Table) {
    routes(table);
    commands(table);
}

/// Gives the URL of a server that has that many orders.
async fn serving(timer: &Timer, orders: usize) -> Result<String> {
    let server = Server::new().agent(settled(timer, orders).await?.0).reactor("bench", None, reactor()?);
    serve(server.token(Token::new("bench", TOKEN).role(Role::Operator)).router()?).await
}

fn routes(table: &Table) {
    let get = |path: &str| (path.to_owned(), None);
    let api = |path: &str| get(&format!("{API}{path}"));
    let mcp = |name: &str, arguments: Value| {
        let params = json!({"name": name, "arguments": arguments});
        ("/mcp".into(), Some(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})))
    };
    for (name, (path, body), expected) in [
        ("HTTP: list", api(""), "order/"),
        ("HTTP: summary", api("/summary"), "hash"),
        ("HTTP: show", api("/total%2Fall"), "digest"),
        ("HTTP: history", api("/commits"), "total"),
        ("HTTP: versions", api("/total%2Fall/versions"), "total/all"),
        ("HTTP: compare", api("/changes?from=0"), "order/"),
        ("HTTP: provenance", api("/total%2Fall/graph"), "tax/"),
        ("HTTP: replay", (format!("{API}/replay"), Some(json!({}))), r#""same":true"#),
        ("MCP: list", mcp("list_artifacts", json!({})), "order/"),
        ("MCP: history", mcp("list_artifact_commits", json!({})), "total"),
        ("MCP: compare", mcp("list_artifact_changes", json!({"from": 0})), "order/"),
        ("MCP: provenance", mcp("get_artifact_graph", json!({"key": "total/all"})), "tax/"),
        ("the dashboard: list", get("/artifacts?agent=bench&entity=acme/api"), "total"),
        ("the dashboard: provenance", get("/artifact?agent=bench&entity=acme/api&key=total/all"), "tax"),
    ] {
        table.row(&format!("Artifacts by {name}"), 30, "orders", async |n, timer| {
            let url = serving(timer, n).await? + &path;
            let client = reqwest::Client::builder().no_proxy().build()?;
            let request = async || {
                let request =
                    body.as_ref().map_or_else(|| client.get(&url), |body| client.post(&url).json(body));
                let request =
                    request.bearer_auth(TOKEN).header("accept", "application/json, text/event-stream");
                Ok(request.send().await?.error_for_status()?.text().await?.contains(expected))
            };
            timer.repeat(request).await
        });
    }
}

fn commands(table: &Table) {
    for (name, line, expected) in [
        ("a baseline that does nothing", "--version", "wakeloop"),
        ("list", "artifacts acme/api", "total/all"),
        ("summary", "artifacts summary acme/api", "hash"),
        ("show", "artifacts show acme/api total/all", "digest"),
        ("history", "artifacts history acme/api", "total"),
        ("versions", "artifacts versions acme/api total/all", "total/all"),
        ("compare", "artifacts diff acme/api 0", "order/"),
        ("provenance", "artifacts graph acme/api total/all", "tax/"),
        ("verify", "replay acme/api", "the history holds"),
        ("replay", "replay acme/api --server URL", "with the same effects"),
    ] {
        table.row(&format!("Artifacts by the binary: {name}"), 30, "orders", async |n, timer| {
            let line = line.replace("URL", &serving(timer, n).await?);
            let store = timer.postgres_url().await.unwrap_or("sqlite://wakeloop.db");
            let file = format!("name = 'bench'\nstore = '{store}'\nagent.command = ['true']");
            std::fs::write(timer.folder().join("wakeloop.toml"), file)?;
            let mut command = Command::new(BINARY);
            command.args(line.split(' ')).current_dir(timer.folder()).env("WAKELOOP_TOKEN", TOKEN);
            let run = async || {
                let output = command.output().await.map_err(|error| format!("{BINARY}: {error}"))?;
                match output.status.success() {
                    true => Ok(String::from_utf8(output.stdout)?.contains(expected)),
                    false => Err(String::from_utf8(output.stderr)?.into()),
                }
            };
            timer.repeat(run).await
        });
    }
}
