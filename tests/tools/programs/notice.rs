use serde_json::Value;
use wakeloop::notice::Command;
use wakeloop::{Transcript, Wake};

use super::Folder;
use crate::world;

#[tokio::test]
async fn a_notice_is_one_line_of_json_and_is_tried_until_the_program_exits_with_zero() {
    let (folder, world) = (Folder::new(), world().await);
    let asking = |wake: Wake| async move {
        _ = wake.ask("Ship it?\nOr not?").await;
        Ok(Transcript::new("Asked."))
    };
    let second_time_lucky = folder.script("cat >>$WAKELOOP_ENTITY; [ $(wc -l <$WAKELOOP_ENTITY) -gt 1 ]");
    let builder = || world.builder(asking).first_wake("0s").notify(Command::new(second_time_lucky.clone()));
    builder().control_only().build().await.unwrap().start("e").await.unwrap();
    for tries in [1, 2, 2] {
        builder().build().await.unwrap().run_due().await.unwrap();
        assert_eq!(folder.lines("e").len(), tries);
        world.clock.advance("15m");
    }
    let lines = folder.lines("e");
    assert_eq!(lines[0], lines[1]);
    let notice: Value = serde_json::from_str(&lines[0]).unwrap();
    assert_eq!([&notice["kind"], &notice["entity"]], ["question", "e"]);
    assert!(notice["text"].as_str().unwrap().contains("Ship it?"));
}
