//! A web page that points to a package, with `X-Terraform-Get` or a `meta` element.

use terrane_net::{Request, Url};

use super::meta::in_page;
use crate::Hosts;
use crate::hosts::base_of_links;

const MAX_PAGE_BYTES: u64 = 4 << 20;

pub(super) const HEADER: &str = "x-terraform-get";

pub(super) fn follow(hosts: &Hosts, mut request: Request) -> Result<String, String> {
    // OpenTofu's documentation says `tofu-get`, but this is what it sends.
    request.url.query_pairs_mut().append_pair("terraform-get", "1");
    let asked = request.url.clone();
    let response = hosts.client.send(request).and_then(|it| it.success()).map_err(|error| error.to_string())?;
    let url = base_of_links(&asked, &response);
    let location = match response.header(HEADER).filter(|location| !location.is_empty()) {
        Some(location) => Some(location.to_owned()),
        None => in_page(&String::from_utf8_lossy(&response.bytes(MAX_PAGE_BYTES).map_err(|error| error.to_string())?)),
    };
    let location = location.ok_or(
        "the answer has no X-Terraform-Get header and no terraform-get meta element. \
         If the address is that of an archive, add an argument such as archive=zip",
    )?;
    resolve(&url, &location)
}

/// Only a location that starts like a path is relative. `github.com/a/b` is a shorthand.
pub(super) fn resolve(base: &Url, location: &str) -> Result<String, String> {
    if !["/", "./", "../"].iter().any(|prefix| location.starts_with(prefix)) {
        return Ok(location.to_owned());
    }
    base.join(location).map(String::from).map_err(|error| format!("the location is not a URL ({error})"))
}
