//! What goes wrong, and how often.

use fastrand::Rng;

/// What can befall one call to the store.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    CrashBefore,
    CrashAfter,
    /// The process dies, and its request reaches the store some time later.
    CrashWithRequestInFlight,
    FreezeBefore,
    FreezeAfter,
    LostRequest,
    LostReply,
    SlowRequest,
}

impl Fault {
    pub(crate) const ALL: [Self; 8] = [
        Self::CrashBefore,
        Self::CrashAfter,
        Self::CrashWithRequestInFlight,
        Self::FreezeBefore,
        Self::FreezeAfter,
        Self::LostRequest,
        Self::LostReply,
        Self::SlowRequest,
    ];
}

/// The default is no fault at all.
#[derive(Default)]
pub(crate) struct Faults {
    /// The chance of each kind, for each call.
    per_call: [f64; Fault::ALL.len()],
    /// The chance of a clock jump, and of a graceful restart, whenever time passes.
    pub(crate) jump: f64,
    pub(crate) restart: f64,
    only: Option<(Fault, u64)>,
}

impl Faults {
    /// Each seed leaves some kinds out and makes others common, since an even mix hides what one kind does.
    pub(crate) fn drawn(seed: u64) -> Self {
        let mut rng = Rng::with_seed(!seed);
        let mut chance = || rng.choice([0.0, 0.002, 0.01, 0.03]).unwrap();
        Self { per_call: Fault::ALL.map(|_| chance()), jump: chance(), restart: chance(), only: None }
    }

    /// One fault, at the write with this number.
    pub(crate) fn only(fault: Fault, write: u64) -> Self {
        Self { only: Some((fault, write)), ..Self::default() }
    }

    /// `write` is the call's number among the writes, if it is one.
    pub(crate) fn draw(&self, rng: &mut Rng, write: Option<u64>) -> Option<Fault> {
        let mut roll = rng.f64();
        let drawn = Fault::ALL.into_iter().zip(self.per_call).find(|(_, chance)| {
            roll -= chance;
            roll < 0.0
        });
        drawn
            .map(|(fault, _)| fault)
            .or(self.only.filter(|(_, at)| Some(*at) == write).map(|(fault, _)| fault))
    }
}
