//! A server in a process of its own, and as many deliveries as it will take. The server's benchmark uses this too.

use std::collections::BTreeSet;
use std::io::{BufRead as _, BufReader, Read as _};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use wakeloop::server::{Server, Token, Webhook};
use wakeloop::store::Database;
use wakeloop::{Agent, Builder, Handle, Transcript, Wake, proactive};

use super::github;

pub(crate) const TOKEN: &str = "reader-secret-0123456789";
/// Set for a process that is only to serve the store that it names.
const STORE: &str = "WAKELOOP_FLOOD_STORE";
const NO_ID: &str = "00000000-0000-0000-0000-000000000000";

/// `store` is a Postgres URL or the path of a SQLite file.
pub(crate) async fn builder(store: &str, agent: impl Agent) -> Builder {
    let store = if store.starts_with("postgres:") {
        Database::postgres(store).await
    } else {
        Database::sqlite(store).await
    };
    proactive("agent", agent).store(store.unwrap()).quiet()
}

async fn agent(store: &str) -> Builder {
    builder(store, |_: Wake| async { Ok(Transcript::new("Read them.")) }).await
}

/// In a [`Child`], this serves until the parent is gone. Elsewhere it returns.
pub(crate) async fn serve_if_child() {
    let Ok(store) = std::env::var(STORE) else { return };
    let webhook =
        Webhook::github("github", github::SECRET).entity_at("/repository/full_name").rate(1_000_000);
    let server = Server::new().agent(agent(&store).await.build().await.unwrap()).webhook(webhook);
    let listening = server.token(Token::new("reader", TOKEN)).bind("127.0.0.1:0").await.unwrap();
    println!("\nlistening on {}", listening.address());
    let orphaned = tokio::task::spawn_blocking(|| std::io::stdin().read(&mut [0]));
    listening.serve(async { _ = orphaned.await }).await;
    std::process::exit(0);
}

/// This program again, as a server. Dropping it is `kill -9`.
pub(crate) struct Child {
    pub(crate) address: String,
    process: std::process::Child,
}

impl Child {
    pub(crate) fn spawn(store: &str, arguments: &[&str]) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(arguments).env(STORE, store).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = Self { address: String::new(), process: command.spawn().unwrap() };
        let mut lines = BufReader::new(child.process.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let address = lines.find_map(|line| Some(line.strip_prefix("listening on ")?.to_owned()));
        child.address = address.expect("the server should start");
        child
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = (self.process.kill(), self.process.wait());
    }
}

/// Signed deliveries to many entities in turn, each with a new id.
pub(crate) struct Flood {
    control: Handle,
    /// One for each entity. GitHub does not sign the id, so that is all that changes.
    pub(crate) requests: Vec<String>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    sent: usize,
    accepted: Vec<usize>,
}

impl Flood {
    pub(crate) async fn new(store: &str, entities: usize) -> Arc<Self> {
        let control = agent(store).await.control_only().build().await.unwrap();
        let ids = Vec::from_iter((0..entities).map(|number| format!("acme/repo-{number}")));
        control.start_many(&ids).await.unwrap();
        let request = |id: &String| {
            let body = github::comment(id, "I can see this too, in every browser.").to_string();
            format!(
                "POST /hooks/github HTTP/1.1\r\nx-github-delivery: {NO_ID}\r\nhost: localhost\r\n\
                 x-github-event: issue_comment\r\nx-hub-signature-256: {}\r\n\
                 content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
                github::signature(body.as_bytes()),
                body.len(),
            )
        };
        Arc::new(Self { control, requests: ids.iter().map(request).collect(), tally: Mutex::default() })
    }

    pub(crate) fn accepted(&self) -> usize {
        self.tally.lock().unwrap().accepted.len()
    }

    /// Sends until `enough` resolves, and then kills the server with a delivery underway on each connection.
    pub(crate) async fn pour<T>(
        self: &Arc<Self>,
        server: Child,
        connections: usize,
        enough: impl Future<Output = T>,
    ) -> T {
        let mut senders = JoinSet::new();
        for _ in 0..connections {
            let stream = TcpStream::connect(&server.address).await.unwrap();
            senders.spawn(self.clone().send(stream));
        }
        let result = tokio::select! {
            result = enough => result,
            ended = senders.join_next() => panic!("a connection ended early: {ended:?}"),
        };
        drop(server);
        senders.join_all().await;
        result
    }

    /// Kills the server once it has accepted `count` more.
    pub(crate) async fn pour_for(self: &Arc<Self>, server: Child, connections: usize, count: usize) {
        let goal = self.accepted() + count;
        let enough = async {
            while self.accepted() < goal {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        self.pour(server, connections, enough).await;
    }

    /// HTTP by hand, since the server needs the CPU. It ends when the connection does.
    async fn send(self: Arc<Self>, stream: TcpStream) -> std::io::Result<()> {
        stream.set_nodelay(true)?;
        let (mut stream, mut line) = (tokio::io::BufReader::new(stream), String::new());
        loop {
            let number = {
                let mut tally = self.tally.lock().unwrap();
                tally.sent += 1;
                tally.sent
            };
            let request = &self.requests[number % self.requests.len()];
            stream.write_all(request.replacen(NO_ID, &format!("{number:036}"), 1).as_bytes()).await?;
            let mut length = 0;
            while line != "\r\n" {
                line.clear();
                if stream.read_line(&mut line).await? == 0 {
                    return Ok(());
                } else if let Some(status) = line.strip_prefix("HTTP/1.1 ") {
                    assert!(status.starts_with("202"), "delivery {number} was answered with {status}");
                    self.tally.lock().unwrap().accepted.push(number);
                } else if let Some(bytes) = line.strip_prefix("content-length:") {
                    length = bytes.trim().parse().unwrap();
                }
            }
            line.clear();
            stream.read_exact(&mut vec![0; length]).await?;
        }
    }

    /// Asserts that each delivery that got a 2xx is stored once, for its entity. Returns how many are stored.
    pub(crate) async fn audit(&self) -> usize {
        let mut stored = BTreeSet::new();
        for entity in 0..self.requests.len() {
            for record in self.control.signals(&format!("acme/repo-{entity}"), 10_000).await.unwrap() {
                let number: usize = record.signal.id.as_ref().unwrap().parse().unwrap();
                assert!(number % self.requests.len() == entity && stored.insert(number), "{record:?}");
            }
        }
        let tally = self.tally.lock().unwrap();
        let lost = Vec::from_iter(tally.accepted.iter().filter(|number| !stored.contains(number)));
        assert!(lost.is_empty(), "these got a 2xx and are not in the store: {lost:?}");
        stored.len()
    }
}
