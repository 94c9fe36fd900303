//! TLS, with certificates that are made on the spot.

use std::path::Path;
use std::process::Command;

use wakeloop::store::Database;

use crate::opening::assert_refused;
use crate::servers::{Postgres, program};
use crate::{POSTGRES, execute, full_wake, process};

/// Makes `name.pem` and `name.key`.
fn certify(folder: &Path, name: &str, arguments: &str) {
    // An empty configuration, since the system's may mark every certificate as an authority.
    std::fs::write(folder.join("config"), "[req]\ndistinguished_name = name\n[name]\n").unwrap();
    let arguments = format!(
        "req -config config -x509 -days 1 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name}
         -keyout {name}.key -out {name}.pem {arguments}"
    );
    let mut openssl = Command::new(program("openssl"));
    let made = openssl.args(arguments.split_whitespace()).current_dir(folder).output().unwrap();
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
}

#[tokio::test]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn verify_full_accepts_only_the_right_name_from_the_right_authority() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for authority in ["ours", "other"] {
        certify(folder, authority, "-addext basicConstraints=critical,CA:TRUE");
    }
    certify(folder, "right", "-CA ours.pem -CAkey ours.key -addext subjectAltName=IP:127.0.0.1");
    certify(folder, "misnamed", "-CA ours.pem -CAkey ours.key -addext subjectAltName=DNS:db.invalid");

    let mut postgres = Postgres::start("");
    let plain = postgres.url("postgres");
    execute(&plain, "ALTER SYSTEM SET ssl = on").await;
    postgres.server.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 trust");
    let mut serve = |name: &str| {
        for (ours, theirs) in [("pem", "data/server.crt"), ("key", "data/server.key")] {
            postgres.server.write(theirs, std::fs::read(folder.join(name).with_extension(ours)).unwrap());
        }
        postgres.restart();
    };
    let trusting = |url: &str, authority: &str| {
        format!("{url}?sslmode=verify-full&sslrootcert={}/{authority}.pem", folder.display())
    };

    serve("misnamed");
    assert_refused(&trusting(&plain, "ours"), &["certificate not valid for name"]).await;
    serve("right");
    assert_refused(&trusting(&plain, "other"), &["certificate", "UnknownIssuer"]).await;
    assert_refused(&trusting(&plain, "missing"), &["sslrootcert", "No such file"]).await;
    assert_refused(&format!("{plain}?sslmode=disable"), &["no encryption"]).await;
    assert_refused(&trusting(&POSTGRES.url("postgres"), "ours"), &["does not support TLS"]).await;
    let (process, _) = process(Database::postgres(&trusting(&plain, "ours")).await.unwrap()).await;
    full_wake(&process, "e", "news").await;
}
