//! An agent that is run once, outside any loop.

use std::sync::Arc;

use wakeloop::agent::run_once;
use wakeloop::store::{Database, Scope};
use wakeloop::testing::ScriptedModel;
use wakeloop::{Action, Budget, Kernel, Policy, Transcript, Wake};

async fn scope(policy: Policy) -> Scope {
    Scope::new("desk", Database::memory().await.unwrap(), policy).unwrap()
}

#[tokio::test]
async fn it_is_audited_part_by_part_and_held_to_the_budgets() {
    let scope = scope(Policy::default().budget(Budget::daily().wakes(1))).await;
    let agent = |wake: Wake| async move {
        let part = wake.for_part("team").for_part("writer");
        part.perform(Action::new("post", wake.input()), async |_| Ok(())).await?;
        Ok(Transcript::new("Posted."))
    };
    assert_eq!(run_once(agent, &scope, "e", "Hello.").await.unwrap().output, "Posted.");
    assert_eq!(scope.actions("e", 9).await.unwrap()[0].part.as_deref(), Some("team/writer"));
    assert_eq!(scope.wake_record("e", 1).await.unwrap().unwrap().detail.unwrap().output, "Posted.");

    let refused = run_once(agent, &scope, "e", "Again.").await.unwrap_err().to_string();
    assert!(refused.contains("budget"), "{refused}");
    assert_eq!(
        (scope.actions("e", 9).await.unwrap().len(), scope.status("e").await.unwrap().next_wake),
        (1, None)
    );
}

#[tokio::test]
async fn its_journals_do_not_pile_up() {
    let (scope, model) = (scope(Policy::default()).await, ScriptedModel::default());
    let kernel = Arc::new(Kernel::builder(model.clone()).build().unwrap());
    for _ in 0..7 {
        model.say("Fine.");
        run_once(kernel.clone(), &scope, "e", "Well?").await.unwrap();
    }
    assert_eq!(scope.wakes_with_journals("e").await.unwrap(), [3, 4, 5, 6, 7]);
}
