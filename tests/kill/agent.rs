//! An agent with no memory. After a crash it tries everything again, half the time in other words.

use std::net::SocketAddr;
use std::time::Duration;

use serde_json::json;
use wakeloop::tool::{Context, Governed, from_fn};
use wakeloop::{Action, Agent, BoxError, Transcript, Wake, governed};

use crate::receiver::{Delivery, Message};
use crate::worker::{Inside, Place};

/// The payload of a signal that fails every wake that is shown it.
pub(crate) const POISON: &str = "poison";

/// The news that answers the signal with this id.
pub(crate) fn reply_to(signal: &str) -> String {
    format!("reply to {signal}")
}

pub(crate) struct Courier {
    receiver: SocketAddr,
    reply: Governed,
    seed: u64,
}

impl Courier {
    pub(crate) fn new(receiver: SocketAddr, seed: u64) -> Self {
        let reply = from_fn("reply", "Replies.", move |message: Message, context: Context| {
            deliver(receiver, context.key().unwrap().to_string(), message)
        });
        Self { receiver, reply: governed(reply).subject(["news"]), seed }
    }

    /// Acts with no subject, so that other words are another action.
    async fn post(&self, wake: &Wake, kind: &str, message: Message) {
        let action = Action::new(kind, json!(message));
        _ = wake.perform(action, |permit| deliver(self.receiver, permit.key.to_string(), message)).await;
    }
}

#[async_trait::async_trait]
impl Agent for Courier {
    /// Each of the three types of action leans on another rule. Like a model, it goes on after a denial.
    async fn run(&self, wake: Wake) -> Result<Transcript, BoxError> {
        let _inside = Inside::enter(Place::wake(&wake));
        let mut rng = fastrand::Rng::with_seed(self.seed ^ wake.number() ^ u64::from(wake.attempt()) << 32);
        let usual = |news| Message { news, words: "as usual".into() };
        let mut loosely = |news| match wake.attempt() > 1 && rng.bool() {
            true => Message { news, words: format!("in wording {}", rng.u32(..)) },
            false => usual(news),
        };

        // Reworded with no subject: held back while the same wake goes on.
        let digest = loosely(format!("digest {} of {}", wake.number(), wake.entity()));
        self.post(&wake, "digest", digest).await;
        for signal in wake.signals() {
            if signal.payload == POISON {
                return Err("the signal is poison".into());
            }
            let id = signal.id.as_deref().unwrap();
            // Reworded on one subject, and repeated word for word: both held back in later wakes too.
            _ = wake.call(&self.reply, json!(loosely(reply_to(id)))).await;
            self.post(&wake, "forward", usual(format!("copy of {id}"))).await;
        }
        Ok(Transcript::new("Delivered."))
    }
}

/// The pauses are the way there and back, so that a kill can fall on either side of the delivery.
async fn deliver(receiver: SocketAddr, key: String, message: Message) -> Result<(), BoxError> {
    const ONE_WAY: Duration = Duration::from_millis(2);
    let _inside = Inside::enter(Place::Effect);
    tokio::time::sleep(ONE_WAY).await;
    Delivery { key, message }.send(receiver).await?;
    tokio::time::sleep(ONE_WAY).await;
    Ok(())
}
