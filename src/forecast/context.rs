//! What all the parts of one forecast share. The costly parts are worked out only if they are needed.

use std::cell::OnceCell;

use super::groups::Groups;
use super::order::DrainOrder;
use super::scheduler::Fleet;
use super::services::Services;
use crate::rules::drain::DrainRules;
use crate::snapshot::{Gap, Kind, ResourceQuota, View};

pub(super) struct Context<'a, 'c> {
    pub view: &'c View<'a>,
    pub rules: &'c DrainRules,
    pub order: &'c DrainOrder<'a>,
    /// Those that cannot be read are overlooked.
    pub quotas: Vec<&'a ResourceQuota>,
    fleet: OnceCell<Result<Fleet<'a>, Gap>>,
    services: OnceCell<Services<'a>>,
    groups: OnceCell<Groups<'a>>,
}

impl<'a, 'c> Context<'a, 'c> {
    pub fn new(order: &'c DrainOrder<'a>, rules: &'c DrainRules, view: &'c View<'a>) -> Self {
        Context {
            view,
            rules,
            order,
            quotas: view.all(Kind::ResourceQuota).items,
            fleet: OnceCell::new(),
            services: OnceCell::new(),
            groups: OnceCell::new(),
        }
    }

    pub fn fleet(&self) -> Result<&Fleet<'a>, &Gap> {
        self.fleet.get_or_init(|| Fleet::read(self.view)).as_ref()
    }

    pub fn services(&self) -> &Services<'a> {
        self.services.get_or_init(|| Services::read(self.view))
    }

    pub fn groups(&self) -> &Groups<'a> {
        self.groups.get_or_init(|| Groups::read(&self.order.waves.concat(), self.view))
    }
}
