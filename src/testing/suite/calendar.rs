use std::collections::BTreeSet;

use super::{Process, World, mins};
use crate::domain::clock::{Clock, Moment, Timestamp};
use crate::wake::Chooser;
use crate::{Builder, Calendar, FollowUp, Outcome, Policy, Profile, Signal, Trigger};

/// The clock begins at noon on Monday 5 January 2026.
fn at(day_and_time: &str) -> Timestamp {
    format!("2026-01-{day_and_time}Z").parse().unwrap()
}

fn daily() -> Calendar {
    Calendar::default().appointment("stand-up", "0 9 * * *")
}

fn nights() -> Calendar {
    Calendar::default().quiet("22:00", "7am").spread("0s")
}

/// The pace calls for no wake within a test.
fn slow(builder: Builder, calendar: Calendar) -> Builder {
    builder.cadence("30d", "30d").calendar(calendar)
}

async fn next(process: &Process) -> (Timestamp, Chooser) {
    process.status("e").await.unwrap().next_wake.map(|next| (next.at, next.by)).unwrap()
}

pub(super) async fn an_appointment_outlasts_a_failure_and_missed_ones_count_once(world: World) {
    let process = world.started(|b| slow(b, daily())).await;
    assert_eq!(next(&process).await, (at("06T09:00"), Chooser::Appointment));
    process.finish(process.next_turn().await, |turn| turn.fail("it broke")).await;
    assert_eq!(next(&process).await, (at("06T09:00:30"), Chooser::Appointment));

    world.clock.advance_to(at("09T10:00"));
    let turn = process.turn().await;
    assert_eq!(turn.report().matches(r#"the appointment "stand-up""#).count(), 1);
    assert_eq!(process.succeed(turn).await.trigger, Trigger::Appointment);
    assert_eq!(next(&process).await.0, at("10T09:00"));
}

pub(super) async fn a_new_calendar_or_a_restart_makes_up_for_nothing(world: World) {
    let process = world.started(|b| slow(b, daily())).await;
    world.clock.advance_to(at("05T15:00"));
    process.edit(Profile::new("e").calendar(daily().appointment("lunch", "0 13 * * *"))).await.unwrap();
    assert_eq!(next(&process).await.0, at("06T09:00"));

    process.stop("e").await.unwrap();
    world.clock.advance_to(at("08T10:00"));
    world.scope(Policy::default()).start("e").await.unwrap();
    assert_eq!(next(&process).await, (at("08T10:15"), Chooser::Start));
}

pub(super) async fn field_case_18_quiet_hours_hold_back_all_that_may_not_break_them(world: World) {
    let calendar = nights().appointment("backup", "0 3 * * *");
    let process = world.started(|b| b.cadence("11h", "11h").calendar(calendar)).await;
    world.clock.advance_to(at("05T23:30"));
    process.wake_with("e", Signal::new("hook", 1)).await.unwrap();
    process.add_follow_up("e", FollowUp::new("Late already.", at("05T21:00"))).await.unwrap();
    assert_eq!(next(&process).await, (at("06T03:00"), Chooser::Appointment));

    process.wake("e").await.unwrap();
    let record = process.succeed(process.turn().await).await;
    assert_eq!((record.number, record.trigger), (1, Trigger::Call));
    assert_eq!(process.succeed(process.next_turn().await).await.trigger, Trigger::Appointment);

    process.edit(Profile::new("e").calendar(nights().quiet_broken_by([]))).await.unwrap();
    assert_eq!(process.wake("e").await.unwrap().due_at, Some(at("06T07:00")));
    process.succeed(process.next_turn().await).await;
    process.succeed(process.next_turn().await).await;
    assert_eq!(next(&process).await, (at("07T07:00"), Chooser::QuietHours));

    process.edit(Profile::new("e").calendar(nights().quiet_broken_by([Trigger::Signal]))).await.unwrap();
    world.clock.advance_to(at("07T01:00"));
    process.wake_with("e", Signal::new("hook", 2)).await.unwrap();
    assert_eq!(process.turn().await.payloads(), [2]);
}

pub(super) async fn field_case_18_a_wake_that_is_claimed_late_waits_for_the_opening(world: World) {
    let process = world.started(|b| b.cadence("9h", "24h").calendar(nights())).await;
    process.start("promised").await.unwrap();
    process.add_follow_up("promised", FollowUp::new("Look.", at("05T20:00"))).await.unwrap();
    world.clock.advance_to(at("05T23:00"));
    for entity in ["e", "promised"] {
        let record = process.finished(entity, 1).await.unwrap();
        assert_eq!(record.outcome, Outcome::Skipped { reason: "quiet hours".into() });
        assert_eq!(record.next.unwrap().at, at("06T07:00"), "for {entity}");
    }
}

pub(super) async fn field_case_18_a_clock_that_jumps_both_ways_brings_no_storm_and_no_stall(world: World) {
    let process = world.started(|b| b.calendar(daily())).await;
    process.add_follow_up("e", FollowUp::new("Look.", at("05T12:05"))).await.unwrap();
    world.clock.jump_to(at("05T12:00").plus(mins(365 * 24 * 60)));
    world.clock.advance("1s");
    process.succeed(process.turn().await).await;
    assert_eq!(process.wait().await, mins(15));
    process.start("new").await.unwrap();

    world.clock.jump_to(at("05T12:00"));
    world.clock.advance("1s");
    for entity in ["e", "new"] {
        while process.status(entity).await.unwrap().next_wake.unwrap().at > at("06T12:01") {
            tokio::task::yield_now().await;
        }
    }
    let upcoming = process.upcoming_wakes("e", 200).await.unwrap();
    assert_eq!((upcoming[0].at, upcoming[0].by), (at("05T12:05"), Chooser::FollowUp));
    assert_eq!(upcoming.iter().find(|it| it.by == Chooser::Appointment).unwrap().at, at("06T09:00"));
}

pub(super) async fn spread_draws_appointments_and_openings_apart(world: World) {
    let ids = || (0..20).map(|number| format!("e{number}"));
    let quiet = Calendar::default().quiet("12:00", "13:00");
    for (agent, calendar, from) in [("a", daily().spread("1h"), "06T09:00"), ("b", quiet, "05T13:00")] {
        let builder = world.named(agent, super::Puppet::default()).calendar(calendar).cadence("1h", "30d");
        let handle = builder.first_wake(if agent == "a" { "9d" } else { "1m" }).build().await.unwrap();
        handle.start_many(ids()).await.unwrap();
        let entities = handle.entities(None, 20).await.unwrap();
        let times = BTreeSet::from_iter(entities.into_iter().map(|it| it.next_wake.unwrap().at));
        assert_eq!(times.range(at(from)..at(from).plus(mins(60))).count(), 20, "{times:?}");
        assert!(times.iter().all(|time| time.subsec_nanosecond() % 1_000 == 0), "stores index microseconds");
    }
}

pub(super) async fn a_process_that_does_not_know_the_calendar_cannot_break_it(world: World) {
    let calendar = nights().appointment("lunch", "5 12 * * *");
    let (control, process) =
        (world.process(Builder::control_only).await, world.process(|b| slow(b, calendar)).await);
    control.start("e").await.unwrap();
    process.resume().await.unwrap();
    let turn = process.next_turn().await;
    assert!(turn.report().contains(r#"the appointment "lunch""#));
    process.succeed(turn).await;

    control.start("e").await.unwrap();
    let upcoming = control.upcoming_wakes("e", 2).await.unwrap();
    assert_eq!((upcoming[0].at, upcoming[1].by), (at("06T12:05"), Chooser::Rhythm));

    world.clock.advance_to(at("05T23:00"));
    control.wake_with("e", Signal::new("hook", 1)).await.unwrap();
    world.clock.advance("1s");
    let record = process.finished("e", 2).await.unwrap();
    assert_eq!(record.outcome, Outcome::Skipped { reason: "quiet hours".into() });
    let turn = process.next_turn().await;
    assert_eq!((world.clock.now(), turn.payloads()), (at("06T07:00"), vec![1.into()]));
}
