//! A flag that can be raised once, and awaited.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub(super) struct Flag(watch::Sender<bool>);

impl Flag {
    pub fn raise(&self) {
        self.0.send_replace(true);
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn raised(&self) {
        // The only error is that the sender is gone, and `self` is one.
        let _ = self.0.subscribe().wait_for(|raised| *raised).await;
    }
}
