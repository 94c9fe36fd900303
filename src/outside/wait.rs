//! How long an HTTP server asks to be left alone.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::HeaderMap;

/// Reads a count of seconds, which may have a fraction.
pub(crate) fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let millis = header(headers, "retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
    let until_date = || Some(until(date(headers, "retry-after")?, headers));
    millis.or_else(|| seconds(header(headers, "retry-after")?)).or_else(until_date)
}

/// The wait for a spent quota, which GitHub and others give as the Unix time of its reset.
pub(crate) fn quota_reset(headers: &HeaderMap) -> Option<Duration> {
    header(headers, "x-ratelimit-remaining").filter(|left| *left == "0")?;
    let reset = Timestamp::from_second(header(headers, "x-ratelimit-reset")?.parse().ok()?).ok()?;
    Some(until(reset, headers)).filter(|wait| !wait.is_zero())
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn date(headers: &HeaderMap, name: &str) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(header(headers, name)?).ok()
}

fn until(then: Timestamp, headers: &HeaderMap) -> Duration {
    #[expect(clippy::disallowed_methods, reason = "a server's date is real time, whatever our clock says")]
    let now = date(headers, "date").unwrap_or_else(Timestamp::now);
    then.duration_since(now).try_into().unwrap_or_default()
}
