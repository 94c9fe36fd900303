//! Connecting and migrating, and what is said when that fails.

use tokio::task::JoinSet;
use wakeloop::store::{Database, Scope};
use wakeloop::{Error, Policy};

use crate::servers::{Postgres, Server};
use crate::{POSTGRES, column, execute, full_wake, process};

const PASSWORD: &str = "hunter2";

/// Asserts that the URL is refused with these words, and without the password.
pub(crate) async fn assert_refused(url: &str, words: &[&str]) {
    let error = Database::postgres(url).await.unwrap_err();
    assert!(matches!(error, Error::Open { .. }), "{error}");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{url}: {error}");
    assert!(!format!("{error} {error:?}").contains(PASSWORD), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn twenty_can_migrate_at_once() {
    let url = POSTGRES.database().await;
    // Under this default, one that waited for the lock would not see the tables that were made meanwhile.
    let name = url.rsplit('/').next().unwrap();
    execute(&url, &format!("ALTER DATABASE {name} SET default_transaction_isolation = serializable")).await;
    let boots = JoinSet::from_iter((0..20).map(|n| {
        let url = url.clone();
        async move {
            let scope = Scope::new("agent", Database::postgres(&url).await?, Policy::default())?;
            scope.start(n.to_string()).await.map(|()| scope)
        }
    }));
    let scopes = Result::<Vec<_>, _>::from_iter(boots.join_all().await).unwrap();
    assert_eq!(scopes[0].entities(None, 100).await.unwrap().len(), 20);
}

#[tokio::test]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn a_store_from_a_newer_release_is_refused() {
    let url = POSTGRES.database().await;
    Database::postgres(&url).await.unwrap();
    execute(&url, "INSERT INTO wakeloop_formats VALUES (99)").await;
    let error = Database::postgres(&url).await.unwrap_err();
    assert!(matches!(error, Error::NewerStore { found: 99, .. }), "{error}");
}

#[tokio::test]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn a_refusal_gives_the_place_and_the_cause_but_never_the_password() {
    let mut postgres = Postgres::start("");
    let set_up = [
        &format!("CREATE ROLE app SUPERUSER LOGIN PASSWORD '{PASSWORD}'"),
        "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0",
        "CREATE DATABASE replica",
        "ALTER DATABASE replica SET default_transaction_read_only = on",
    ];
    for sql in set_up {
        execute(&postgres.url("postgres"), sql).await;
    }
    postgres.server.write("data/pg_hba.conf", "host all all 127.0.0.1/32 scram-sha-256");
    postgres.restart();

    let unused = Server::new();
    let [open, closed] = [postgres.server.port, unused.port].map(|port| format!("127.0.0.1:{port}"));
    let refusals = [
        (format!("{PASSWORD}x@{open}/postgres"), [&*open, "password authentication failed"]),
        (format!("x@{open}/postgres?password={PASSWORD}x"), [&open, "password authentication failed"]),
        (format!("{PASSWORD}@{open}/missing"), ["/missing", "does not exist"]),
        (format!("{PASSWORD}@{closed}/postgres"), [&closed, "refused"]),
        (format!("{PASSWORD}@{open}/latin"), ["/latin", "LATIN1, and must be UTF8"]),
        (format!("{PASSWORD}@{open}/replica"), ["/replica", "read-only"]),
    ];
    for (rest, words) in refusals {
        assert_refused(&format!("postgres://app:{rest}"), &words).await;
    }
    let database = Database::postgres(&format!("postgres://app:{PASSWORD}@{open}/postgres")).await.unwrap();
    assert!(!format!("{database:?}").contains(PASSWORD));
}

#[tokio::test]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn a_malformed_url_is_refused_without_being_shown() {
    let place = format!("127.0.0.1:{}", POSTGRES.server.port);
    let urls = [
        String::new(),
        PASSWORD.into(),
        format!("host=127.0.0.1 password={PASSWORD}"),
        format!("mysql://app:{PASSWORD}@{place}/postgres"),
        format!("postgres://app:{PASSWORD}@127.0.0.1:99999/postgres"),
        format!("postgres://app:{PASSWORD}@{place}/postgres?sslmode={PASSWORD}"),
        format!("postgres://app:{PASSWORD}/x@{place}/postgres"),
        // A password with an unescaped @ and /, whose middle reads as a host and whose end as the database.
        format!("postgres://postgres:x@{place}/{PASSWORD}@{place}/postgres"),
    ];
    for url in urls {
        assert_refused(&url, &["postgres://user:password@host", "percent-encoded"]).await;
    }
}

#[tokio::test]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn a_role_that_cannot_create_tables_works_once_they_are_there() {
    let owner = POSTGRES.database().await;
    execute(&owner, "CREATE ROLE humble LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC").await;
    let humble = owner.replace("postgres@", "humble@");
    assert_refused(&humble, &["humble@", "permission denied for schema public"]).await;
    assert_eq!(
        column(&owner, "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'").await,
        [""; 0]
    );

    Database::postgres(&owner).await.unwrap();
    assert_refused(&humble, &["permission denied for table"]).await;
    execute(&owner, "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO humble").await;
    let (process, _) = process(Database::postgres(&humble).await.unwrap()).await;
    full_wake(&process, "e", "news").await;
    assert!(process.forget("e").await.unwrap());
}
