use wakeloop::agent::Command;
use wakeloop::testing::suite::World;
use wakeloop::wake::Cause;
use wakeloop::{Handle, Limits, Outcome, Profile, Program, WakeRecord};

use super::{Family, script};
use crate::world;

async fn handle(world: &World, program: Program) -> Handle {
    let limits = Limits::default().timeout("2m").lease("1h");
    world.builder(Command::new(program)).limits(limits).first_wake("0s").build().await.unwrap()
}

async fn first_wake(handle: &Handle, entity: Profile, id: &str) -> WakeRecord {
    handle.start(entity).await.unwrap();
    handle.finished(id, 1).await.unwrap();
    handle.wake_record(id, 1).await.unwrap().unwrap()
}

fn output(record: WakeRecord) -> String {
    record.detail.unwrap().output.clone()
}

async fn wake(program: Program) -> WakeRecord {
    first_wake(&handle(&world().await, program).await, "e".into(), "e").await
}

#[tokio::test]
async fn it_reads_the_report_and_what_it_prints_is_the_output() {
    let record = wake(script(r#"echo "$WAKELOOP_ENTITY $WAKELOOP_WAKE $WAKELOOP_ATTEMPT"; cat"#)).await;
    assert_eq!(record.outcome, Outcome::Succeeded);
    let report = record.detail.as_ref().unwrap().input.trim_end().to_owned();
    assert!(!report.is_empty());
    assert_eq!(output(record), format!("e 1 1\n{report}"));
}

#[tokio::test]
async fn its_output_is_bounded_and_holds_no_secret() {
    let program = script("echo $TOKEN; yes | head -c 1000000").secret_env("TOKEN", "hush-hush");
    let record = wake(program.max_bytes(11)).await;
    assert_eq!(output(record), "***\ny\n[cut: only the first 11 bytes were read]");
}

#[tokio::test]
async fn it_is_told_of_a_dry_run_and_a_preview() {
    let handle = handle(&world().await, script("echo dry=$WAKELOOP_DRY_RUN")).await;
    assert_eq!(output(first_wake(&handle, "live".into(), "live").await), "dry=");
    assert_eq!(output(first_wake(&handle, Profile::from("dry").dry_run(true), "dry").await), "dry=1");
    assert_eq!(output(handle.preview("live").await.unwrap()), "dry=1");
}

#[tokio::test]
async fn a_failing_exit_fails_the_wake_with_the_end_of_standard_error() {
    let program =
        script("yes | head -c 100000 >&2; echo no credit on $KEY >&2; exit 2").secret_env("KEY", "hush");
    let Outcome::Failed { error, .. } = wake(program).await.outcome else { panic!("it did not fail") };
    assert!(error.contains("exit status: 2") && error.ends_with("no credit on ***\""), "{error}");
}

#[tokio::test]
async fn it_dies_with_its_group_at_the_wakes_timeout() {
    let (world, mut family) = (world().await, Family::new());
    let handle = handle(&world, family.program()).await;
    handle.start("e").await.unwrap();
    family.starts().await;
    world.clock.advance("2m");
    let outcome = handle.finished("e", 1).await.unwrap().outcome;
    assert!(matches!(outcome, Outcome::Failed { cause: Cause::Timeout, .. }), "{outcome:?}");
    family.dies().await;
}
