//! Credentials go to their server and nowhere else.

use serde_json::json;
use wakeloop::model::{Error, Provider};

use crate::formats::{KINDS, Kind::*};
use crate::mock::{Answer, KEY, Mock};

/// Every secret of [`guarded`], in each spelling. The last is `admin:p@ss/word` as Basic sends it.
const SECRETS: [&str; 7] =
    [KEY, "team\"token", "p@ss/word", "p%40ss%2Fword", "si/gned", "si%2Fgned", "YWRtaW46cEBzcy93b3Jk"];

fn guarded(mock: &Mock) -> Provider {
    let url = mock.url.replace("//", "//admin:p%40ss%2Fword@") + "/?sig=si%2Fgned";
    mock.model.clone().base_url(url).header("x-team", SECRETS[1])
}

#[tokio::test]
async fn secrets_that_a_server_echoes_reach_no_error() {
    // Gemini's key has a header of its own, so the URL's credentials are sent too.
    let echo = SECRETS.join(" ");
    for answer in [
        Answer::new(401, json!({"error": {"message": echo}})),
        Answer::new(400, &echo),
        Answer::new(422, json!({"detail": [echo]}).to_string().replace('/', "\\/")),
        Answer::ok(json!({"error": {"code": 429, "message": echo}})),
        Answer::ok(json!({"candidates": echo})),
        Answer::ok(Gemini.text(&echo)),
    ] {
        let mut mock = Mock::serve(Gemini, [answer]).await;
        mock.model = guarded(&mock);
        let error = mock.complete().await.unwrap_err().to_string();
        assert!(error.contains(&["***"; SECRETS.len()].join(" ")), "{error}");
    }
}

#[tokio::test]
async fn a_key_is_not_left_half_shown_by_the_cut() {
    for kind in KINDS {
        let mock = Mock::serve(kind, [Answer::new(401, KEY.repeat(1000))]).await;
        let error = mock.complete().await.unwrap_err().to_string();
        assert!(error.contains("***") && !error.contains("key-"), "{error}");
    }
}

#[tokio::test]
async fn debug_shows_only_the_provider_model_and_origin() {
    let mock = Mock::greeting(OpenAi).await;
    let expected =
        format!(r#"Provider {{ provider: "openai", name: "m", origin: Some("{}"), .. }}"#, mock.url);
    assert_eq!(format!("{:?}", guarded(&mock).extra_body(json!({"token": KEY}))), expected);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    for kind in KINDS {
        let elsewhere = Mock::greeting(kind).await;
        let mock = Mock::serve(kind, [Answer::new(307, "").header("location", &elsewhere.url)]).await;
        let result = mock.complete().await;
        assert!(matches!(&result, Err(Error::BadRequest(why)) if why.contains("redirect")), "{result:?}");
        assert_eq!(elsewhere.requests(), 0);
    }
}

#[tokio::test]
async fn a_faulty_setting_fails_before_any_request_without_being_quoted() {
    let mut mock = Mock::greeting(OpenAi).await;
    let sound = || OpenAi.client("m", &mock.url);
    for model in [
        sound().api_key("hush\nhush"),
        sound().header("Bearer hush", "swapped"),
        sound().base_url("admin:hush@nowhere"),
        sound().extra_body(json!("hush")),
        OpenAi.client(" ", &mock.url),
    ] {
        let error = model.check().unwrap_err();
        assert!(matches!(&error, Error::BadRequest(why) if !why.contains("hush")), "{error:?}");
        mock.model = model;
        assert_eq!(mock.complete().await, Err(error));
    }
    assert_eq!(mock.requests(), 0);
}
