//! A browser's session: a cookie that stands for a token. It is signed and not stored, so it works on every
//! process of a fleet, and ends when its token is changed.

use axum::Router;
use axum::extract::State;
use axum::http::header::{COOKIE, HOST, SET_COOKIE};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::IntoResponse;
use axum::routing::post;
use hmac::{KeyInit as _, Mac as _};
use subtle::ConstantTimeEq as _;

use super::access::{Access, Caller, bearer, forbidden};
use super::app::App;
use super::problem::Problem;
use crate::domain::Digest;
use crate::domain::clock::{Clock as _, SystemClock};

const LASTS: i64 = 7 * 86_400;
/// Another site can't send a header of its own choosing without our consent, which we never give.
const OUR_SCRIPT: &str = "x-wakeloop";

pub(super) fn routes() -> Router<App> {
    Router::new().route("/session", post(open).delete(close))
}

async fn open(State(app): State<App>, headers: HeaderMap) -> Result<impl IntoResponse, Problem> {
    // A cookie must not prolong itself.
    bearer(&headers).ok_or_else(|| Problem::unauthorized("a session begins with a bearer token"))?;
    let caller = app.identify(&Method::POST, &headers).await?;
    // It would outlast the proof of a key.
    let secret = caller.token.digest().ok_or_else(|| forbidden("a session takes a secret, and not a key"))?;
    Ok(set(&headers, &signed(secret, SystemClock.now().as_second() + LASTS), LASTS))
}

async fn close(headers: HeaderMap) -> Result<impl IntoResponse, Problem> {
    same_site(&headers).map(|()| set(&headers, "", 0))
}

/// With no `Path`, the cookie covers the folder of `/session`, which is wherever the router is mounted.
fn set(headers: &HeaderMap, value: &str, seconds: i64) -> impl IntoResponse + use<> {
    let is_tls = headers.get("origin").is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let secure = if is_tls { "; Secure" } else { "" };
    let cookie = format!("{}={value}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", name(headers));
    (StatusCode::NO_CONTENT, [(SET_COOKIE, cookie)])
}

/// Browsers share cookies among a host's ports, and two servers must not log each other out.
fn name(headers: &HeaderMap) -> String {
    let host = headers.get(HOST).map_or(&[][..], |host| host.as_bytes());
    format!("wakeloop_{:08x}", Digest::of(&[host]).short() as u32)
}

fn signed(secret: &Digest, until: i64) -> String {
    let mac = hmac::Hmac::<sha2::Sha256>::new_from_slice(secret.bytes());
    let tag = mac.map(|mac| const_hex::encode(mac.chain_update(until.to_be_bytes()).finalize().into_bytes()));
    // HMAC takes a key of any length.
    format!("{until}.{}", tag.unwrap_or_default())
}

/// Whose session the request belongs to, if any.
pub(super) fn holder<'a>(
    access: &'a Access,
    method: &Method,
    headers: &HeaderMap,
) -> Result<Option<&'a Caller>, Problem> {
    let (name, now) = (name(headers), SystemClock.now().as_second());
    let lines = headers.get_all(COOKIE).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let holder = Vec::from_iter(lines).join(";").split(';').find_map(|cookie| {
        let value = cookie.trim().strip_prefix(&name)?.strip_prefix('=')?;
        let until = value.split_once('.')?.0.parse().ok().filter(|until| *until > now)?;
        let is_it = |secret: &Digest| bool::from(signed(secret, until).as_bytes().ct_eq(value.as_bytes()));
        access.callers().iter().find(|it| it.token.digest().is_some_and(is_it))
    });
    if holder.is_some() && !method.is_safe() {
        same_site(headers)?;
    }
    Ok(holder)
}

fn same_site(headers: &HeaderMap) -> Result<(), Problem> {
    // The second test holds even if the application around us allows other origins.
    let ours = headers.contains_key(OUR_SCRIPT)
        && headers.get("sec-fetch-site").is_none_or(|it| it == "same-origin");
    if ours {
        Ok(())
    } else {
        Err(forbidden("a session can change things only from the dashboard's own pages"))
    }
}
