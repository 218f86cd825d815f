//! End-to-end tests: the real binary against a real etcd and kube-apiserver. Start at [`support`].
#![cfg(unix)]

mod support;

mod bad_input;
mod completion;
mod connection;
mod contexts;
mod cronjob;
mod declared;
mod defaults;
mod docs;
mod doctor;
mod drain;
mod faults;
mod forecast;
mod fresh_reads;
mod harness;
mod help;
mod holds;
mod incidents;
mod library;
mod many_nodes;
mod metrics;
mod packaging;
mod policy;
mod pools;
mod proof;
mod records;
mod related;
mod requestors;
mod reset;
mod retry;
mod review;
mod rights;
mod rollout;
mod run;
mod screens;
mod sharing;
mod step;
mod stopping;
mod supervisor;
mod terminal;
mod timeline;
mod triage;
mod undo;
mod watch;
