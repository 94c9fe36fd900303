use serde_json::{Value, json};
use wakeloop::tool::{Http, ToolSpec};
use wakeloop::{Tool, governed};

use super::{Api, spec, tool};
use crate::{agent, assert_fails, call};

#[tokio::test]
async fn arguments_fill_the_url_and_the_rest_are_the_body_or_the_query() {
    let api = Api::new(|_| "ok").await;
    let arguments = json!({"id": 7, "text": ["a b", "c&d=e"], "channel": null});
    for method in ["POST", "put", "Patch"] {
        assert_eq!(call(&api.tool(method, "/issues/{id}?n={id}"), arguments.clone()).await.unwrap(), "ok");
        let body = json!({"text": ["a b", "c&d=e"], "channel": null});
        assert_eq!(api.last(), (format!("{} /issues/7?n=7", method.to_uppercase()), body));
        assert_eq!(api.header("content-type").unwrap(), "application/json");
    }
    for method in ["GET", "DELETE"] {
        call(&api.tool(method, "/issues/{id}"), arguments.clone()).await.unwrap();
        assert_eq!(api.last(), (format!("{method} /issues/7?text=a+b&text=c%26d%3De"), Value::Null));
    }
    call(&api.tool("GET", "/%7Bid%7D?filter={a:{id}}"), json!({"id": 7})).await.unwrap();
    assert_eq!(api.last().0, "GET /%7Bid%7D?filter={a:7}");
}

#[tokio::test]
async fn an_argument_is_text_in_a_url() {
    let api = Api::new(|_| "ok").await;
    let post = api.tool("POST", "/a/{id}/b?c={id}&d={text}");
    for (id, escaped) in [
        ("x/y?z#w&v=é", "x%2Fy%3Fz%23w%26v%3D%C3%A9"),
        ("%2e%2e", "%252e%252e"),
        ("{text}", "%7Btext%7D"),
        (".\t.\r\n", ".%09.%0D%0A"),
    ] {
        call(&post, json!({"id": id, "text": ""})).await.unwrap();
        assert_eq!(api.last().0, format!("POST /a/{escaped}/b?c={escaped}&d="));
    }
    for id in ["..", ".", "", "../admin", "x\\..", "/x"] {
        assert_fails(call(&post, json!({"id": id, "text": ""})).await, "not done", "can't go in a path");
    }
    for id in [Value::Null, json!([1])] {
        assert_fails(call(&post, json!({"id": id, "text": ""})).await, "not done", "`id` must be given");
    }
    assert_fails(call(&post, json!({"id": 1, "text": "x".repeat(100_000)})).await, "not done", "");
    assert_eq!(api.count(), 4);
}

#[tokio::test]
async fn a_model_sets_only_what_it_is_offered() {
    let api = Api::new(|_| "ok").await;
    let post = api.tool("POST", "/{team}").fixed("channel", "#eng").fixed("team", "acme");
    let offered =
        json!({"type": "object", "properties": {"id": {}, "text": {}}, "additionalProperties": false});
    assert_eq!(post.spec().parameters, offered);
    let open = ToolSpec::new("list", "Lists.", json!({"additionalProperties": true}));
    let list = Http::new(open, "GET", format!("{}/?state=open", api.url)).unwrap().fixed("channel", "eng");
    for (tool, name) in [(&post, "channel"), (&post, "blocks"), (&list, "channel"), (&list, "state")] {
        assert_fails(call(tool, json!({name: "x"})).await, "not done", &format!("\"{name}\" can't be set"));
    }
    assert_eq!(api.count(), 0);

    call(&post, json!({"text": "hi"})).await.unwrap();
    assert_eq!(api.last(), ("POST /acme".into(), json!({"text": "hi", "channel": "#eng"})));
    call(&list, json!({"author": "x"})).await.unwrap();
    assert_eq!(api.last().0, "GET /?state=open&author=x&channel=eng");
}

#[tokio::test]
async fn an_escaped_argument_cannot_ping_a_channel() {
    let api = Api::new(|_| "ok").await;
    let post = api.tool("POST", "/").escape("text").unwrap().escape("id").unwrap();
    call(&post, json!({"text": "<!channel> &lt;", "id": [{"a": "<"}], "channel": "<"})).await.unwrap();
    assert_eq!(
        api.last().1,
        json!({"text": "&lt;!channel&gt; &amp;lt;", "id": [{"a": "&lt;"}], "channel": "<"})
    );
}

#[tokio::test]
async fn in_a_wake_it_is_sent_once_with_its_entity_and_its_key() {
    let (api, agent) = (Api::new(|_| "ok").await, agent().await);
    let (post, turn) = (governed(api.tool("POST", "/repos/{entity}")), agent.next_turn().await);
    for _ in 0..2 {
        assert_eq!(turn.call(&post, json!({"text": "hi"})).await.unwrap(), "ok");
    }
    assert_eq!((api.count(), api.last()), (1, ("POST /repos/e".into(), json!({"text": "hi"}))));
    assert_eq!(api.header("idempotency-key"), Some(turn.actions()[0].key.to_string()));
    assert_fails(call(&post, json!({})).await, "not done", "`{entity}` can't be filled");
}

#[tokio::test]
async fn a_mistaken_setting_is_named() {
    let api = Api::new(|_| "ok").await;
    let post = || api.tool("POST", "/{isue}");
    let new = |method, url| Http::new(spec(), method, url).unwrap_err().to_string();
    for (error, cause) in [
        (new("FETCH", "http://localhost"), "must be GET, POST"),
        (new("GET", "localhost/a"), "a full http"),
        (new("GET", "http://{id}.localhost"), "path or query"),
        (new("GET", "http://localhost{id}"), "path or query"),
        (post().check().unwrap_err().to_string(), "`{isue}` is neither"),
        (post().escape("txet").unwrap_err().to_string(), "in the tool's schema"),
        (post().succeeds_if("ok", true).unwrap_err().to_string(), "begin with a slash"),
        (post().header("a", "b\nc").unwrap_err().to_string(), "does not allow"),
    ] {
        assert!(error.contains(cause), "{error}");
    }
    assert_fails(call(&post(), json!({})).await, "not done", "`{isue}` is neither");
    tool("GET", &format!("{}/{{entity}}/{{id}}", api.url)).check().unwrap();
}
