//! Notices that go out by webhook.

use std::collections::BTreeMap;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use wakeloop::notice::{Notice, Notify as _, Webhook};
use wakeloop::{Action, server};

use crate::site::{Site, client};

const SECRET: &str = "whsec_dHdlbnR5LWZpdmUgYnl0ZXMgb2Yga2V5Lg==";
const TEXT: &str = "<!channel> R&D says <https://example.com|click> ✓";

/// A real notice, of a request to post [`TEXT`].
async fn notice() -> Notice {
    let (tell, mut heard) = mpsc::unbounded_channel();
    let person = move |notice| std::future::ready(tell.send(notice).map_err(Into::into));
    let site = Site::new().await;
    let process = site.world.started(|builder| builder.notify(person)).await;
    let turn = process.next_turn().await;
    turn.act_in_vain(Action::new("post", TEXT).needs_approval()).await.unwrap_err();
    process.succeed(turn).await;
    loop {
        tokio::select! {
            notice = heard.recv() => return notice.unwrap(),
            () = tokio::time::sleep(std::time::Duration::from_millis(50)) => site.world.clock.advance("1s"),
        }
    }
}

/// A server that gives every request this status, repeats what it was trusted with, and points elsewhere.
async fn receiver(status: StatusCode) -> (String, mpsc::UnboundedReceiver<(HeaderMap, String)>) {
    let (tell, heard) = mpsc::unbounded_channel();
    let receive = async move |uri: Uri, headers: HeaderMap, body: String| {
        let echo = format!("no_service at {uri} for {:?}", headers.get("x-pager").map(|it| it.to_str()));
        tell.send((headers, body)).unwrap();
        (status, [("location", "/elsewhere")], echo)
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(receive)).into_future());
    (origin, heard)
}

#[tokio::test]
async fn a_notice_is_posted_as_json_whose_text_stays_text_in_slack() {
    let ((url, mut heard), notice) = (receiver(StatusCode::OK).await, notice().await);
    let webhook = Webhook::new(url).unwrap().secret_header("x-pager", "key-1234\n").unwrap();
    webhook.notify(notice.clone()).await.unwrap();

    let (headers, body) = heard.recv().await.unwrap();
    let sent = ["webhook-id", "content-type", "x-pager"].map(|name| headers[name].to_str().unwrap());
    assert_eq!(sent, [&notice.id, "application/json", "key-1234"]);
    assert!(!headers.contains_key("webhook-signature"));
    let action = notice.action.unwrap();
    let text = "&lt;!channel&gt; R&amp;D says &lt;https://example.com|click&gt; ✓";
    let expected = json!({
        "id": notice.id, "at": notice.at, "agent": "agent", "entity": "e", "action": action,
        "kind": "approval", "type": "notice.approval", "plain_text": notice.text,
        "text": format!(r#"[agent e] needs approval for "post" "{text}" (id {action})"#),
        "mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
    });
    assert_eq!(serde_json::from_str::<Value>(&body).unwrap(), expected);
}

#[tokio::test]
async fn any_other_answer_is_a_failure_that_gives_no_secret_away() {
    let notice = notice().await;
    for status in [StatusCode::TEMPORARY_REDIRECT, StatusCode::NOT_FOUND, StatusCode::TOO_MANY_REQUESTS] {
        let (origin, heard) = receiver(status).await;
        let webhook = Webhook::new(format!("{origin}/T1/hush?sig=hush-too")).unwrap();
        let webhook = webhook.secret_header("x-pager", "hush-three").unwrap();
        let error = webhook.notify(notice.clone()).await.unwrap_err();
        let said = format!("{error} {webhook:?}");
        assert!(
            said.contains(status.as_str()) && said.contains("no_service") && !said.contains("hush"),
            "{said}"
        );
        assert_eq!(heard.len(), 1);
    }
    let mistakes =
        [Webhook::new("chat.example/hush"), Webhook::new("http://127.0.0.1").unwrap().signed("hush!")];
    for mistake in mistakes {
        assert!(!mistake.unwrap_err().to_string().contains("hush"));
    }
}

#[tokio::test]
async fn a_signed_notice_that_is_tried_twice_is_taken_once() {
    let incoming = server::Webhook::standard("notices", SECRET).entity("desk").starts_entities();
    let site = Site::with(|builder| builder, |server| server.webhook(incoming)).await;
    let (unsigned, notice) = (Webhook::new(format!("{}/hooks/notices", site.url)).unwrap(), notice().await);
    assert!(unsigned.notify(notice.clone()).await.unwrap_err().to_string().contains("401"));
    let signed = unsigned.signed(SECRET).unwrap();
    for _ in 0..2 {
        signed.notify(notice.clone()).await.unwrap();
    }
    let [only] = &site.process.signals("desk", 10).await.unwrap()[..] else { panic!("there should be one") };
    assert_eq!((&*only.signal.kind, &only.signal.id), ("notices:notice.approval", &Some(notice.id)));
}

#[tokio::test]
#[ignore = "run scripts/test-clients"]
async fn the_official_library_believes_a_signed_notice() {
    let ((url, mut heard), notice) = (receiver(StatusCode::NO_CONTENT).await, notice().await);
    Webhook::new(url).unwrap().signed(SECRET).unwrap().notify(notice.clone()).await.unwrap();
    let (headers, body) = heard.recv().await.unwrap();
    let headers = BTreeMap::from_iter(headers.iter().map(|(name, it)| (name.as_str(), it.to_str().unwrap())));
    let verified = client("signatures.py", &["verify", SECRET, &body, &json!(headers).to_string()]).await;
    assert_eq!(serde_json::from_str::<Value>(&verified).unwrap()["id"], notice.id);
}
