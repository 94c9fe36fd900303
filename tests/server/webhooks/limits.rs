//! Size, time, memory, nesting and rate.

use futures_util::future::select_all;
use reqwest::Method;
use tokio::io::{AsyncBufReadExt as _, AsyncWriteExt as _, BufReader};
use tokio::net::TcpStream;

use super::{bearer, comment, from_bearer, from_github, github, site, stored, told};
use crate::site::Site;

const MAX_BODY: usize = 25 << 20;

/// A request with a wrong signature, whose body is still to come.
struct Stranger(BufReader<TcpStream>);

impl Stranger {
    async fn begin(site: &Site, headers: &str) -> Self {
        let stream = TcpStream::connect(site.url.trim_start_matches("http://")).await.unwrap();
        let (mut this, signature) = (Self(BufReader::new(stream)), github::signature(b"another body"));
        let head = format!(
            "POST /hooks/github HTTP/1.1\r\nhost: x\r\nx-hub-signature-256: {signature}\r\n{headers}\r\n\r\n"
        );
        this.send(head.as_bytes()).await;
        this
    }

    /// The server may hang up before all is sent.
    async fn send(&mut self, bytes: &[u8]) {
        _ = self.0.write_all(bytes).await;
    }

    async fn status(&mut self) -> String {
        let mut lines = (&mut self.0).lines();
        loop {
            if let Some(status) = lines.next_line().await.unwrap().unwrap().strip_prefix("HTTP/1.1 ") {
                return status[..3].into();
            }
        }
    }
}

#[tokio::test]
async fn a_body_that_is_too_large_is_refused_as_soon_as_that_is_known() {
    let site = site(github()).await;
    let mut announced = Stranger::begin(&site, &format!("content-length: {}", MAX_BODY + 1)).await;
    assert_eq!(announced.status().await, "413");

    let mut endless = Stranger::begin(&site, "transfer-encoding: chunked").await;
    endless.send(format!("{:x}\r\n{}", 2 * MAX_BODY, " ".repeat(MAX_BODY + 1)).as_bytes()).await;
    assert_eq!(endless.status().await, "413");
}

#[tokio::test]
async fn a_body_that_never_comes_is_given_up_on() {
    let site = site(github()).await;
    let mut slow = Stranger::begin(&site, "content-length: 10\r\nexpect: 100-continue").await;
    assert_eq!(slow.status().await, "100");
    tokio::time::pause();
    assert_eq!(slow.status().await, "408");
}

#[tokio::test]
async fn large_bodies_share_a_bounded_room_that_usual_ones_do_not_need() {
    let site = site(github()).await;
    let (mut strangers, all_but_the_end) = (Vec::new(), vec![b' '; MAX_BODY - 1]);
    for _ in 0..6 {
        let mut stranger = Stranger::begin(&site, &format!("content-length: {MAX_BODY}")).await;
        stranger.send(&all_but_the_end).await;
        strangers.push(stranger);
    }
    let (status, refused, _) = select_all(strangers.iter_mut().map(|it| Box::pin(it.status()))).await;
    assert_eq!(status, "503");
    assert_eq!(told(from_github(&site, "issue_comment", "1", comment())).await, "202 stored");

    strangers.remove(refused);
    strangers[0].send(b" ").await;
    assert_eq!(strangers[0].status().await, "401");
    let large = comment().to_string() + &" ".repeat(10 << 20);
    assert_eq!(told(from_github(&site, "issue_comment", "2", large)).await, "202 stored");
}

#[tokio::test]
async fn a_payload_may_be_nested_a_hundred_levels_deep() {
    let site = site(bearer()).await;
    for (levels, expected) in [(100, "202 stored"), (101, "400 invalid"), (1_000_000, "400 invalid")] {
        assert_eq!(told(from_bearer(&site, "[".repeat(levels) + &"]".repeat(levels))).await, expected);
    }
    assert_eq!(stored(&site).await.len(), 1);
}

#[tokio::test]
async fn only_verified_deliveries_count_towards_the_rate() {
    let site = site(github().rate(1)).await;
    for _ in 0..20 {
        let forged = site.request(Method::POST, "/hooks/github");
        assert_eq!(
            told(forged.header("x-hub-signature-256", github::signature(b"x"))).await,
            "401 unauthorized"
        );
    }
    assert_eq!(told(from_github(&site, "issues", "1", comment())).await, "202 stored");
    let burst = (0..20).map(|_| told(from_github(&site, "issues", "1", comment())));
    assert!(futures_util::future::join_all(burst).await.contains(&"429 rate_limited".into()));
}
