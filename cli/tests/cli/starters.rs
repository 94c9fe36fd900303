//! `init`, and the files that it writes, with only their addresses changed.

use serde_json::{Value, json};

use crate::folder::{Folder, Ran};
use crate::service::send;
use crate::stand_in::StandIn;

const SECRETS: [(&str, &str); 3] = [
    ("GITHUB_TOKEN", "ghp-hush-1234"),
    ("SLACK_BOT_TOKEN", "xoxb-hush-5678"),
    ("OPENAI_API_KEY", "sk-hush-9012"),
];

fn starter(args: &[&str], changes: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    folder.ok(&[&["init"], args].concat());
    let file = changes.iter().fold(folder.read("wakeloop.toml"), |file, (old, new)| {
        assert!(file.contains(old), "{old}");
        file.replace(old, new)
    });
    folder.write("wakeloop.toml", file.replace("127.0.0.1:7717", "127.0.0.1:0"));
    folder
}

/// Takes the comment sign off each key and section that has one.
fn uncommented(file: &str) -> String {
    let is_setting = |rest: &&str| rest.starts_with('[') || rest.split(' ').nth(1) == Some("=");
    Vec::from_iter(file.lines().map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line)))
        .join("\n")
}

#[test]
fn init_never_overwrites() {
    let folder = Folder::of("mine");
    assert!(folder.fails(4, &["init"]).contains("wakeloop.toml exists"));
    assert_eq!(folder.read("wakeloop.toml"), "mine");
}

#[test]
fn the_starter_works_with_no_key() {
    let folder = starter(&[], &[("listen = \"127.0.0.1:7717\"", "listen = \"127.0.0.1:0\"")]);
    folder.ok(&["check"]);
    let mut service = folder.serve(&[], &[]);
    assert_eq!(folder.wake_of("inbox", 1)["entry"], r#""files" changed: {"added":["welcome.txt"]}"#);
    let token = service.says("/login#token=");
    assert_eq!(send(service.get("/v1/agents/inbox-watcher").bearer_auth(token)).0, 200);

    folder.write("inbox/invoice.txt", "hello").ok(&["wake", "inbox", "--wait"]);
    assert!(folder.ok(&["wakes", "inbox", "--json"]).contains("invoice.txt"));
    service.stop();
}

#[test]
fn the_starters_comments_switch_it_to_a_model() {
    let model = StandIn::model(&[
        ("read_file", json!({"path": "a.txt"})),
        ("add_to_digest", json!({"line": "A greeting."})),
    ]);
    let folder = starter(
        &[],
        &[("https://api.openai.com", &model.url), ("command = [\"sed\"", "#command = [\"sed\"")],
    );
    folder
        .write("wakeloop.toml", uncommented(&folder.read("wakeloop.toml")))
        .write("inbox/a.txt", "hello there");
    assert_eq!(folder.run_with(&["run", "--once"], &SECRETS).code, Some(0));
    assert!(model.requests()[1].body.to_string().contains("hello there"));
    assert_eq!(folder.action_states("inbox"), ["pending"]);
}

struct Watcher {
    folder: Folder,
    github: StandIn,
    slack: StandIn,
    model: StandIn,
}

impl Watcher {
    fn new(slack_says: Value) -> Self {
        let github = StandIn::new(|request| {
            // A careless server that quotes its caller's credentials.
            let body = format!("Nobody can pay. {:?}", request.headers["authorization"]);
            let issue =
                json!({"id": 901, "number": 7, "title": "Checkout is down", "state": "open", "body": body});
            Some(if request.target.ends_with("/7") { issue } else { json!([issue]) })
        });
        let slack = StandIn::new(move |_| Some(slack_says.clone()));
        let post = json!({"text": "<!channel> Checkout is down"});
        let model = StandIn::model(&[("read_issue", json!({"number": 7})), ("post_to_slack", post)]);
        let urls = [
            ("https://api.github.com", &github),
            ("https://slack.com", &slack),
            ("https://api.openai.com", &model),
        ];
        let folder =
            starter(&["--starter", "github-slack"], &urls.map(|(real, local)| (real, local.url.as_str())));
        Self { folder, github, slack, model }
    }

    fn run(&self, args: &[&str]) -> Ran {
        let ran = self.folder.run_with(args, &SECRETS);
        assert_eq!(ran.code, Some(0), "{ran:?}");
        ran
    }

    /// Two wakes, in each of which the model posts the same.
    fn wake_twice(&self) -> [Ran; 3] {
        [self.run(&["run", "--once"]), self.run(&["wake", "acme/api"]), self.run(&["run", "--once"])]
    }
}

#[test]
fn the_github_starter_posts_once_and_keeps_its_secrets() {
    let watcher = Watcher::new(json!({"ok": true, "channel": "C0123456789", "ts": "1700000000.000100"}));
    let checked = watcher.run(&["check"]);
    assert!(watcher.slack.requests().is_empty());
    let output = watcher.wake_twice();

    let [post] = &watcher.slack.requests()[..] else { panic!("{:?}", watcher.slack.requests()) };
    assert_eq!(
        (&*post.target, &post.headers["authorization"]),
        ("/api/chat.postMessage", &"Bearer xoxb-hush-5678".parse().unwrap())
    );
    assert_eq!(
        post.body,
        json!({"channel": "C0123456789", "text": "&lt;!channel&gt; Checkout is down", "unfurl_links": false})
    );
    assert_eq!(watcher.folder.action_states("acme/api"), ["done", "denied"]);
    for request in watcher.github.requests() {
        assert!(
            request.target.starts_with("/repos/acme/api/issues")
                && request.headers.contains_key("user-agent")
        );
        assert_eq!(request.headers["authorization"], "Bearer ghp-hush-1234");
    }

    let prompts = String::from_iter(watcher.model.requests().iter().map(|request| request.body.to_string()));
    let files =
        std::fs::read_dir(watcher.folder.path("")).unwrap().map(|entry| std::fs::read(entry.unwrap().path()));
    let stored = String::from_iter(
        files.map(|bytes| String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()),
    );
    for text in
        [prompts, stored, format!("{checked:?} {output:?} {:?}", watcher.run(&["export", "acme/api"]))]
    {
        assert!(text.contains("Checkout is down") && !text.contains("hush"));
    }
}

#[test]
fn a_failure_inside_slacks_200_is_not_recorded_as_done() {
    let refusing = Watcher::new(json!({"ok": false, "error": "not_in_channel"}));
    refusing.wake_twice();
    assert_eq!(refusing.folder.action_states("acme/api"), ["not_done", "not_done"]);
    assert!(refusing.folder.ok(&["actions", "acme/api"]).contains("not_in_channel"));

    let unsure = Watcher::new(json!({"ok": false, "error": "internal_error"}));
    unsure.wake_twice();
    assert_eq!(unsure.folder.action_states("acme/api"), ["unknown", "denied"]);
    assert_eq!(unsure.slack.requests().len(), 1);
}

#[test]
fn the_github_starters_comments_add_a_webhook_and_notices() {
    let Watcher { folder, slack, .. } = Watcher::new(json!({"ok": true}));
    folder.write("wakeloop.toml", uncommented(&folder.read("wakeloop.toml")));
    let more = [("GITHUB_WEBHOOK_SECRET", "a-webhook-secret"), ("SLACK_WEBHOOK_URL", &slack.url)];
    let ran = folder.run_with(&["check"], &[&SECRETS[..], &more].concat());
    assert!(
        ran.code == Some(0) && ran.stdout.contains("/hooks/github") && ran.stdout.contains("notices"),
        "{ran:?}"
    );
}
