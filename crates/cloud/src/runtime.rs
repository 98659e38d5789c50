//! Asynchronous work, run from blocking code.

use crate::Error;

/// Signing in is rare, so each time has a runtime of its own, and none idles in between.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> Result<T, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error::credentials(format!("signing in cannot be started: {error}")))?;
    let result = runtime.block_on(work);
    // A request that has been given up on may still be waiting.
    runtime.shutdown_background();
    Ok(result)
}
