//! The `wakeloop` binary.

fn main() -> std::process::ExitCode {
    wakeloop_cli::main()
}
