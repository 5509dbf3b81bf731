//! The `loam` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Parsing and evaluation recurse as deep as the language's limits allow.
const STACK_BYTES: usize = 16 << 20;

fn main() -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build()?;
    // Exiting from here waits for no idle thread, and none that is blocked on standard input.
    let work = move || std::process::exit(runtime.block_on(loam::cli::main()));
    let panicked = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work)?.join().is_err();
    std::process::exit(panicked.into())
}
