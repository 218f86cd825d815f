//! Reads a driver's version out of its image's tag.

use super::Driver;
use crate::snapshot::Image;

impl Driver {
    /// The image of the driver itself, among those of its sidecars.
    pub(super) fn image_among(self, images: &[Image]) -> Option<&Image> {
        let container = match self {
            Driver::Gpu => "nvidia-driver-ctr",
            Driver::Ofed => "mofed-container",
        };
        match images {
            [only] => Some(only),
            _ => images.iter().find(|image| image.container == container),
        }
    }

    /// The operators append the kernel, the system and the architecture to the policy's version.
    /// `None` for a tag that does not begin with a version.
    pub(super) fn version_in(self, tag: &str) -> Option<String> {
        let parts: Vec<&str> = tag.split('-').collect();
        let length = match self {
            Driver::Gpu => gpu_version_length(&parts),
            Driver::Ofed => ofed_version_length(&parts),
        };
        Some(parts[..length?].join("-"))
    }
}

/// `570.86.15-ubuntu22.04`. A precompiled driver names only its branch: `570-6.8.0-52-generic-ubuntu24.04`.
fn gpu_version_length(parts: &[&str]) -> Option<usize> {
    let version = parts.first()?;
    let branch = version.split('.').next()?;
    (count_numbers(version) > 0 && branch.len() == 3).then_some(1)
}

/// `doca3.1.0-25.07-0.9.7.0-0-ubuntu22.04-amd64`: DOCA's release if any, OFED's release, its build, and
/// the container's build if any. A precompiled driver's kernel comes after these.
fn ofed_version_length(parts: &[&str]) -> Option<usize> {
    let numbers_at = |at: usize| parts.get(at).map_or(0, |part| count_numbers(part));
    let mut length = usize::from(parts.first()?.starts_with("doca"));
    if numbers_at(length) != 2 {
        return None;
    }
    length += 1;
    if numbers_at(length) > 1 {
        length += 1;
        if numbers_at(length) == 1 {
            length += 1;
        }
    }
    Some(length)
}

/// 3 for `570.86.15`, and 0 for anything but numbers with dots between them.
fn count_numbers(text: &str) -> usize {
    let is_a_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if text.split('.').all(is_a_number) { text.split('.').count() } else { 0 }
}
