//! Which consequences make `check` fail.

use super::effect::{Certainty, Consequence, Effect, Forecast};

#[derive(Clone, Debug)]
pub(crate) struct Gate {
    effects: Vec<Effect>,
}

/// Every effect that can be certain, but for the loss that a flag has allowed.
impl Default for Gate {
    fn default() -> Self {
        let mut effects = Effect::ALL.to_vec();
        effects.retain(|effect| !matches!(effect, Effect::DataLoss | Effect::Unknown));
        Gate { effects }
    }
}

impl Gate {
    pub fn on(effects: Vec<Effect>) -> Self {
        Gate { effects }
    }

    pub fn is_about(&self, effect: Effect) -> bool {
        self.effects.contains(&effect)
    }

    /// What may or may not happen fails no gate. `unknown` is never certain, so to name it is enough.
    pub fn fails_on(&self, consequence: &Consequence) -> bool {
        let counts = consequence.certainty != Certainty::Maybe || consequence.effect == Effect::Unknown;
        counts && self.is_about(consequence.effect)
    }

    pub fn passes(&self, forecast: &Forecast) -> bool {
        !forecast.consequences.iter().any(|consequence| self.fails_on(consequence))
    }

    pub fn put_failures_first(&self, forecast: &mut Forecast) {
        forecast.consequences.sort_by_key(|consequence| !self.fails_on(consequence));
    }
}
