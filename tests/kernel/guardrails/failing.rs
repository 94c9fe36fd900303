//! A check that fails blocks, even if its guardrail only flags.

use async_trait::async_trait;
use tokio::sync::Notify;
use wakeloop::BoxError;
use wakeloop::kernel::guardrail::{Detector, Finding, Guardrail, Judge, Models, Place};

use super::*;

/// Behaves as the first word of the text says.
#[derive(Default)]
pub(super) struct Fickle {
    pub(super) hanging: Notify,
}

#[async_trait]
impl Detector for Fickle {
    fn name(&self) -> &str {
        "fickle"
    }

    async fn detect(&self, text: &str, _: &Models) -> Result<Vec<Finding>, BoxError> {
        match text.split(' ').next() {
            Some("err") => Err(format!("could not read {text:?}").into()),
            Some("panic") => panic!("on {text}"),
            Some("stray") => Ok(vec![Finding::new("stray", 0..1_000)]),
            Some("hang") => {
                self.hanging.notify_one();
                std::future::pending().await
            }
            _ => Ok(Vec::new()),
        }
    }
}

#[tokio::test]
async fn an_error_a_panic_or_a_hang_withholds_the_text_and_does_not_quote_it() {
    let cases = [
        ("err", "could not read"),
        ("panic", "it panicked"),
        ("stray", "not in the text"),
        ("hang", "longer than 5s"),
    ];
    for (how, cause) in cases {
        let (rig, fickle) = (Rig::new(&["page(1)", "Fine."]), std::sync::Arc::new(Fickle::default()));
        let guardrail = Guardrail::flag(fickle.clone(), [Place::ToolResults]).timeout("5s");
        let builder = rig.builder().tool(giving("page", format!("{how} {EMAIL}"))).guardrail(guardrail);
        let (run, ()) = tokio::join!(run(builder, "Go"), async {
            if how == "hang" {
                soon(fickle.hanging.notified()).await;
                rig.clock.advance("5s");
            }
        });
        assert_eq!(run.answer(), Ok("Fine."));
        has(rig.last_prompt(), "[withheld: the guardrail `fickle` could not check it]");
        has(remarks(&run)[0], cause);
        lacks(run, EMAIL);
    }
}

#[tokio::test]
async fn a_judge_that_rambles_or_is_down_keeps_a_call_from_running() {
    let (rig, judge) =
        (Rig::new(&[&format!("post({EMAIL}) post(b)"), "Fine."]), Rig::new(&[&format!("{EMAIL}, hm")]));
    let guardrail = Guardrail::flag(Judge::injection(judge.model.clone()), [Place::Actions]);
    let run = run(rig.builder().guardrail(guardrail), "Go").await;
    assert_eq!((&*rig.ran(), remarks(&run).len()), ("", 2));
    lacks(run, EMAIL);
}
