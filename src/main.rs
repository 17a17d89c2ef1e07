//! The `sadopt` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Freed memory goes back to the system at once. Kept for reuse, it adds a tenth to the peak.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    sadopt::cli::run()
}
