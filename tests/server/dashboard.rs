//! The dashboard's pages, as a browser is sent them.

mod access;
mod browser;
mod example;
mod pages;
mod runs;
mod together;

use reqwest::{Method, StatusCode};
use wakeloop::testing::suite::Turn;

use crate::site::{OWNER, Site};

const ENTITY: &str = "/entity?agent=agent&id=e";
const FIRST_WAKE: &str = "/wake?agent=agent&entity=e&number=1";

impl Site {
    async fn visit(&self, token: &str, path: &str) -> (StatusCode, String) {
        let response = self.request(Method::GET, path).bearer_auth(token).send().await.unwrap();
        (response.status(), response.text().await.unwrap())
    }

    /// A page that the owner must be able to see.
    async fn page(&self, path: &str) -> String {
        let (status, page) = self.visit(OWNER, path).await;
        assert_eq!(status, StatusCode::OK, "{page}");
        page
    }

    /// Starts an entity, and waits for it to be in a wake.
    async fn awake(&self, entity: &str) -> Turn {
        self.process.start(entity).await.unwrap();
        self.process.wake(entity).await.unwrap();
        self.process.turn().await
    }
}

#[track_caller]
fn shows(page: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(page.contains(part), "{part} is not in {page}"));
}

#[track_caller]
fn hides(page: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(!page.contains(part), "{part} is in {page}"));
}

/// Where the link with these words leads, from the router's root.
#[track_caller]
fn link(page: &str, words: &str) -> String {
    let (before, _) = page.split_once(&format!("\">{words}")).expect("there should be such a link");
    let address = before.rsplit_once("href=\"").unwrap().1;
    format!("/{}", address.replace("&#38;", "&").replace("&amp;", "&"))
}
