//! The examples in the README and the docs, against the real reader and the real parser.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::configuration::complaint;
use crate::folder::Folder;
use crate::service::{ANY_PORT, EAGER};
use crate::stand_in::StandIn;

pub(crate) const CONFIGURATION: &str = include_str!("../../../docs/configuration.md");

/// The code blocks of a page that are in this language.
pub(crate) fn blocks(page: &str, language: &str) -> impl Iterator<Item = String> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| {
        let (tag, code) = block.split_once('\n')?;
        (tag == language).then(|| code.to_owned())
    })
}

/// Those of every page.
fn snippets(language: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let files = [root.join("docs"), root].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let pages = files.map(|file| file.unwrap().path()).filter(|path| path.extension() == Some("md".as_ref()));
    pages.flat_map(|path| Vec::from_iter(blocks(&fs::read_to_string(path).unwrap(), language))).collect()
}

#[test]
fn the_manuals_first_example_posts() {
    let model = StandIn::model(&[("post", json!({"text": "Hello."}))]);
    let example = blocks(CONFIGURATION, "toml").next().unwrap().replace("http://127.0.0.1:8080", &model.url);
    let folder = Folder::of(example.replace("127.0.0.1:7717", "127.0.0.1:0"));
    folder.script("post.sh", "cat >> posts");
    let git =
        "git init -q && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first";
    let mut repository = std::process::Command::new("sh");
    repository.args(["-c", git]).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    assert!(repository.current_dir(folder.path("")).status().unwrap().success());

    let secret = ("GITHUB_WEBHOOK_SECRET", "sixteen-or-more-letters");
    let env = [("OPENAI_API_KEY", "key"), secret, ("WAKELOOP_TOKEN", "token")];
    assert_eq!(folder.run_with(&["check"], &env).code, Some(0));
    let _service = folder.serve(&[], &env);
    let wake = folder.wake_of("acme/api", 1);
    assert_eq!((&wake["entry"], &wake["warnings"]), (&json!("Reflected."), &json!([])));
    assert_eq!(folder.read("posts"), "{\"text\":\"Hello.\"}\n");
}

/// Each is given what it lacks to be a whole file. No wake falls due, so nothing is called.
#[test]
fn every_toml_snippet_runs() {
    let model = StandIn::model(&[]);
    let tracker = "[[tools]]\nname = 'close_issue'\ndescription = 'd'\ncommand = ['true']\nparameters.properties.issue = {}";
    let examples = Vec::from_iter(snippets("toml").into_iter().filter(|it| !it.contains("dependencies]")));
    assert!(examples.len() > blocks(CONFIGURATION, "toml").count());
    for example in examples {
        println!("{example}");
        let lacking =
            |part: &str, usual: &str| if example.contains(part) { String::new() } else { usual.into() };
        let is_named =
            example.lines().take_while(|line| !line.starts_with('[')).any(|it| it.starts_with("name"));
        let model = lacking("[model]", &model.section().replace("scripted", "my-model"));
        let own =
            example.lines().filter(|line| !line.starts_with("listen") && !line.starts_with("first_wake"));
        let own = String::from_iter(own.map(|line| format!("{line}\n"))).replace("[server]\n", ANY_PORT);
        let name = if is_named { "" } else { "name = 'a'\n" };
        let folder = Folder::of(format!("{name}{own}{}{model}", lacking("[server]", ANY_PORT)));
        folder.write("notes/a", "").write("tracker/w.toml", format!("{EAGER}{tracker}"));
        folder
            .script("tracker-mcp", &format!("exec {} mcp -c tracker/w.toml", env!("CARGO_BIN_EXE_wakeloop")));

        let path = format!("{}:{}", folder.path("").display(), std::env::var("PATH").unwrap());
        let variables = example.split('"').filter(|word| word.contains('_') && word.to_uppercase() == *word);
        let secrets = Vec::from_iter(variables.enumerate().map(|(at, name)| (name, format!("{at:064}"))));
        let mut env = Vec::from_iter(secrets.iter().map(|(name, secret)| (*name, secret.as_str())));
        env.extend([
            ("PATH", &*path),
            ("DATABASE_URL", "sqlite://a.db"),
            ("SLACK_WEBHOOK_URL", "http://127.0.0.1:0"),
        ]);
        // These tests have no Redis and no hub, and `status` reads the file without them.
        if ["[redis]", "hub = "].iter().any(|it| example.contains(it)) {
            let ran = folder.run_with(&["status"], &env);
            assert_eq!(ran.code, Some(0), "{ran:?}");
        } else {
            folder.serve(&[], &env).stop();
        }
    }
}

/// The arguments of each `wakeloop` command in a line of shell.
fn calls_in(line: &str) -> Vec<Vec<String>> {
    let line = if line.contains("$(") { line.replace("$(", " ; ").replace(')', " ; ") } else { line.into() };
    let words = shlex::split(&line).expect(&line);
    let commands = words.split(|word| word.starts_with([';', '|', '&', '<', '>']) || word.starts_with("2>"));
    let calls = commands.filter_map(|command| {
        let mut words = command.iter().skip_while(|word| {
            word.contains('=') || *word == "npx" || word.ends_with("local-model") || *word == "--"
        });
        (words.next()? == "wakeloop").then(|| words.cloned().collect())
    });
    calls.collect()
}

#[test]
fn every_command_line_parses() {
    let shell = snippets("sh").concat().replace("\\\n", "");
    let calls = Vec::from_iter(shell.lines().filter(|line| line.contains("wakeloop ")).flat_map(calls_in));
    assert!(calls.len() >= 15, "{calls:?}");
    // The level is read just after the command line, so a bad one ends the process before it does anything.
    let parses = |args: &[&str]| {
        let ran = Folder::new().run_with(args, &[("WAKELOOP_LOG", "none of them")]);
        ran.code == Some(0) || ran.stderr.starts_with("error: WAKELOOP_LOG")
    };
    assert!(!parses(&["wake", "e", "--payload", "1"]));
    for call in calls {
        assert!(parses(&Vec::from_iter(call.iter().map(String::as_str))), "{call:?}");
    }
}

/// An unknown key is answered with a list of those that its section takes.
#[test]
fn the_manual_names_every_key() {
    let sections = [
        "",
        "[redis]",
        "[[entities]]",
        "[model]",
        "[agent]",
        "[agent.skills]",
        "[agent.files]",
        "[agent.memory]",
        "[agent.files.write]",
        "[agent.fetch]",
        "[agent.strategies]",
        "[agent.strategies.code-action]",
        "[agent.strategies.tree-of-thought]",
        "[agent.controller]",
        "[agent.verification]",
        "[agent.verification.entropy]",
        "[[agent.guardrails]]",
        "[agent.untrusted]",
        "[agent.router]",
        "[[agent.router.models]]",
        "[agent.cache]",
        "[reflection]",
        "[cadence]",
        "[calendar]",
        "[limits]",
        "[[budgets]]",
        "[[prices]]",
        "[receipts]",
        "[[goals]]",
        "[[sources]]",
        "[[tools]]",
        "[[tools]]\n[[tools.caps]]",
        "[[mcp_servers]]",
        "[[peers]]",
        "[server]",
        "[server.a2a]",
        "[[server.tokens]]",
        "[[webhooks]]",
        "[notices]",
    ];
    for section in sections {
        let said = complaint(&format!("{section}\n!zzzzzz = 1"));
        for key in said.split_once("choose from").unwrap().1.split('`').skip(1).step_by(2) {
            let is_named = ["`", "]", "."].iter().any(|end| CONFIGURATION.contains(&format!("{key}{end}")));
            assert!(is_named, "{section} {key}");
        }
    }
}
