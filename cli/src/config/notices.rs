//! `[notices]`.

use toml::Spanned;
use wakeloop::notice::{self, Notify};

use super::mistake::{At as _, Mistake, refuse, span};
use super::place::Place;
use super::reach::{Target, section_with_reach};
use super::settings::Settings as _;
use super::value::{Key, Variable};

section_with_reach! {
    Notices {
        secret_env: Key<Variable>,
    }
}

impl Notices {
    pub(super) fn receiver(section: &Spanned<Self>, place: &Place) -> Result<Box<dyn Notify>, Mistake> {
        let notices = section.get_ref();
        match notices.reach().target(place)?.ok_or("notices need a `command` or a `url`").at(section)? {
            Target::Program(program) => {
                refuse(
                    [span(&notices.secret_env)],
                    "this goes with `url`: a command's secrets are in `pass_env`",
                )?;
                Ok(Box::new(notice::Command::new(program)))
            }
            Target::Endpoint { url, headers } => {
                refuse([span(&notices.max_bytes)], "this goes with `command`")?;
                let webhook = notice::Webhook::new(url.get_ref())
                    .at(&url)?
                    .try_given(&headers, |webhook, header| {
                        webhook.secret_header(&header.name, &header.value)
                    })?
                    .try_given(&place.either(&None, &notices.secret_env)?, notice::Webhook::signed)?;
                Ok(Box::new(webhook))
            }
        }
    }
}
