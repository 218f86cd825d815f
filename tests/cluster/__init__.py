"""A throwaway Kubernetes cluster with real kubelets, and the scenarios that run on it. See docs/testing.md."""
