//! The `kubectl nodemaint` plugin.

fn main() -> std::process::ExitCode {
    nodemaint::cli::main()
}
