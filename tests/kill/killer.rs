//! Starting workers, and choosing the moment of their death.

use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt as _, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::{sleep, timeout};
use wakeloop::store::Scope;

use crate::worker::{Accepted, Note, ORDERS, Orders, Place, send_signal};
use crate::{ENTRY, PATIENCE};

/// One worker's life, up to its kill.
pub(crate) struct Death {
    pub(crate) in_wake: bool,
    pub(crate) in_effect: bool,
    /// The signals that were accepted meanwhile, by the worker or by the parent.
    pub(crate) signals: Vec<Accepted>,
}

/// Kills a new worker a random time after a random number of its notes, and sends a signal meanwhile.
///
/// Counting notes, and not time alone, keeps a slow machine from killing every worker as it boots.
pub(crate) async fn start_and_kill(orders: &Orders, scope: &Scope) -> Death {
    let mut rng = fastrand::Rng::with_seed(orders.seed);
    let (notes, micros) = match rng.u8(..10) {
        0 => (0, rng.u64(..30_000)),
        _ => (rng.usize(1..70), rng.u64(..4_000)),
    };
    let life = async {
        let mut process = Process::start(orders);
        while process.notes.len() < notes {
            assert!(process.listen().await, "a worker ended by itself");
        }
        sleep(Duration::from_micros(micros)).await;
        process.kill().await
    };
    let (notes, signal) = tokio::join!(timeout(PATIENCE, life), send_signal(scope, &mut rng));
    let notes = notes.expect("a worker found nothing to do: every loop is dead");

    let inside = |place| {
        let depth = notes.iter().map(|note| match note {
            Note::Entered(it) if *it == place => 1,
            Note::Left(it) if *it == place => -1,
            _ => 0,
        });
        depth.sum::<i32>() > 0
    };
    let (in_wake, in_effect) = (inside(Place::Wake), inside(Place::Effect));
    let own =
        notes.into_iter().filter_map(|note| if let Note::Accepted(it) = note { Some(it) } else { None });
    Death { in_wake, in_effect, signals: own.chain([signal]).collect() }
}

pub(crate) struct Process {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    notes: Vec<Note>,
}

impl Process {
    pub(crate) fn start(orders: &Orders) -> Self {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", ENTRY, "--nocapture"])
            .env(ORDERS, serde_json::to_string(orders).unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child, notes: Vec::new() }
    }

    /// Reads a line, and returns whether there was one. The test runner's own lines are not notes.
    async fn listen(&mut self) -> bool {
        let line = self.lines.next_line().await.unwrap();
        self.notes.extend(line.iter().filter_map(|line| serde_json::from_str(line).ok()));
        line.is_some()
    }

    /// Sends SIGKILL, and returns all that the worker said.
    async fn kill(mut self) -> Vec<Note> {
        assert_eq!(self.child.try_wait().unwrap(), None, "a worker ended by itself");
        self.child.kill().await.unwrap();
        while self.listen().await {}
        self.notes
    }

    /// Lets the worker run until `work` is done, and then finish its wakes.
    pub(crate) async fn shut_down_after<T>(mut self, work: impl Future<Output = T>) -> T {
        let stdin = self.child.stdin.take();
        let work = async {
            let result = work.await;
            drop(stdin);
            result
        };
        let (result, ()) = tokio::join!(work, async { while self.listen().await {} });
        assert!(self.child.wait().await.unwrap().success(), "the last worker failed");
        result
    }
}
