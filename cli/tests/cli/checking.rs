//! `check`, and `mcp`, which it is a client of here.

use std::io::{BufRead as _, BufReader, Write as _};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::folder::Folder;
use crate::service::{EAGER, POST};
use crate::stand_in::StandIn;

const BINARY: &str = env!("CARGO_BIN_EXE_wakeloop");

pub(crate) fn finding<'a>(findings: &'a Value, part: &str) -> (bool, &'a str) {
    let found = findings.as_array().unwrap().iter().find(|it| it["part"] == part).expect(part);
    (found["ok"] == true, found["detail"].as_str().unwrap())
}

#[test]
fn check_tries_everything_and_has_no_effect() {
    let (model, endpoint) = (StandIn::model(&[]), StandIn::new(|_| None));
    let (url, taken) = (&endpoint.url, endpoint.url.replace("http://", ""));
    let folder = Folder::of(format!(
        "{EAGER}{}{POST}[[tools]]\nname = 'call'\ndescription = 'd'\nurl = '{url}'\n[notices]\nurl = '{url}'\n\
         [[sources]]\nname = 's'\ncommand = ['touch', '{{entity}}']\n[server]\nlisten = '{taken}'\n\
         [[mcp_servers]]\nname = 'other'\ncommand = ['{BINARY}', 'mcp', '-c', 'other/w.toml']\nprefix = 'other_'",
        model.section()
    ));
    folder.write("other/w.toml", format!("{EAGER}{POST}"));
    let findings = folder.json(&["check"]);
    for part in ["store", "model", "source s", "tool post", "tool call", "notices", "server"] {
        assert!(finding(&findings, part).0, "{part}");
    }
    assert!(finding(&findings, "MCP server other").1.contains("other_post"));
    assert_eq!((model.requests().len(), endpoint.requests().len()), (1, 0));
    assert!(folder.path("e").exists() && !folder.path("posts").exists());
    assert_eq!(folder.json(&["status"]), json!([]));
    assert_eq!(folder.ok(&["check"]).lines().count(), findings.as_array().unwrap().len());
}

#[test]
fn check_goes_on_after_a_failure_and_names_each_cause() {
    let model = StandIn::new(|_| Some(json!({"error": {"message": "no such model"}})));
    let tool = |name: &str, rest: &str| format!("[[tools]]\nname = '{name}'\ndescription = 'd'\n{rest}\n");
    let tools = [
        ("absent", "command = ['./absent']", "does not exist"),
        ("plain", "command = ['./wakeloop.toml']", "is not executable"),
        ("words", "command = ['git status']", "no shell runs"),
        ("keyed", "command = ['true']\npass_env = ['UNSET']", "the variable UNSET is not set"),
    ];
    let folder = Folder::of(format!(
        "{EAGER}{}{}[[sources]]\nname = 's'\npath = 'nowhere'\n[[mcp_servers]]\nname = 'm'\ncommand = ['false']",
        model.section(),
        String::from_iter(tools.map(|(name, rest, _)| tool(name, rest))),
    ));
    let ran = folder.run(&["check", "--json"]);
    assert!(ran.code == Some(2) && ran.stderr.contains("7 of 10 checks failed"), "{ran:?}");
    let findings = serde_json::from_str(&ran.stdout).unwrap();
    let others = [("model", "no such model"), ("source s", "nowhere"), ("MCP server m", "cannot use")];
    let causes = tools.map(|(name, _, cause)| (format!("tool {name}"), cause));
    for (part, cause) in causes.into_iter().chain(others.map(|(part, cause)| (part.into(), cause))) {
        assert!(
            matches!(finding(&findings, &part), (false, detail) if detail.contains(cause)),
            "{part}: {findings}"
        );
    }
}

#[test]
fn mcp_serves_the_governed_tools_with_no_model_and_runs_no_wake() {
    let folder = Folder::of(format!("{EAGER}{POST}approval = true\n[notices]\ncommand = ['tee', 'notices']"));
    let mut server = folder
        .command(&["mcp"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (mut input, mut output) =
        (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut say = |mut message: Value| {
        message["jsonrpc"] = "2.0".into();
        writeln!(input, "{message}").unwrap();
        message.get("id").map(|_| output.next().unwrap().unwrap())
    };
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    say(json!({"id": 1, "method": "initialize", "params": hello}));
    say(json!({"method": "notifications/initialized"}));
    let call = json!({"name": "post", "arguments": {"entity": "e", "text": "Hello."}});
    let reply = say(json!({"id": 2, "method": "tools/call", "params": call}));
    drop(input);
    assert!(server.wait().unwrap().success());
    assert_eq!(folder.action_states("e"), ["pending"], "{reply:?}");
    assert!(folder.json(&["wakes", "e"]).as_array().unwrap().iter().all(|wake| wake["trigger"] == "direct"));

    folder
        .write("wakeloop.toml", folder.read("wakeloop.toml") + "\n[agent]\ncommand = ['true']")
        .ok(&["run", "--once"]);
    assert!(folder.read("notices").contains("Hello.") && !folder.path("posts").exists());
}
