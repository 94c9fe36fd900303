//! Throwaway servers on free loopback ports.

#![allow(dead_code, reason = "several binaries include this file, and each uses a part")]

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt as _, PermissionsExt as _, chown};
use std::os::unix::process::CommandExt as _;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

const NOBODY: u32 = 65_534;

/// A program on the `PATH`, or where Debian or Homebrew keeps it.
pub(crate) fn program(name: &str) -> PathBuf {
    let homes = ["/usr/lib/postgresql", "/opt/homebrew/opt", "/usr/local/opt"];
    let versions = homes.into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let mut folders = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    folders.extend(versions.map(|version| version.path().join("bin")).chain(["/usr/sbin".into()]));
    let found = folders.into_iter().map(|folder| folder.join(name)).find(|path| path.exists());
    found.unwrap_or_else(|| panic!("{name} is not installed: `scripts/install-servers` installs it"))
}

/// A process with a port and a folder of its own.
pub(crate) struct Server {
    pub(crate) port: u16,
    pub(crate) folder: PathBuf,
    /// Variables such as `A=1`, for the next [`start`](Self::start).
    pub(crate) environment: Vec<String>,
    command: Vec<String>,
    /// Removes the folder when this process ends, however it ends.
    janitor: Child,
    running: Option<Child>,
}

impl Server {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap().keep();
        // Postgres refuses to run as root.
        if is_root() {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let janitor = shell(&folder, r#"read _; sleep 1; rm -rf "$PWD""#).spawn().unwrap();
        Self { port, folder, environment: Vec::new(), command: Vec::new(), janitor, running: None }
    }

    /// Starts the program, and waits until it listens.
    pub(crate) fn run(&mut self, name: &str, arguments: &str) {
        let program = program(name).display().to_string();
        self.command = [program].into_iter().chain(arguments.split_whitespace().map(Into::into)).collect();
        self.start();
    }

    /// Starts it again after a [`stop`](Self::stop).
    pub(crate) fn start(&mut self) {
        // The shell ends the server once its input closes, so that a killed test leaves nothing behind.
        // SIGKILL would leave Postgres's children and shared memory.
        let signal = if self.command[0].ends_with("/postgres") { "QUIT" } else { "KILL" };
        let script = format!(r#"exec >> log 2>&1; env "$@" & read _; kill -{signal} $!; wait"#);
        let mut shell = shell(&self.folder, &script);
        self.running = Some(shell.args(&self.environment).args(&self.command).spawn().unwrap());
        self.wait_until(|| TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    /// Ends it at once, as a crash would.
    pub(crate) fn stop(&mut self) {
        self.running.take().map(|mut shell| shell.wait().unwrap());
    }

    /// Puts a file in its folder that only it can read.
    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let (path, owner) = (self.folder.join(name), self.folder.metadata().unwrap());
        std::fs::write(&path, content).unwrap();
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o600)).unwrap();
        chown(&path, Some(owner.uid()), None).unwrap();
    }

    fn wait_until(&self, ready: impl Fn() -> bool) {
        let waited = (0..3_000).any(|_| ready() || (std::thread::sleep(Duration::from_millis(20)), false).1);
        assert!(waited, "the server did not start: {:?}", std::fs::read_to_string(self.folder.join("log")));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
        _ = self.janitor.wait();
    }
}

fn is_root() -> bool {
    tempfile::tempfile().unwrap().metadata().unwrap().uid() == 0
}

fn unprivileged(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(folder).stdout(Stdio::null()).process_group(0);
    command
}

fn shell(folder: &Path, script: &str) -> Command {
    let mut command = unprivileged("bash", folder);
    command.args(["-c", script, "bash"]).stdin(Stdio::piped());
    command
}

pub(crate) struct Postgres {
    pub(crate) server: Server,
    databases: AtomicU32,
}

impl Postgres {
    /// A new cluster with Postgres's own defaults, but for `settings` such as `"-c max_connections=300"`.
    pub(crate) fn start(settings: &str) -> Self {
        let mut server = Server::new();
        let initdb =
            ["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
        assert!(unprivileged(program("initdb"), &server.folder).args(initdb).status().unwrap().success());
        server.run(
            "postgres",
            &format!("-D data -h 127.0.0.1 -p {} -k {} {settings}", server.port, server.folder.display()),
        );
        let this = Self { server, databases: 0.into() };
        this.wait_until_ready();
        this
    }

    /// Crashes it if it is running, and brings it back.
    pub(crate) fn restart(&mut self) {
        self.server.stop();
        self.server.start();
        self.wait_until_ready();
    }

    pub(crate) fn wait_until_ready(&self) {
        let ready = || {
            Command::new(program("pg_isready"))
                .args(["-qd", &self.url("postgres")])
                .status()
                .unwrap()
                .success()
        };
        self.server.wait_until(ready);
    }

    pub(crate) fn url(&self, database: &str) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{database}", self.server.port)
    }

    /// The URL of a new, empty database.
    pub(crate) async fn database(&self) -> String {
        let name = format!("d{}", self.databases.fetch_add(1, Ordering::Relaxed));
        let mut admin =
            <sqlx::PgConnection as sqlx::Connection>::connect(&self.url("postgres")).await.unwrap();
        sqlx::raw_sql(sqlx::AssertSqlSafe(format!("CREATE DATABASE {name}")))
            .execute(&mut admin)
            .await
            .unwrap();
        self.url(&name)
    }
}

/// A Redis that keeps nothing on disk, and its URL.
pub(crate) fn redis() -> (Server, String) {
    let mut server = Server::new();
    server.run(
        "redis-server",
        &format!("--bind 127.0.0.1 --port {} --dbfilename none --appendonly no", server.port),
    );
    let url = format!("redis://127.0.0.1:{}", server.port);
    (server, url)
}
