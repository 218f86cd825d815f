//! The `kubectl nodemaint` plugin.

fn main() -> std::process::ExitCode {
    nodemaint::run_cli()
}
