//! A kind whose metadata is all that matters.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree};
use crate::snapshot::Meta;
use crate::snapshot::kind::KindView;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Bare {
    pub meta: Meta,
}

impl KindView for Bare {
    const FIELDS: Fields = &[];
    const IS_NUMEROUS: bool = true;

    fn read(meta: Meta, _object: &Tree) -> Read<'_, Self> {
        Ok(Bare { meta })
    }
}
