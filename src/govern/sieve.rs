use async_trait::async_trait;
use serde_json::Value;

use crate::domain::action::Status;
use crate::domain::clock::Clock;

/// Takes out of an effect's result or error what the audit trail must not keep. The caller still gets all of it.
#[async_trait]
pub(crate) trait Sieve: std::fmt::Debug + Send + Sync {
    /// What is left. A string stays one.
    async fn sift(&self, result: Value, clock: &dyn Clock) -> Value;
}

impl dyn Sieve {
    pub(super) async fn sift_status(&self, status: Status, clock: &dyn Clock) -> Status {
        let reason =
            async |why: String| self.sift(why.into(), clock).await.as_str().unwrap_or_default().into();
        match status {
            Status::Done(result) => Status::Done(self.sift(Value::clone(&result), clock).await.into()),
            Status::NotDone(why) => Status::NotDone(reason(why).await),
            Status::Unknown(why) => Status::Unknown(reason(why).await),
            other => other,
        }
    }
}
