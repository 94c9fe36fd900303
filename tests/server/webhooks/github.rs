//! Deliveries with the fields and the bulk of GitHub's. The server's benchmark uses them too.

use hmac::{Hmac, KeyInit as _, Mac as _};
use serde_json::{Value, json};

/// From the example in GitHub's page on validating deliveries.
pub(crate) const SECRET: &str = "It's a Secret to Everybody";

pub(crate) fn signature(body: &[u8]) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes()).unwrap().chain_update(body);
    format!("sha256={}", const_hex::encode(mac.finalize().into_bytes()))
}

fn linked(mut object: Value, path: &str, links: &str) -> Value {
    object["url"] = format!("https://api.github.com/{path}").into();
    object["node_id"] = "MDEwOlJlcG9zaXRvcnkxMjM0NTY3ODk=".into();
    for link in links.split_whitespace() {
        object[format!("{link}_url")] = format!("https://api.github.com/{path}/{link}{{/id}}").into();
    }
    object
}

fn user(login: &str) -> Value {
    let user = json!({
        "login": login, "id": 20_000_001, "type": "User", "site_admin": false, "gravatar_id": "",
        "avatar_url": "https://avatars.githubusercontent.com/u/20000001?v=4",
        "html_url": format!("https://github.com/{login}"),
    });
    let links = "followers following gists starred subscriptions organizations repos events received_events";
    linked(user, &format!("users/{login}"), links)
}

fn repository(full_name: &str) -> Value {
    let (owner, name) = full_name.split_once('/').unwrap();
    let repository = json!({
        "id": 180_000_001, "name": name, "full_name": full_name, "private": false, "owner": user(owner),
        "html_url": format!("https://github.com/{full_name}"), "description": "The public API", "fork": false,
        "created_at": "2024-02-01T09:00:00Z", "updated_at": "2026-01-05T11:00:00Z", "pushed_at": "2026-01-05T11:00:00Z",
        "homepage": null, "size": 4_100, "stargazers_count": 12, "watchers_count": 12, "language": "Rust",
        "has_issues": true, "has_projects": true, "has_downloads": true, "has_wiki": true, "has_pages": false,
        "forks_count": 3, "mirror_url": null, "archived": false, "disabled": false, "open_issues_count": 7,
        "license": null, "forks": 3, "open_issues": 7, "watchers": 12, "default_branch": "main",
    });
    let links =
        "forks keys collaborators teams hooks issue_events events assignees branches tags blobs git_tags
        git_refs trees statuses languages stargazers contributors subscribers subscription commits git_commits
        comments issue_comment contents compare merges archive downloads issues pulls milestones notifications
        labels releases deployments git ssh clone svn";
    linked(repository, &format!("repos/{full_name}"), links)
}

/// The payload of `issue_comment`, of about 9 KB.
pub(crate) fn comment(full_name: &str, text: &str) -> Value {
    let (page, path) =
        (format!("https://github.com/{full_name}/issues/7"), format!("repos/{full_name}/issues/7"));
    let (at, reactions) = ("2026-01-05T12:00:00Z", linked(json!({"total_count": 0, "+1": 0}), &path, ""));
    let label = linked(json!({"id": 1, "name": "bug", "color": "d73a4a", "default": true}), &path, "");
    let issue = json!({
        "id": 440_000_007, "number": 7, "title": "Login fails", "state": "open", "locked": false, "html_url": page,
        "user": user("reporter"), "labels": [label], "assignee": null, "assignees": [], "milestone": null,
        "comments": 1, "created_at": at, "updated_at": at, "closed_at": null, "author_association": "NONE",
        "body": "Since the last release, logging in gives an empty page. ".repeat(5), "reactions": reactions,
    });
    let comment = json!({
        "id": 490_000_001, "html_url": format!("{page}#issuecomment-490000001"), "user": user("maintainer"),
        "created_at": at, "updated_at": at, "author_association": "MEMBER", "body": text, "reactions": reactions,
    });
    json!({
        "action": "created",
        "issue": linked(issue, &path, "repository labels comments events timeline"),
        "comment": linked(comment, &path, "issue"),
        "repository": repository(full_name),
        "sender": user("maintainer"),
    })
}
