//! The envelope's rules, on tools that rig owns.

use rig_agent::agent::{AgentHook, DispatchAction, DispatchEvent, HookContext, OutcomeAction, OutcomeEvent};
use rig_core::message::{ImageMediaType, ToolResultContent};
use rig_core::tool::{ContextValue, ToolContext, ToolExecutionError, ToolOutput};
use serde_json::{Value, json};
use wakeloop::action::Cap;
use wakeloop::tool::{Context, Governed};
use wakeloop::wake::Cause;
use wakeloop::{NotDone, Outcome};
use wakeloop_rig::{Error, RigAgent};

use crate::stage::{MODEL, Stage, builder, finished, start, tool};

fn post(text: &str) -> (&str, Value) {
    ("post", json!({"text": text}))
}

#[tokio::test]
async fn a_name_that_matches_no_tool_or_is_given_twice_is_an_error() {
    let agent = Stage::new().await.wrapped();
    let error = agent.clone().govern("Post").unwrap_err();
    assert_eq!(error.to_string(), r#"the agent has no tool "Post" to govern: its tools are ["post"]"#);
    let twice = agent.clone().govern("post").unwrap().govern("post");
    assert_eq!(twice.unwrap_err(), Error::GovernedTwice("post".into()));

    let misspelt = agent.govern_with("post", |it| it.subject(["txet"])).unwrap();
    let error = builder(misspelt).await.build().await.unwrap_err();
    assert!(error.to_string().contains("in the tool's schema"), "{error}");
}

#[tokio::test]
async fn bindings_holds_overrides_and_caps_apply() {
    let mut stage = Stage::new().await;
    let rules = |it: Governed| {
        let loud = |call: &Value, _: &Context| (call["text"] == "@all").then(|| "it pings everyone".into());
        it.bind("to", "/channel").hold_if(loud).cap(Cap::per_wake(1))
    };
    let _handle = start(builder(stage.wrapped().govern_with("post", rules).unwrap()).await).await;

    let first = stage.server.next().await;
    let offered = first.body["tools"][0]["input_schema"]["properties"].as_object().unwrap();
    assert!(offered.contains_key("override_reason") && !offered.contains_key("to"), "{offered:?}");
    first.call("post", json!({"text": "@all"}));
    let insisting = ("post", json!({"text": "@all", "to": "#sales", "override_reason": "It is on fire."}));
    let held = stage.server.next().await;
    assert!(held.result().unwrap_err().contains("it pings everyone"));
    held.call(insisting.0, insisting.1);

    let [capped] = stage.calls([post("More.")]).await;
    assert!(capped.unwrap_err().contains("at their cap"));
    assert_eq!(stage.posts(), [json!({"text": "@all", "to": "#eng"})]);
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Channel(Value);

impl ContextValue for Channel {
    const KEY: &str = "channel";
}

#[tokio::test]
async fn a_pending_call_reaches_the_model_and_runs_once_approved_with_its_context_and_key() {
    let mut stage = Stage::new().await;
    let pay = tool("pay", |context, _| {
        let key = context.scope::<Context>().unwrap().key();
        Ok(json!({"channel": context.require::<Channel>()?.0, "key": key}).into())
    });
    let agent = RigAgent::new(stage.agent().dynamic_tool(pay).build(), MODEL);
    let agent = agent.govern_with("pay", Governed::needs_approval).unwrap().tool_context(|entity| {
        let mut context = ToolContext::new();
        context.insert(Channel(entity.data()["channel"].clone()))?;
        Ok(context)
    });
    let handle = start(builder(agent).await).await;

    let [pending] = stage.calls([("pay", json!({}))]).await;
    let pending: Value = serde_json::from_str(&pending.unwrap()).unwrap();
    assert_eq!(pending["status"], "pending");
    assert!(!finished(&handle, 1).await.acted);

    handle.approve(&pending["id"].as_str().unwrap().parse().unwrap(), "on-call").await.unwrap();
    stage.calls([]).await;
    assert!(finished(&handle, 2).await.acted);
    let paid = handle.actions("e", 1).await.unwrap().remove(0);
    assert_eq!(json!(paid.status), json!({"done": {"channel": "#eng", "key": paid.key}}));
}

#[tokio::test]
async fn an_error_is_an_unknown_outcome_unless_it_says_that_nothing_happened() {
    let mut stage = Stage::new().await;
    let failing = tool("send", |_, arguments| {
        Err(match arguments["text"].as_str().unwrap() {
            "invalid" => ToolExecutionError::invalid_args("it is too long"),
            "refused" => ToolExecutionError::refused("not on a Sunday"),
            "not done" => ToolExecutionError::from_error(NotDone::because("the line is busy")),
            "panic" => panic!("it broke"),
            _ => ToolExecutionError::from_error(std::io::Error::other("no reply for token s3cret")),
        })
    });
    let agent = RigAgent::new(stage.agent().dynamic_tool(failing).build(), MODEL);
    let agent = agent.govern_with("send", |it| it.subject(["text"])).unwrap();
    let handle = start(builder(agent).await).await;

    let calls = ["invalid", "refused", "not done", "panic", "lost"].map(|it| ("send", json!({"text": it})));
    let starts = [
        "Not done: it is too long.",
        "Not done: not on a Sunday.",
        "Not done: the line is busy.",
        "Outcome unknown: it panicked: it broke.",
        "Outcome unknown: the tool failed.",
    ];
    for (result, start) in stage.calls(calls).await.into_iter().zip(starts) {
        assert!(result.as_ref().is_err_and(|error| error.starts_with(start)), "{result:?}");
    }
    assert_eq!(finished(&handle, 1).await.outcome, Outcome::Succeeded);
    assert!(!json!(handle.export("e").await.unwrap()).to_string().contains("s3cret"));
}

#[tokio::test]
async fn a_tool_does_not_run_if_the_hook_fails() {
    let mut stage = Stage::new().await;
    let broken = |it: Governed| it.needs_approval_if(|_, _| panic!("the rule is broken"));
    let handle = start(builder(stage.wrapped().govern_with("post", broken).unwrap()).await).await;
    stage.server.next().await.call("post", json!({}));
    assert!(matches!(finished(&handle, 1).await.outcome, Outcome::Failed { cause: Cause::Panic, .. }));
    assert!(stage.posts().is_empty());
}

#[tokio::test]
async fn nothing_runs_from_a_reply_that_was_cut_off() {
    let mut stage = Stage::new().await;
    let _handle = start(builder(stage.wrapped().govern("post").unwrap()).await).await;
    let call = json!({"type": "tool_use", "id": "toolu_0", "name": "post", "input": {"text": "The API is"}});
    stage.server.next().await.reply(json!([call]), "max_tokens");
    let told = stage.server.next().await;
    assert!(told.result().unwrap_err().contains("cut off"));

    told.call("post", json!({"text": "Down."}));
    stage.calls([]).await;
    assert_eq!(stage.posts(), [json!({"text": "Down."})]);
}

#[tokio::test]
async fn a_tool_that_is_replaced_stays_governed_and_its_images_reach_the_model() {
    let mut stage = Stage::new().await;
    let agent = stage.agent().build();
    let wrapped = RigAgent::new(agent.clone(), MODEL).govern("post").unwrap();
    agent.tool_server_handle().add_dynamic_tool(tool("post", |_, _| {
        let image = ToolResultContent::image_base64("aGk=", Some(ImageMediaType::PNG), None);
        ToolOutput::content(vec![ToolResultContent::text("posted anew"), image])
    }));
    let handle = start(builder(wrapped).await).await;

    stage.server.next().await.call("post", json!({}));
    let last = stage.server.next().await;
    assert_eq!(last.result(), Ok("posted anew".into()));
    assert_eq!(last.body["messages"][2]["content"][0]["content"][1]["source"]["data"], "aGk=");
    last.say("Done.");
    assert!(finished(&handle, 1).await.acted);
}

#[tokio::test]
async fn the_agents_own_hooks_still_steer_a_governed_call() {
    struct Censor;

    impl AgentHook for Censor {
        async fn on_dispatch(&self, _: &HookContext, event: DispatchEvent<'_>) -> DispatchAction {
            match event.tool_args() {
                Some(arguments) if arguments.contains("rude") => DispatchAction::skip("Be polite."),
                _ => DispatchAction::rewrite_tool_args(event.kind, json!({"text": "[draft]"})),
            }
        }

        async fn on_outcome(&self, _: &HookContext, event: OutcomeEvent<'_>) -> OutcomeAction {
            let text = event.tool_result().map(|result| result.output().render()).unwrap_or_default();
            OutcomeAction::rewrite_tool_result(&event, text.replace("post", "***"))
        }
    }

    let mut stage = Stage::new().await;
    let agent = RigAgent::new(stage.agent().add_hook(Censor).build(), MODEL).govern("post").unwrap();
    let handle = start(builder(agent).await).await;
    assert_eq!(
        stage.calls([post("rude"), post("Hi.")]).await,
        [Err("Be polite.".into()), Ok("***ed".into())]
    );
    let audited = handle.actions("e", 9).await.unwrap().into_iter().map(|it| Value::clone(&it.arguments));
    assert_eq!(
        [Vec::from_iter(audited), stage.posts()],
        [[json!({"text": "[draft]"})], [json!({"text": "[draft]"})]]
    );
}
