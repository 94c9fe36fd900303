//! Keeps arithmetic off the async threads, in pieces of bounded size.

use std::cmp::Reverse;

use tokenizers::Encoding;
use tokio::sync::Semaphore;
use wakeloop::model::Error;

use crate::Fault;

/// For the whole process. One job's matrix products use every core, and a second fills the gaps between them.
static JOBS: Semaphore = Semaphore::const_new(2);
/// The size of a batch, padding included.
const BATCH_TOKENS: usize = 1024;

pub(crate) async fn run<T: Send + 'static>(
    job: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Result<T, Error> {
    let turn = JOBS.acquire().await.map_err(Error::transient)?;
    let done = tokio::task::spawn_blocking(move || {
        // Held by the job, which outlives a caller that gives up.
        let _turn = turn;
        job()
    });
    done.await.map_err(Error::transient)?.map_err(|fault| Error::BadRequest(fault.to_string()))
}

/// A row of numbers for each input, in order. Each batch waits its turn, so a long call holds up no short one.
pub(crate) async fn in_batches(
    inputs: Vec<Encoding>,
    compute: impl Fn(&[Encoding]) -> Result<Vec<Vec<f32>>, Fault> + Clone + Send + 'static,
) -> Result<Vec<Vec<f32>>, Error> {
    let mut rows = vec![Vec::new(); inputs.len()];
    let mut inputs: Vec<_> = inputs.into_iter().enumerate().collect();
    inputs.sort_by_key(|(_, input)| Reverse(input.len()));

    while let Some(longest) = inputs.first().map(|(_, input)| input.len().max(1)) {
        // Padding costs as much as text, so much shorter inputs wait for a batch of their own.
        let alike = inputs.partition_point(|(_, input)| input.len() * 4 >= longest * 3);
        let size = alike.min(BATCH_TOKENS / longest).max(1);
        let (places, batch): (Vec<_>, Vec<_>) = inputs.drain(..size).unzip();
        let compute = compute.clone();
        for (place, row) in places.into_iter().zip(run(move || compute(&batch)).await?) {
            if !row.iter().all(|number| number.is_finite()) {
                return Err(Error::BadRequest("the model's weights give numbers that are not finite".into()));
            }
            rows[place] = row;
        }
    }
    Ok(rows)
}
