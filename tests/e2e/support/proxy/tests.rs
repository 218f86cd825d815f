//! The proxy's changes to answers arrive as the tests that rely on them expect.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use jiff::Timestamp;

use crate::support::*;

#[test]
fn a_hidden_object_is_missing_from_a_list_that_comes_late() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["shown", "hidden"]);
    let (proxy, delay) = (cluster.proxy(), Duration::from_millis(50));
    proxy.hide(When::read_of(Kind::Node).always(), |node| node["metadata"]["name"] == "hidden");
    for fault in [Fault::Delay(delay), Fault::DelayAnswer(delay)] {
        proxy.on(When::read_of(Kind::Node), fault);
        cluster
            .nodemaint("status --all")
            .via(&proxy)
            .run()
            .success()
            .stdout_has("shown")
            .never_says("hidden");
    }
    assert_eq!(proxy.fired(), 4);
}

#[test]
fn the_date_is_shifted_and_an_api_is_added_or_hidden() {
    let cluster = Cluster::new();
    let proxy = cluster.proxy();
    proxy
        .shift_date(-900)
        .hide_self_subject_review()
        .answer(When::request("GET", "/users/~"), json!("alice"));
    let ask = |request: &str| {
        let mut stream = TcpStream::connect(proxy.address).unwrap();
        stream.write_all(format!("{request} HTTP/1.1\r\n\r\n").as_bytes()).unwrap();
        let mut head = [0; 4096];
        let length = stream.read(&mut head).unwrap();
        String::from_utf8_lossy(&head[..length]).into_owned()
    };
    assert!(ask("POST /apis/authentication.k8s.io/v1/selfsubjectreviews").starts_with("HTTP/1.1 404"));
    assert!(ask("GET /apis/user.openshift.io/v1/users/~").ends_with(r#""alice""#));
    let answer = ask("GET /readyz");
    let date = answer.lines().find_map(|line| line.strip_prefix("date: ")).unwrap();
    let behind = Timestamp::now().duration_since(jiff::fmt::rfc2822::parse(date).unwrap().timestamp());
    assert!((900..960).contains(&behind.as_secs()), "{date}");
}
