use crate::folder::Folder;

#[test]
fn completions_need_no_file() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(Folder::new().ok(&["completions", shell]).contains("wakeloop"));
    }
}
