//! The name of a host, in the one form under which its services and credentials are kept.

use std::fmt;
use std::str::FromStr;

use terrane_net::Url;

/// ASCII in lower case, with its port unless that is 443. Shows as Unicode.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostName(String);

impl HostName {
    /// The host that an https URL leads to.
    pub fn of_url(url: &Url) -> Option<HostName> {
        let host = url.host_str().filter(|_| url.scheme() == "https")?;
        Some(HostName(url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))))
    }

    pub fn as_ascii(&self) -> &str {
        &self.0
    }

    pub(super) fn url(&self, path: &str) -> Url {
        format!("https://{}{path}", self.0).parse().expect("a host name comes from a URL")
    }
}

impl FromStr for HostName {
    type Err = String;

    fn from_str(text: &str) -> Result<HostName, String> {
        let is_bare = !text.contains(['/', '\\', '@', '?', '#', '%']) && !text.contains(char::is_whitespace);
        let url = format!("https://{text}/").parse().ok().filter(|_| is_bare && !text.ends_with(':'));
        url.as_ref().and_then(HostName::of_url).ok_or_else(|| match text.contains(['@', '?']) {
            // It may hold a password.
            true => "a host name has no user and no query".into(),
            false => format!("{text:?} is not a host name such as \"example.com\""),
        })
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (domain, port) = self.0.split_at(self.0.find(':').unwrap_or(self.0.len()));
        write!(f, "{}{port}", idna::domain_to_unicode(domain).0)
    }
}
