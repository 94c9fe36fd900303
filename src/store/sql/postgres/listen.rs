//! Hearing of other processes' changes through `LISTEN`, on a connection outside the pool.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use sqlx::PgPool;
use sqlx::postgres::{PgListener, PgPoolOptions};

use super::Server;
use crate::domain::Id;
use crate::domain::clock::Timestamp;
use crate::store::Hints;

const CHANNEL: &str = "wakeloop";
/// How long our own notification may take to come back.
const ECHO: Duration = Duration::from_secs(5);
/// After this much silence the connection is tested, since a firewall may have dropped it without a word.
const SILENCE: Duration = Duration::from_mins(1);

/// Who sends it, so that they can ignore it; when the agent is due; and its name.
pub(super) fn payload(sender: u64, due_at: Timestamp, agent: &Id) -> String {
    format!("{sender} {} {agent}", due_at.as_microsecond())
}

pub(super) async fn run(pool: PgPool, server: Arc<Server>, hints: Hints) {
    let options = PgPoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None);
    let own = options.connect_lazy_with((*pool.connect_options()).clone());
    while !pool.is_closed() {
        let pause = match listen(&own, &pool, &server, &hints).await {
            Ok(()) => {
                tracing::info!(
                    "LISTEN hears nothing, as behind a transaction pooler, so workers rely on polling"
                );
                Duration::from_mins(10)
            }
            Err(error) => {
                tracing::debug!(%error, "lost the LISTEN connection");
                Duration::from_secs(1)
            }
        };
        tokio::time::sleep(pause).await;
    }
}

/// Returns `Ok` if notifications do not arrive.
async fn listen(own: &PgPool, pool: &PgPool, server: &Server, hints: &Hints) -> Result<(), sqlx::Error> {
    let mut listener = PgListener::connect_with(own).await?;
    let (us, mut heard) = (server.sender.to_string(), false);
    // A pooler keeps a LISTEN on a connection that others use, so the test is made on a channel of our own.
    let probe = format!("{CHANNEL}_{us}");
    listener.listen(&probe).await?;
    loop {
        sqlx::raw_sql(sqlx::AssertSqlSafe(format!("NOTIFY {probe}, '{us}'"))).execute(pool).await?;
        let mut patience = ECHO;
        while let Ok(notification) = tokio::time::timeout(patience, listener.recv()).await {
            match *Vec::from_iter(notification?.payload().splitn(3, ' ')) {
                [sender] if sender == us => {
                    if !heard {
                        listener.listen(CHANNEL).await?;
                    }
                    (patience, heard) = (SILENCE, true);
                    server.keeps_sessions.store(true, Ordering::Relaxed);
                }
                [sender, micros, agent] if sender != us => {
                    let due_at =
                        micros.parse().ok().and_then(|micros| Timestamp::from_microsecond(micros).ok());
                    due_at.zip(Id::new(agent).ok()).inspect(|(due_at, agent)| hints.announce(agent, *due_at));
                }
                _ => {}
            }
        }
        if patience == ECHO {
            return if heard {
                Err(std::io::Error::from(std::io::ErrorKind::TimedOut).into())
            } else {
                Ok(())
            };
        }
    }
}
