//! `wakeloop run` in the background, and calls to its server.

use reqwest::{Client, RequestBuilder};
use serde_json::Value;

use crate::folder::{Folder, Ran, Running, eventually};
use crate::stand_in::RUNTIME;

/// The start of a file whose one entity wakes at once.
pub(crate) const EAGER: &str = "name = 'a'\nentities = ['e']\ncadence = { first_wake = '0s' }\n";
pub(crate) const ANY_PORT: &str = "[server]\nlisten = '127.0.0.1:0'\n";
pub(crate) const POST: &str = "[[tools]]\nname = 'post'\ndescription = 'Post.'\ncommand = ['tee', '-a', 'posts']\n\
                               parameters = { properties = { text = { type = 'string' } } }\n";

pub(crate) struct Service(pub(crate) Running);

impl Folder {
    pub(crate) fn of(file: impl AsRef<str>) -> Self {
        let folder = Self::new();
        folder.write("wakeloop.toml", file.as_ref());
        folder
    }

    pub(crate) fn run_with(&self, args: &[&str], env: &[(&str, &str)]) -> Ran {
        Running::spawn(self.command(args).envs(env.iter().copied())).wait()
    }

    pub(crate) fn serve(&self, args: &[&str], env: &[(&str, &str)]) -> Service {
        let mut service =
            Service(Running::spawn(self.command(&[&["run"], args].concat()).envs(env.iter().copied())));
        service.says("Running ");
        service
    }

    /// Waits for a wake to be committed.
    pub(crate) fn wake_of(&self, entity: &str, number: u64) -> Value {
        let wakes = || serde_json::from_str::<Vec<Value>>(&self.run(&["wakes", entity, "--json"]).stdout);
        eventually("the wake", || wakes().ok()?.into_iter().find(|wake| wake["number"] == number))
    }

    /// Where each of an entity's actions stands, oldest first.
    pub(crate) fn action_states(&self, entity: &str) -> Vec<String> {
        let mut actions = self.json(&["actions", entity]).as_array().unwrap().clone();
        actions.sort_by_key(|action| action["number"].as_u64());
        actions.iter().map(|action| action["state"].as_str().unwrap().into()).collect()
    }

    pub(crate) fn holds(&self, name: &str) -> String {
        eventually(name, || Some(self.read(name)).filter(|text| text.ends_with('\n')))
    }
}

impl Service {
    /// Waits for these words on standard error, and returns the rest of their line.
    #[track_caller]
    pub(crate) fn says(&mut self, words: &str) -> String {
        eventually(words, || {
            let (ended, said) = (self.0.child.try_wait().unwrap(), self.0.stderr());
            let rest = said.split_once(words).and_then(|(_, rest)| rest.split_once('\n'));
            assert!(rest.is_some() || ended.is_none(), "it ended with: {said}");
            Some(rest?.0.to_owned())
        })
    }

    pub(crate) fn get(&mut self, path: &str) -> RequestBuilder {
        Client::new().get(format!("http://{}{path}", self.says(" at http://")))
    }

    pub(crate) fn post(&mut self, path: &str) -> RequestBuilder {
        Client::new().post(format!("http://{}{path}", self.says(" at http://")))
    }

    /// Sends SIGTERM, and returns all that it printed.
    #[track_caller]
    pub(crate) fn stop(self) -> String {
        self.0.signal("TERM");
        let ran = self.0.wait();
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
        ran.stdout + &ran.stderr
    }
}

pub(crate) fn send(request: RequestBuilder) -> (u16, Value) {
    RUNTIME.block_on(async {
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap_or_default())
    })
}
