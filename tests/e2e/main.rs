//! End-to-end tests: the real binary against a real etcd and kube-apiserver. Start at [`support`].
#![cfg(unix)]

mod support;

mod completion;
mod connection;
mod docs;
mod harness;
mod packaging;
mod terminal;
