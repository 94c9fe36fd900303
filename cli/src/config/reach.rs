//! The keys that say how to reach something outside: a program to run, or a URL to call.

use std::path::{Path, PathBuf};

use toml::Spanned;
use wakeloop::Program;

use super::mistake::{At as _, Mistake, Span, at_most_one, refuse, span};
use super::place::Place;
use super::settings::Settings as _;
use super::value::{Key, Named, Variable, value};

pub(super) struct Reach<'a> {
    pub(super) command: &'a Key<Vec<String>>,
    pub(super) env: &'a Named<String>,
    pub(super) pass_env: &'a [Spanned<Variable>],
    pub(super) folder: &'a Key<PathBuf>,
    pub(super) url: &'a Key<String>,
    pub(super) url_env: &'a Key<Variable>,
    pub(super) headers: &'a Named<String>,
    pub(super) headers_env: &'a Named<Variable>,
    pub(super) bearer_env: &'a Key<Variable>,
    pub(super) max_bytes: &'a Key<std::num::NonZeroUsize>,
}

/// Declares a section that has the keys of a [`Reach`] after its own. `#[serde(flatten)]` would lose their lines.
macro_rules! section_with_reach {
    ($name:ident { $($own:tt)* }) => {
        #[derive(serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            $($own)*
            command: super::value::Key<Vec<String>>,
            #[serde(default)]
            env: super::value::Named<String>,
            #[serde(default)]
            pass_env: Vec<toml::Spanned<super::value::Variable>>,
            folder: super::value::Key<std::path::PathBuf>,
            url: super::value::Key<String>,
            url_env: super::value::Key<super::value::Variable>,
            #[serde(default)]
            headers: super::value::Named<String>,
            #[serde(default)]
            headers_env: super::value::Named<super::value::Variable>,
            bearer_env: super::value::Key<super::value::Variable>,
            max_bytes: super::value::Key<std::num::NonZeroUsize>,
        }

        impl $name {
            pub(super) fn reach(&self) -> super::reach::Reach<'_> {
                let Self { command, env, pass_env, folder, url, url_env, .. } = self;
                let Self { headers, headers_env, bearer_env, max_bytes, .. } = self;
                super::reach::Reach {
                    command, env, pass_env, folder, url, url_env, headers, headers_env, bearer_env, max_bytes,
                }
            }
        }
    };
}
pub(super) use section_with_reach;

pub(super) enum Target {
    Program(Program),
    Endpoint { url: Spanned<String>, headers: Vec<Spanned<Header>> },
}

pub(super) struct Header {
    pub(super) name: String,
    pub(super) value: String,
    pub(super) is_secret: bool,
}

impl Reach<'_> {
    /// Where the command or the URL is given, if either is.
    pub(super) fn span(&self) -> Option<Span> {
        span(self.command).or(self.url_span())
    }

    pub(super) fn url_span(&self) -> Option<Span> {
        span(self.url).or(span(self.url_env))
    }

    pub(super) fn target(&self, place: &Place) -> Result<Option<Target>, Mistake> {
        at_most_one([span(self.command), self.url_span()], "`command` and `url`")?;
        if self.command.is_none() {
            let passed = self.pass_env.first().map(Spanned::span);
            refuse([first(self.env), passed, span(self.folder)], "this goes with `command`")?;
        }
        if self.url_span().is_none() {
            refuse(
                [first(self.headers), first(self.headers_env), span(self.bearer_env)],
                "this goes with `url`",
            )?;
        }
        if let Some(command) = self.command {
            return Ok(Some(Target::Program(self.program(command, place)?)));
        }
        let Some(url) = place.either(self.url, self.url_env)? else {
            return refuse([span(self.max_bytes)], "this goes with `command` or `url`").map(|()| None);
        };
        check_url(url.get_ref()).at(&url)?;
        let mut headers = headers(self.headers, self.headers_env, place)?;
        if let Some(variable) = self.bearer_env {
            let value = format!("Bearer {}", place.secret(variable)?);
            headers.push(Spanned::new(
                variable.span(),
                Header { name: "authorization".into(), value, is_secret: true },
            ));
        }
        Ok(Some(Target::Endpoint { url, headers }))
    }

    fn program(&self, command: &Spanned<Vec<String>>, place: &Place) -> Result<Program, Mistake> {
        let (path, arguments) = split(command, place)?;
        let mut program = Program::new(path, arguments).current_dir(self.working_folder(place));
        program.check().at(command)?;
        for (name, value) in self.env {
            program = program.env(name, value.get_ref());
        }
        for variable in self.pass_env {
            program = program.secret_env(&variable.get_ref().0, place.secret(variable)?);
        }
        program.given(self.max_bytes, |program, bytes| program.max_bytes(bytes.get()))
    }

    fn working_folder(&self, place: &Place) -> PathBuf {
        place.path(value(self.folder).map_or(Path::new("."), PathBuf::as_path))
    }

    /// Says what would run, without running it.
    pub(super) fn find_program(&self, place: &Place) -> Result<Option<PathBuf>, Mistake> {
        let Some(command) = self.command else { return Ok(None) };
        let (path, folder) = (split(command, place)?.0, self.working_folder(place));
        if !folder.is_dir() {
            refuse([span(self.folder)], "there is no such folder")?;
        }
        let search = self.env.get("PATH").map(|it| it.get_ref().into()).or_else(|| std::env::var_os("PATH"));
        let why = match (path.is_absolute(), path.exists()) {
            (true, true) => "is not executable",
            (true, false) => "does not exist",
            _ if path.to_string_lossy().contains(' ') => {
                "is not on the PATH: no shell runs, so list each word apart"
            }
            _ => "is not on the PATH: write \"./\" before a program in this file's folder",
        };
        let found = which::which_in(&path, search, folder);
        found.map(Some).map_err(|_| format!("the program {why}")).at(command)
    }
}

/// A bare name is left for the `PATH`.
fn split<'a>(command: &'a Spanned<Vec<String>>, place: &Place) -> Result<(PathBuf, &'a [String]), Mistake> {
    let words = command.get_ref().split_first().filter(|(program, _)| !program.trim().is_empty());
    let (program, arguments) = words.ok_or("a command begins with its program").at(command)?;
    let is_bare = !program.contains(std::path::is_separator);
    Ok((if is_bare { program.into() } else { place.path(program) }, arguments))
}

fn first<T>(values: &Named<T>) -> Option<Span> {
    values.values().next().map(Spanned::span)
}

pub(super) fn headers(
    plain: &Named<String>,
    secret: &Named<Variable>,
    place: &Place,
) -> Result<Vec<Spanned<Header>>, Mistake> {
    let header = |span, name: &String, value, is_secret| {
        Spanned::new(span, Header { name: name.clone(), value, is_secret })
    };
    let plain =
        plain.iter().map(|(name, value)| Ok(header(value.span(), name, value.get_ref().clone(), false)));
    let secret = secret
        .iter()
        .map(|(name, variable)| Ok(header(variable.span(), name, place.secret(variable)?, true)));
    plain.chain(secret).collect()
}

pub(super) fn check_url(url: &str) -> Result<(), &'static str> {
    let url = url.trim().to_lowercase();
    let is_http = url.starts_with("http://") || url.starts_with("https://");
    is_http.then_some(()).ok_or("the URL must begin with http:// or https://")
}
