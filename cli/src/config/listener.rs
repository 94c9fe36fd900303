//! One server for all the files that name an address.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use wakeloop::server::{self, Listening, Token};

use super::File;
use super::mistake::{Mistake, Span, span};
use super::server::{Grant, Server};
use super::value::{Variable, value};
use super::worker::Worker;
use crate::Failure;

pub(crate) struct Listener<'a> {
    pub(crate) address: &'a str,
    workers: Vec<(&'a Worker<'a>, &'a Server, Span)>,
}

/// A token that was made up, for the files that name this variable or none.
pub(crate) struct Login {
    variable: Option<Variable>,
    secret: String,
}

impl Login {
    pub(crate) fn invitation(&self, address: SocketAddr) -> String {
        let why = self.variable.as_ref().map_or("no token is set".into(), |it| format!("{it} is not set"));
        format!(
            "As {why}, one was made up for this run. Log in at http://{address}/login#token={}",
            self.secret
        )
    }
}

impl<'a> Listener<'a> {
    pub(crate) fn all(workers: &'a [Worker<'a>]) -> Vec<Self> {
        let mut by_address = BTreeMap::<_, Vec<_>>::new();
        for worker in workers {
            if let Some(section) = &worker.file.document.server {
                let server = section.get_ref();
                let at = span(&server.listen).unwrap_or(section.span());
                by_address.entry(server.address()).or_default().push((worker, server, at));
            }
        }
        by_address.into_iter().map(|(address, workers)| Self { address, workers }).collect()
    }

    pub(crate) fn agents(&self) -> String {
        Vec::from_iter(self.workers.iter().map(|(worker, ..)| worker.file.name())).join(", ")
    }

    pub(crate) async fn bind(&self) -> Result<(Listening, Vec<Login>), Failure> {
        let (server, logins) = self.server()?;
        Ok((server.bind(self.address).await.map_err(|error| self.blame(&error))?, logins))
    }

    /// With one more token, which has every role.
    pub(crate) async fn bind_for_parent(&self, secret: &str) -> Result<Listening, Failure> {
        let agents = self.workers.iter().flat_map(|(worker, ..)| worker.served_names()).collect();
        let server = self.server()?.0.token(Grant::application(secret.into()).token(agents));
        server.bind(self.address).await.map_err(|error| self.blame(&error))
    }

    /// Binds to any port of its host, since its own may be held by the agent that is being checked.
    pub(super) async fn try_binding(&self) -> Result<(), Failure> {
        let unknown = |cause| self.blame(&server::Error::Listen { address: self.address.into(), cause });
        let mut found = tokio::net::lookup_host(self.address).await.map_err(unknown)?;
        let any_port = found.next().map(|it| SocketAddr::new(it.ip(), 0).to_string()).unwrap_or_default();
        self.server()?.0.bind(&any_port).await.map(drop).map_err(|error| self.blame(&error))
    }

    fn server(&self) -> Result<(server::Server, Vec<Login>), Failure> {
        let (mut server, mut logins) = (server::Server::new(), Vec::new());
        let mut grants = Vec::<(Grant, Vec<String>)>::new();
        let mut audience = None;
        for (worker, section, _) in &self.workers {
            let file = worker.file;
            if let Some(given) = &section.audience {
                if *audience.get_or_insert(given.get_ref()) != given.get_ref() {
                    let why = "another file gives the server at this address another audience";
                    return Err(file.blame(Mistake::new(given.span(), why)));
                }
                server = server.audience(given.get_ref());
            }
            server = match file.remote().filter(|_| !file.is_control_only()) {
                Some(remote) => server.remote(worker.handle.clone(), remote.clone()),
                None => server.agent(worker.handle.clone()),
            };
            server = worker.runs.iter().cloned().fold(server, server::Server::kernel);
            server =
                worker.tasks.iter().cloned().fold(server, |server, (handle, card)| server.a2a(handle, card));
            let library = file.skills().map(|skills| skills.library(&worker.handle));
            server = library.into_iter().fold(server, server::Server::skills);
            if let Some(memory) = file.locate(file.memory(!file.is_control_only()))? {
                server = server.memory(file.name(), memory);
            }
            for webhook in &file.document.webhooks {
                server = server.webhook(file.locate(webhook.build(file.name(), &file.place))?);
            }
            for grant in Self::grants(file, section, &mut logins)? {
                match grants.iter_mut().find(|(other, _)| *other == grant) {
                    Some((_, agents)) => agents.extend(worker.served_names()),
                    None => grants.push((grant, worker.served_names())),
                }
            }
        }
        let tokens = grants.into_iter().map(|(grant, agents)| grant.token(agents));
        Ok((tokens.fold(server, server::Server::token), logins))
    }

    fn grants(file: &File, section: &Server, logins: &mut Vec<Login>) -> Result<Vec<Grant>, Failure> {
        let listed = section.tokens.iter().map(|token| token.grant(&file.place));
        let mut grants = file.locate(listed.collect::<Result<Vec<_>, _>>())?;
        if section.has_owner() {
            let variable = value(&section.token_env);
            let made_up = logins.iter().find(|login| login.variable.as_ref() == variable);
            let secret = match variable.and_then(Variable::read).or(made_up.map(|login| login.secret.clone()))
            {
                Some(secret) => secret,
                None => {
                    let secret = Token::random_secret().map_err(Failure::failed)?;
                    logins.push(Login { variable: variable.cloned(), secret: secret.clone() });
                    secret
                }
            };
            grants.push(Grant::owner(secret));
        }
        Ok(grants)
    }

    /// At the last token or webhook that the error names, or else at the address.
    fn blame(&self, error: &server::Error) -> Failure {
        let message = error.to_string();
        let parts = self.workers.iter().flat_map(|(worker, server, _)| {
            let owner = span(&server.token_env).map(|at| ("the token", Grant::OWNER, at));
            let tokens = server.tokens.iter().map(|it| ("the token", &it.name));
            let webhooks = worker.file.document.webhooks.iter().map(|it| ("the webhook", &it.name));
            let named =
                tokens.chain(webhooks).map(|(kind, name)| (kind, name.get_ref().as_str(), name.span()));
            owner.into_iter().chain(named).map(|part| (worker.file, part))
        });
        let mut named = parts.filter(|(_, (kind, name, _))| {
            message.starts_with(kind) && message.contains(&format!("{name:?}"))
        });
        let address = self.workers.first().map(|(worker, _, at)| (worker.file, at.clone()));
        match named.next_back().map(|(file, (.., at))| (file, at)).or(address) {
            Some((file, at)) => file.blame(Mistake::new(at, &message)),
            None => Failure::config(message),
        }
    }
}
