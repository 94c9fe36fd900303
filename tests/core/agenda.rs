//! Calendars, follow-ups and sources, where the kind of store does not matter.

use wakeloop::heartbeat::Heartbeat;
use wakeloop::source::{Look, MAX_CURSOR, Seen};
use wakeloop::testing::suite::Puppet;
use wakeloop::wake::Chooser;
use wakeloop::{Builder, Calendar, FollowUp, Outcome, Policy, Transcript, Wake};

use crate::{mins, world};

/// The next three appointments in New York, in UTC.
async fn appointments(cron: &str, after: &str) -> Vec<String> {
    let world = world().await;
    world.clock.jump_to(after.parse().unwrap());
    let calendar = Calendar::default().appointment("it", cron);
    let process =
        world.started(|b| b.cadence("30d", "30d").time_zone("America/New_York").calendar(calendar)).await;
    let before = process.status("e").await.unwrap();
    let upcoming = process.upcoming_wakes("e", 3).await.unwrap();
    assert_eq!(process.status("e").await.unwrap(), before);
    for foreseen in &upcoming {
        assert_eq!(foreseen.by, Chooser::Appointment);
        assert_eq!(process.succeed(process.next_turn().await).await.started_at, foreseen.at);
    }
    upcoming.iter().map(|it| it.at.strftime("%a %d %H:%M").to_string()).collect()
}

#[tokio::test]
async fn field_case_17_weekdays_and_skipped_and_repeated_hours_come_once_each_as_foreseen() {
    for (cron, after, expected) in [
        ("0 9 * * 1-5", "2026-01-08T15:00Z", ["Fri 09 14:00", "Mon 12 14:00", "Tue 13 14:00"]),
        ("30 2 * * *", "2026-03-07T00:00Z", ["Sat 07 07:30", "Sun 08 07:00", "Mon 09 06:30"]),
        ("30 1 * * *", "2026-10-31T00:00Z", ["Sat 31 05:30", "Sun 01 05:30", "Mon 02 06:30"]),
    ] {
        assert_eq!(appointments(cron, after).await, expected, "for {cron}");
    }
}

#[tokio::test]
async fn wake_500_knows_what_wake_3_promised() {
    let world = world().await;
    let scope = world.scope(Policy::default());
    let heartbeat = Heartbeat::new(async |wake: Wake| {
        if wake.number() == 3 {
            wake.promise(FollowUp::new("Send the figures.", wake.now() + mins(100)));
        }
        let line = wake.report().lines().find(|line| line.starts_with("- Follow-up"));
        Ok(Transcript::new(line.unwrap_or_default()))
    });
    for number in 1..=500 {
        let entry = heartbeat.beat(&scope, "e").await.unwrap().entry;
        assert_eq!(
            (entry.contains("Send the figures."), entry.contains("OVERDUE")),
            (number > 3, number > 103)
        );
        world.clock.advance("1m");
    }
}

#[tokio::test]
async fn bad_calendars_and_sources_are_refused_by_name() {
    let world = world().await;
    let (builder, still) = (|| world.builder(Puppet::default()), async |_: Look| Ok(Seen::nothing(0)));
    let (calendar, empty) = (|it| builder().calendar(it), Calendar::default);
    let cases: [(Builder, &str); 10] = [
        (calendar(empty().appointment("a", "at nine")), "not a cron expression"),
        (calendar(empty().appointment("a", "* 0 9 * * *")), "more than five fields"),
        (calendar(empty().appointment("a", "0 9 30 2 *")), "not a cron expression"),
        (calendar(empty().quiet("25:00", "7:00")), "not a time of day"),
        (calendar(empty().quiet("7:00", "7:00")), "longer than zero"),
        (calendar(empty().quiet("7:00", "19:00").quiet("19:00", "7:00")), "the whole day"),
        (builder().eagerness(f64::NAN), "eagerness"),
        (builder().check_every("0s"), "check_every"),
        (builder().source("", still), "a source's name"),
        (builder().source("a", still).source("a", still), "its own"),
    ];
    for (builder, cause) in cases {
        let error = builder.build().await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn bad_follow_ups_and_cursors_are_refused_by_name() {
    let bloated = async |_: Look| Ok(Seen::nothing("c".repeat(MAX_CURSOR)));
    let process = world().await.started(|b| b.source("bloated", bloated)).await;
    let promise = |text: &str| FollowUp::new(text, process.now());
    for (entity, follow_up, cause) in [
        ("e", promise(" "), "the promise"),
        ("e", promise(&"p".repeat(501)), "the promise"),
        ("e", promise("Look.").goal("Nope"), "Nope"),
        ("nobody", promise("Look."), "nobody"),
    ] {
        let error = process.add_follow_up(entity, follow_up).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(process.close_follow_up("e", 7).await.unwrap_err().to_string().contains('7'));
    assert!(process.upcoming_wakes("e", 1_001).await.unwrap_err().to_string().contains("1,000"));
    let outcome = process.next_without_a_turn().await.outcome;
    assert!(matches!(outcome, Outcome::Failed { error, .. } if error.contains("its cursor")));
}
