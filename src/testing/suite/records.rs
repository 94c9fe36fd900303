//! Reading back, and refusing.

use serde_json::json;

use super::World;
use crate::goal::{Edit, MAX_OPEN};
use crate::heartbeat::Heartbeat;
use crate::store::Latest;
use crate::{Action, Error, Goal, Invalid, Policy, Profile, Signal, Transcript, Wake};

pub(super) async fn listings_page_from_the_newest(world: World) {
    let scope = world.scope(Policy::default());
    let heartbeat = Heartbeat::new(async |wake: Wake| {
        wake.perform(Action::new("post", wake.number()), async |_| Ok(())).await?;
        Ok(Transcript::new("Posted."))
    });
    for _ in 0..5 {
        heartbeat.beat(&scope, "é").await.unwrap();
    }
    let pages =
        [(2.into(), &[5, 4][..]), (Latest::from(2).before(4), &[3, 2]), (Latest::from(9).before(2), &[1])];
    for (page, numbers) in pages.into_iter().chain([(0.into(), &[][..]), (Latest::from(9).before(1), &[])]) {
        assert_eq!(Vec::from_iter(scope.wakes("é", page).await.unwrap().iter().map(|it| it.number)), numbers);
        assert_eq!(
            Vec::from_iter(scope.actions("é", page).await.unwrap().iter().map(|it| it.number)),
            numbers
        );
    }
    let detail = scope.wake_record("é", 3).await.unwrap().unwrap().detail.unwrap();
    assert!(detail.input.starts_with("# Wake 3 of \"é\"") && detail.output == "Posted.");
    assert_eq!(scope.wake_record("é", 6).await.unwrap(), None);

    scope.start_many(["b", "a", "B"]).await.unwrap();
    let ids = async |after| {
        Vec::from_iter(scope.entities(after, 2).await.unwrap().iter().map(|it| it.id.to_string()))
    };
    assert_eq!([ids(None).await, ids(Some("a")).await], [["B", "a"], ["b", "é"]]);
}

pub(super) async fn a_refused_call_writes_nothing(world: World) {
    let scope = world.scope(Policy::default());
    let invalid = |result: Result<(), Error>| {
        if let Err(Error::Invalid(invalid)) = result { Some(invalid) } else { None }
    };
    assert!(matches!(invalid(scope.start_many(["fine", ""]).await), Some(Invalid::Empty { .. })));
    assert!(matches!(invalid(scope.start("line\r").await), Some(Invalid::Unprintable { .. })));
    assert!(matches!(
        invalid(scope.start(Profile::new("e").cadence("2h", "1h")).await),
        Some(Invalid::InvertedWindow { .. })
    ));
    assert!(matches!(
        invalid(scope.start(Profile::new("e").data(json!("x".repeat(1 << 17)))).await),
        Some(Invalid::TooLarge { .. })
    ));
    assert!(matches!(
        invalid(scope.add_goal("e", Goal::new(" ", "Go.")).await.map(drop)),
        Some(Invalid::Empty { .. })
    ));
    assert!(matches!(scope.wake("e").await, Err(Error::UnknownEntity(_))));
    assert!(matches!(scope.complete_goal("e", "goal").await, Err(Error::UnknownEntity(_))));
    assert_eq!(scope.entities(None, 10).await.unwrap(), []);

    for n in 0..MAX_OPEN {
        scope.add_goal("e", Goal::new(n.to_string(), "Go.")).await.unwrap();
    }
    let before = (scope.status("e").await.unwrap(), scope.list_goals("e").await.unwrap());
    let huge = "x".repeat(2 << 20);
    assert!(matches!(
        scope.add_goal_and_wake("e", Goal::new("One more", "Go.")).await,
        Err(Error::Full { .. })
    ));
    assert!(matches!(scope.complete_goal("e", "missing").await, Err(Error::UnknownGoal(_))));
    assert!(
        invalid(scope.update_goal("e", "0", Edit::default().title("New").scratchpad(&huge)).await.map(drop))
            .is_some()
    );
    assert!(invalid(scope.wake_with("e", Signal::new("hook", huge)).await.map(drop)).is_some());
    assert_eq!((scope.status("e").await.unwrap(), scope.list_goals("e").await.unwrap()), before);
}
