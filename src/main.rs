//! The `shardframe` command.

use std::process::ExitCode;

// With `python` on, the library has set it already.
#[cfg(not(feature = "python"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    shardframe::cli::main(std::env::args_os()).into()
}
