//! Connections to Redis that mend themselves.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, Shared};
use futures_util::{FutureExt as _, StreamExt as _};
use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ErrorKind, FromRedisValue, IntoConnectionInfo as _,
    Pipeline, ProtocolVersion, RedisError, RedisResult,
};
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::domain::Error;

/// The least time between two attempts to connect.
pub(super) const PAUSE: Duration = Duration::from_millis(250);
/// A connection that does not answer in this time is replaced. A silent subscription is tested as often.
const TIMEOUT: Duration = Duration::from_secs(5);

/// An attempt to connect, which all callers share.
type Dial = Shared<BoxFuture<'static, RedisResult<MultiplexedConnection>>>;

pub(super) struct Link {
    client: Client,
    /// The current connection, and when the next attempt may begin.
    current: Mutex<(Option<Dial>, Instant)>,
}

impl Link {
    pub(super) async fn open(url: &str) -> Result<Self, Error> {
        // Neither the URL nor the parser's message is shown, since either may hold the password.
        let client = client(url.trim()).ok_or_else(|| Error::Open {
            location: "the Redis URL given".into(),
            cause: "it must read redis://user:password@host:6379/0, or rediss:// for TLS, with any / ? # or @ in the password percent-encoded".into(),
        })?;
        let link = Self { client, current: Mutex::new((None, Instant::now())) };
        if let Err(error) = link.attempt::<()>(redis::pipe().ping()).await {
            let (location, cause) = (link.location(), error.to_string());
            if is_misconfigured(&error) {
                return Err(Error::Open { location, cause });
            }
            tracing::warn!(%location, %cause, "cannot reach Redis, so workers rely on polling until it answers");
        }
        Ok(link)
    }

    pub(super) fn database(&self) -> i64 {
        self.client.get_connection_info().redis_settings().db()
    }

    pub(super) fn location(&self) -> String {
        let address = self.client.get_connection_info().addr();
        let scheme = if matches!(address, ConnectionAddr::TcpTls { .. }) { "rediss" } else { "redis" };
        format!("{scheme}://{address}/{}", self.database())
    }

    pub(super) async fn send<T: FromRedisValue>(&self, commands: &Pipeline) -> RedisResult<T> {
        match self.attempt(commands).await {
            // Redis may have restarted, or closed an idle connection, and the caller need not hear of that.
            Err(error) if error.is_io_error() && !error.is_timeout() => {}
            result => return result,
        }
        self.attempt(commands).await
    }

    async fn attempt<T: FromRedisValue>(&self, commands: &Pipeline) -> RedisResult<T> {
        let dial = self.dial().await;
        let result = async { commands.query_async(&mut dial.clone().await?).await }.await;
        // Whatever the error: after a failover, the old connection leads to a replica that refuses every write.
        if result.is_err() {
            self.current.lock().await.0.take_if(|current| current.ptr_eq(&dial));
        }
        result
    }

    async fn dial(&self) -> Dial {
        let (current, allowed) = &mut *self.current.lock().await;
        let new = || {
            let (client, start) = (self.client.clone(), Instant::now().max(*allowed));
            *allowed = start + PAUSE;
            let connecting = async move {
                sleep_until(start).await;
                let config = AsyncConnectionConfig::new()
                    .set_connection_timeout(Some(TIMEOUT))
                    .set_response_timeout(Some(TIMEOUT));
                client.get_multiplexed_async_connection_with_config(&config).await.map_err(without_password)
            };
            connecting.boxed().shared()
        };
        current.get_or_insert_with(new).clone()
    }

    /// Notifies `rung` of each message on the channel, and whenever some may have been missed.
    pub(super) async fn listen(self: Arc<Self>, channel: String, rung: Arc<Notify>) {
        let mut failing = false;
        loop {
            let Err(error) = self.subscribe(&channel, &rung, &mut failing).await;
            if !std::mem::replace(&mut failing, true) {
                let location = self.location();
                tracing::warn!(%location, %error, "cannot hear from Redis, so this worker relies on polling");
            }
            sleep(PAUSE).await;
        }
    }

    async fn subscribe(&self, channel: &str, rung: &Notify, failing: &mut bool) -> RedisResult<Infallible> {
        let connection = in_time(self.client.get_async_pubsub()).await.map_err(without_password)?;
        let (mut requests, mut messages) = connection.split();
        in_time(requests.subscribe(channel)).await?;
        if std::mem::take(failing) {
            tracing::info!(location = %self.location(), "Redis is back");
        }
        rung.notify_one();
        loop {
            match timeout(TIMEOUT, messages.next()).await {
                Ok(Some(_)) => rung.notify_one(),
                Ok(None) => return Err((ErrorKind::Io, "the connection was closed").into()),
                Err(_) => in_time(requests.ping::<()>()).await?,
            }
        }
    }
}

fn client(url: &str) -> Option<Client> {
    // An unescaped / ? or # in the password would turn part of it into the host or port, which errors show.
    let (_, rest) = url.split_once("://")?;
    if rest.split_once(['/', '?', '#']).is_some_and(|(host, after)| !host.is_empty() && after.contains('@')) {
        return None;
    }
    let info = url.into_connection_info().ok()?;
    if matches!(info.addr(), ConnectionAddr::TcpTls { .. }) {
        // Without a default, rustls panics in an application that also builds `ring`. One that is set stays.
        _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    }
    // A server that does not know RESP3 would quote the password in its refusal.
    let settings = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP2);
    let tcp = TcpSettings::default().set_nodelay(true);
    Client::open(info.set_redis_settings(settings).set_tcp_settings(tcp)).ok()
}

async fn in_time<T>(call: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    timeout(TIMEOUT, call).await.map_err(|_| std::io::Error::from(std::io::ErrorKind::TimedOut))?
}

/// The server's answer to `AUTH` may quote the password.
fn without_password(error: RedisError) -> RedisError {
    match error.kind() {
        ErrorKind::AuthenticationFailed if error.to_string().contains("max number of clients") => {
            (ErrorKind::Io, "Redis has too many clients").into()
        }
        kind @ ErrorKind::AuthenticationFailed => (kind, "Redis refused the user name or password").into(),
        _ => error,
    }
}

/// Whether the URL is at fault, so that waiting will not help. The client gives some of these only as text.
fn is_misconfigured(error: &RedisError) -> bool {
    let text = error.to_string();
    matches!(error.kind(), ErrorKind::AuthenticationFailed | ErrorKind::InvalidClientConfig)
        || ["NOAUTH", "Authentication required", "DB index", "invalid peer certificate"]
            .iter()
            .any(|sign| text.contains(sign))
}
