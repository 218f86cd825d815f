//! Turns objects as Kubernetes serializes them into the views of `snapshot`.
