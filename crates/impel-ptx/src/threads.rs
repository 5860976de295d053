//! Shares work among as many threads as cargo's job server allows.

use crate::Result;
use jobserver::Client;
use std::{
    io,
    sync::{LazyLock, Mutex, mpsc},
    thread,
};

/// LLVM recurses over long chains of values.
const STACK_BYTES: usize = 64 << 20;

/// The job server that this process was started under.
pub static JOB_SERVER: LazyLock<Option<Client>> = LazyLock::new(|| {
    // SAFETY: rustc never closes the descriptors that it inherits for this, and the client only opens copies of them.
    unsafe { Client::from_env_ext(true) }.client.ok()
});

/// Calls `work` on each item that `produce` hands over, as soon as a thread is free. The results are in no order.
///
/// One thread produces and then works, in the place of the rustc that waits for this one. Each other needs a token.
pub fn map<T: Send, R: Send>(
    produce: impl FnOnce(&mut dyn FnMut(T)) -> Result<()> + Send,
    work: impl Fn(T) -> R + Sync,
) -> Result<Vec<R>> {
    let failed = |error: io::Error| format!("impel cannot start a thread: {error}");
    let mut spare_cores = thread::available_parallelism().map_or(1, usize::from) - 1;
    let server = JOB_SERVER.clone().map_or_else(|| Client::new(spare_cores), Ok).map_err(failed)?;
    let (grant, tokens) = mpsc::channel();
    let requests = server.into_helper_thread(move |token| drop(grant.send(token))).map_err(failed)?;

    let (sender, receiver) = mpsc::channel();
    let (receiver, results) = (Mutex::new(receiver), Mutex::new(Vec::new()));
    let next = || receiver.lock().expect("no thread panics with the lock").recv().ok();
    let drain = &|| {
        while let Some(item) = next() {
            let result = work(item);
            results.lock().expect("no thread panics with the lock").push(result);
        }
    };
    let first = move || {
        let produced = produce(&mut |item| {
            sender.send(item).expect("the receiver outlives the threads");
            if spare_cores > 0 {
                spare_cores -= 1;
                requests.request_token();
            }
        });
        drop(sender);
        drain();
        // That ends `tokens`.
        drop(requests);
        produced
    };
    thread::scope(|scope| {
        let builder = || thread::Builder::new().name("impel-kernels".into()).stack_size(STACK_BYTES);
        let first = builder().spawn_scoped(scope, first).map_err(failed)?;
        for token in tokens {
            let token = token.map_err(failed)?;
            let other = move || {
                drain();
                drop(token);
            };
            builder().spawn_scoped(scope, other).map_err(failed)?;
        }
        first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    Ok(results.into_inner().expect("no thread panics with the lock"))
}
