//! Delegations, and work that is done under them.

mod chains;
mod runs;

use wakeloop::identity::{Delegation, Identity, Mandate, Rights, Role};
use wakeloop::testing::ManualClock;

fn operator() -> Rights {
    Rights::default().role(Role::Operator)
}

/// A trusted key called `ops`, and two that it knows.
struct Keys {
    ops: Identity,
    bot: Identity,
    scout: Identity,
    trusted: Mandate,
}

impl Keys {
    fn on(clock: &ManualClock) -> Self {
        let [ops, bot, scout] = [(); 3].map(|()| Identity::generate().unwrap().with_clock(clock.clone()));
        Self { trusted: Mandate::trusting("ops", ops.public_key(), operator()), ops, bot, scout }
    }

    /// From `ops` to `bot`, for an hour.
    fn chain(&self, rights: Rights) -> Delegation {
        self.ops.delegate("bot", self.bot.public_key(), rights, "1h").unwrap()
    }

    /// From there on to `scout`, for longer.
    fn onward(&self, chain: &Delegation, rights: Rights) -> Delegation {
        self.bot
            .holding(chain.clone())
            .unwrap()
            .delegate("scout", self.scout.public_key(), rights, "2h")
            .unwrap()
    }

    fn mandate(&self, chain: &Delegation) -> Mandate {
        chain.verify(&self.trusted).unwrap()
    }
}
