//! Mistakes in budgets and prices, and calls whose cost is hard to know.

use wakeloop::model::{Delta, Error, Model, Reply, Request};
use wakeloop::testing::ScriptedModel;
use wakeloop::testing::suite::Puppet;
use wakeloop::wake::{Cause, Chooser};
use wakeloop::{Budget, Builder, Outcome, Policy, Price, Profile};

use crate::{soon, world};

fn priced(builder: Builder) -> Builder {
    builder.price("another", Price::per_million(1.0, 2.0))
}

#[tokio::test]
async fn a_mistake_in_a_budget_or_a_price_fails_the_build() {
    let (world, money) = (world().await, Budget::daily().money(1.0));
    let b = || world.builder(Puppet::default());
    let mistakes = [
        (b().budget(money), "needs prices"),
        (b().agent_budget(money), "needs prices"),
        (priced(b()).budget(money).reflect_with(ScriptedModel::default()), "the model \"scripted\""),
        (b().budget(Budget::monthly()), "wakes, tokens or money"),
        (priced(b()).budget(money.money(f64::NAN)), "zero or more"),
        (priced(b()).budget(money.money(-1.0)), "zero or more"),
        (b().price("m", Price::per_million(f64::INFINITY, 1.0)), "zero or more"),
        (b().price("m", Price::per_million(1.0, 1.0).cached(2.0)), "cached input"),
        (b().time_zone("Europe/Atlantis"), "not a time zone"),
        (b().retain("23h"), "a day or longer"),
    ];
    for (builder, cause) in mistakes {
        let error = builder.build().await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let error = world.scope(Policy::default()).start(Profile::new("e").budgets([money])).await.unwrap_err();
    assert!(error.to_string().contains("needs prices"));
    assert!(serde_json::from_str::<Budget>(r#"{"period": "day", "wakes": 9, "mony": 1}"#).is_err());
}

#[tokio::test]
async fn a_worker_without_prices_does_not_run_an_entity_with_a_money_budget() {
    let world = world().await;
    let control = world.process(|b| priced(b).control_only()).await;
    control.start(Profile::new("e").budgets([Budget::daily().money(1.0)])).await.unwrap();
    let worker = world.process(|b| b).await;
    let record = soon(worker.outcome(&worker.wake("e").await.unwrap())).await.unwrap();
    assert!(matches!(record.outcome, Outcome::Failed { error, .. } if error.contains("needs prices")));
}

#[tokio::test]
async fn a_model_without_a_price_is_not_called_and_its_provider_is_not_blamed() {
    let process = world().await.started(|b| priced(b).budget(Budget::daily().money(1.0))).await;
    let (turn, model) = (process.next_turn().await, ScriptedModel::default());
    let error = turn.meter(model.clone()).complete(&Request::new("Hello.")).await.unwrap_err();
    assert!(error.to_string().starts_with("the model was not called: a money budget needs a price for"));
    let record = process.finish(turn, |turn| turn.fail(error)).await;
    assert!(matches!(record.outcome, Outcome::Failed { cause: Cause::Budget, .. }));
    assert_eq!((record.next.unwrap().by, model.requests()), (Chooser::Backoff, vec![]));
}

#[tokio::test]
async fn a_budget_that_no_call_could_fit_says_so() {
    let process = world().await.started(|b| b.budget(Budget::daily().tokens(4_000))).await;
    let (turn, model) = (process.next_turn().await, ScriptedModel::default());
    let error = turn.meter(model.clone()).complete(&Request::new("Hello.")).await.unwrap_err();
    assert!(error.to_string().contains("4000 tokens is less than one call may cost"), "{error}");
    model.say("Hi.");
    turn.meter(model).complete(&Request::new("Hello.").max_tokens(100)).await.unwrap();
}

#[tokio::test]
async fn a_stream_that_fails_after_it_began_stays_charged() {
    struct Overloaded;

    #[async_trait::async_trait]
    impl Model for Overloaded {
        fn name(&self) -> &str {
            "overloaded"
        }

        async fn complete(&self, _: &Request) -> Result<Reply, Error> {
            Err(Error::transient("overloaded"))
        }

        async fn stream(
            &self,
            it: &Request,
            on_delta: &mut (dyn FnMut(Delta) + Send),
        ) -> Result<Reply, Error> {
            on_delta(Delta::Text("Once upon".into()));
            self.complete(it).await
        }
    }

    let process = world().await.started(|b| b.budget(Budget::daily().tokens(100_000))).await;
    let (turn, mut pieces) = (process.next_turn().await, 0);
    turn.meter(Overloaded).stream(&Request::new("Hello."), &mut |_| pieces += 1).await.unwrap_err();
    assert_eq!(pieces, 1);
    assert!(process.spending("e").await.unwrap().day.tokens > 5_096);
}

#[tokio::test]
async fn setting_the_clock_back_neither_refills_a_budget_nor_stalls_it() {
    let world = world().await;
    let scope = world.scope(Policy::default().budget(Budget::daily().wakes(1)));
    let heartbeat = wakeloop::heartbeat::Heartbeat::new(async |_| Ok(wakeloop::Transcript::default()));
    for (time, runs) in
        [("2026-01-05T12:00Z", true), ("2025-06-01T12:00Z", false), ("2025-06-02T00:00Z", true)]
    {
        world.clock.jump_to(time.parse().unwrap());
        assert_eq!(heartbeat.beat(&scope, "e").await.unwrap().outcome == Outcome::Succeeded, runs, "{time}");
    }
}
