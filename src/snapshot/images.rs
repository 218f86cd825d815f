//! The images of a pod's containers.

use serde::{Deserialize, Serialize};

use crate::fields::{Read, Tree};

/// One container's image, without the registry and the path, which no rule reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Image {
    pub container: String,
    /// Empty if it has none.
    pub tag: String,
    /// Such as `sha256:4957…`. Empty if it has none.
    pub digest: String,
}

impl Image {
    /// `reference` is `[REGISTRY[:PORT]/]PATH[:TAG][@DIGEST]`.
    pub fn new(container: &str, reference: &str) -> Self {
        let (name, digest) = reference.split_once('@').unwrap_or((reference, ""));
        let last_part = name.rsplit('/').next().unwrap_or_default();
        let tag = last_part.split_once(':').map_or("", |(_, tag)| tag);
        Image { container: container.to_owned(), tag: tag.to_owned(), digest: digest.to_owned() }
    }
}

/// Init containers are left out. An image is only ever shown, so a malformed one counts as none.
pub(super) fn images(pod_spec: &Tree) -> Read<'_, Vec<Image>> {
    pod_spec.at("containers").each(|one| Ok(Image::new(one.at("name").peek(), one.at("image").peek())))
}
