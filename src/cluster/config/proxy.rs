//! Which proxy, if any, stands between us and the server.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

use super::Environment;
use crate::cluster::ClusterError;

/// A kubeconfig's `proxy-url` always applies; the environment's proxy never does to loopback.
pub(super) fn choose(
    server: &Uri,
    configured: Option<&str>,
    environment: &Environment,
) -> Result<Option<Uri>, ClusterError> {
    if let Some(proxy) = configured {
        return parse("proxy-url", proxy).map(Some);
    }
    let either_case = |name: &str| environment.text(name).or_else(|| environment.text(&name.to_lowercase()));
    let variable = if server.scheme_str() == Some("https") { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let direct = is_loopback(server) || is_exempt(server, either_case("NO_PROXY").unwrap_or_default());
    either_case(variable).filter(|_| !direct).map(|proxy| parse(variable, proxy)).transpose()
}

pub(super) fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let port = server.port_u16().unwrap_or(if server.scheme_str() == Some("https") { 443 } else { 80 });
    let on_our_port = format!(":{port}");
    no_proxy.split(',').map(str::trim).any(|entry| {
        // The matcher knows domains, addresses and ranges, but not Go's ports and wildcards.
        let host = entry.strip_suffix(&on_our_port).unwrap_or(entry);
        let host = host.trim_start_matches('*').trim_matches(['[', ']']);
        let is_parent = host.strip_prefix('.').is_some_and(|parent| server.host() == Some(parent));
        let matcher = Matcher::builder().all("http://proxy.invalid").no(host).build();
        entry == "*" || (!is_parent && matcher.intercept(server).is_none())
    })
}

fn parse(source: &str, proxy: &str) -> Result<Uri, ClusterError> {
    let (scheme, rest) = proxy.split_once("://").unwrap_or(("http", proxy));
    let proxy = match rest.rsplit_once('@') {
        Some(_) if scheme.starts_with("socks") => {
            let why = format!("{source} has a user for a socks5 proxy, which nodemaint cannot send");
            return Err(ClusterError::BadSettings(why));
        }
        // Go takes the last @ for the end of the password, and kube the first.
        Some((user, address)) => format!("{scheme}://{}@{address}", user.replace('@', "%40")),
        None => format!("{scheme}://{rest}"),
    };
    let supported = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    // The URL may hold a password, so the error does not repeat it.
    let invalid = || ClusterError::BadSettings(format!("{source} is not an http, https or socks5 URL"));
    proxy.parse().ok().filter(supported).ok_or_else(invalid)
}
