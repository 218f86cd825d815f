//! Which annotations and environment variables are kept when an object is read.

pub(crate) fn reads_annotation(key: &str, _value: &str) -> bool {
    ["nvidia.com/", "openshift.io/", "kubectl-nodemaint/", "kured", "config.mirror"]
        .iter()
        .any(|part| key.contains(part))
}

pub(crate) fn reads_env(name: &str) -> bool {
    name == "DRIVER_CONFIG_DIGEST" || name.starts_with("MAINTENANCE_OPERATOR_")
}
