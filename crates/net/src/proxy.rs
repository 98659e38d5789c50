//! Which proxy a request goes through, by the conventions of Go programs, which providers follow as well.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

/// The values of `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. Empty for none.
#[derive(Clone, Default)]
pub struct Proxies {
    pub http: String,
    pub https: String,
    pub except: String,
}

impl Proxies {
    /// The proxy for a URL. The error does not quote the setting, which may hold a password.
    pub fn choose(&self, url: &Url) -> Result<Option<Url>, String> {
        let (name, setting) = match url.scheme() {
            "https" => ("HTTPS_PROXY", self.https.trim()),
            _ => ("HTTP_PROXY", self.http.trim()),
        };
        let excepted = || self.except.split(',').any(|entry| covers(&entry.trim().to_lowercase(), url));
        if setting.is_empty() || is_loopback(url) || excepted() {
            return Ok(None);
        }
        let proxy = if setting.contains("://") { setting.parse() } else { format!("http://{setting}").parse::<Url>() };
        match proxy {
            Ok(proxy) if proxy.has_host() && matches!(proxy.scheme(), "http" | "https" | "socks5" | "socks5h") => {
                Ok(Some(proxy))
            }
            _ => Err(format!("{name} is not an http, https or socks5 URL")),
        }
    }
}

pub fn is_loopback(url: &Url) -> bool {
    url.host_str() == Some("localhost") || address(url).is_some_and(|address| address.is_loopback())
}

fn address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(IpAddr::from(address).to_canonical()),
        Host::Domain(_) => None,
    }
}

/// An entry is `*`, a range, or an address or domain with an optional port. `.a.b` leaves out `a.b` itself.
fn covers(entry: &str, url: &Url) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(range) = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
        return address(url).is_some_and(|address| range.contains(&address));
    }
    let name = match entry.rsplit_once(':').and_then(|(name, port)| Some((name, port.parse::<u16>().ok()?))) {
        Some((_, port)) if Some(port) != url.port_or_known_default() => return false,
        Some((name, _)) => name,
        None => entry,
    };
    let parent = name.strip_prefix("*.").or_else(|| name.strip_prefix('.'));
    let (Ok(listed), Some(host)) = (Host::parse(parent.unwrap_or(name)), url.host()) else { return false };
    parent.is_none() && listed == host || url.domain().is_some_and(|domain| domain.ends_with(&format!(".{listed}")))
}
