//! Accepting connections, within bounds that keep strangers from starving the wakes.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// Also how long a connection may idle. Proxies usually give up on theirs after a minute, and must do so first.
const TIME_FOR_HEADERS: Duration = Duration::from_secs(75);
const MAX_CONNECTIONS: u64 = 20_000;

/// Serves until `closing`, and then until the requests that are under way are answered. Dropping it cuts them off.
pub(super) async fn serve(mut listener: TcpListener, router: Router, closing: CancellationToken) {
    let (room, mut connections) = (Arc::new(Semaphore::new(most_connections())), JoinSet::new());
    loop {
        let next = async {
            (room.clone().acquire_owned().await, axum::serve::Listener::accept(&mut listener).await)
        };
        let Some((place, (stream, _))) = closing.run_until_cancelled(next).await else { break };
        let talking = talk(stream, router.clone(), closing.clone());
        connections.spawn(async move { (talking.await, drop(place)) });
        while connections.try_join_next().is_some() {}
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

/// Half the files that the process may open. The rest are for the store, models and programs.
fn most_connections() -> usize {
    #[cfg(unix)]
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let files = None::<u64>;
    files.map_or(MAX_CONNECTIONS, |files| (files / 2).min(MAX_CONNECTIONS)) as usize
}

/// A connection's errors are its client's to see.
async fn talk(stream: TcpStream, router: Router, closing: CancellationToken) {
    _ = stream.set_nodelay(true);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(TIME_FOR_HEADERS);
    let mut connection =
        std::pin::pin!(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)));
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}
