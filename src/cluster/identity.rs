//! Who is calling.

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::api::PostParams;
use serde_json::{Value, json};

use super::requests::{self, JSON};
use super::{Cluster, ClusterError};

impl Cluster {
    /// Who the server takes us for; the configured name if the server will never say.
    pub async fn user(&self) -> Result<String, ClusterError> {
        Ok(self.reviewed_user().await?.unwrap_or(&self.0.transport.target.user).clone())
    }

    /// Who is behind a [`user`](Self::user) that is only the configured name, which people may share.
    pub async fn identity(&self) -> Result<Option<String>, ClusterError> {
        if self.reviewed_user().await?.is_some() {
            return Ok(None);
        }
        let find = async || self.openshift_user().await.unwrap_or_else(local_user);
        Ok(Some(self.0.identity.get_or_init(find).await.clone()))
    }

    async fn reviewed_user(&self) -> Result<Option<&String>, ClusterError> {
        Ok(self.0.reviewed_user.get_or_try_init(|| self.review()).await?.as_ref())
    }

    /// Kubernetes serves this from 1.28 on.
    async fn review(&self) -> Result<Option<String>, ClusterError> {
        let reviews = kube::core::Request::new("/apis/authentication.k8s.io/v1/selfsubjectreviews");
        let body = json!(SelfSubjectReview::default()).to_string();
        let request = requests::accepting(JSON, reviews.create(&PostParams::default(), body.into()))?;
        match self.0.transport.fetch_json::<SelfSubjectReview>(&request).await {
            Ok(review) => {
                let name = review.status.and_then(|status| status.user_info?.username);
                Ok(name.filter(|name| !name.is_empty()))
            }
            Err(error) if matches!(error.code(), Some(403..=405)) => Ok(None),
            // The name identifies a hold, so a passing fault must not swap it for another.
            Err(error) => Err(self.error(error)),
        }
    }

    /// OpenShift's own API servers may be down during maintenance, and that must not stop a command.
    async fn openshift_user(&self) -> Option<String> {
        let request = requests::path("/apis/user.openshift.io/v1/users/~", JSON).ok()?;
        let user: Value = self.0.transport.fetch_json(&request).await.ok()?;
        user["metadata"]["name"].as_str().map(str::to_owned)
    }
}

/// `user@host`.
pub(crate) fn local_user() -> String {
    // Under sudo everyone is root, and only SUDO_USER tells who it is.
    let mut given =
        ["SUDO_USER", "USER", "LOGNAME"].into_iter().filter_map(|variable| std::env::var(variable).ok());
    let name = given.find(|name| !name.is_empty()).or_else(|| whoami::username().ok());
    format!("{}@{}", name.as_deref().unwrap_or("unknown"), gethostname::gethostname().display())
}
