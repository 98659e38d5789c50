//! A web page that points to a package, with `X-Terraform-Get` or a `meta` element.

use terrane_net::{Request, Url};

use crate::Hosts;
use crate::hosts::base_of_links;

const MAX_PAGE_BYTES: u64 = 4 << 20;

pub(super) const HEADER: &str = "x-terraform-get";

pub(super) fn follow(hosts: &Hosts, mut request: Request) -> Result<String, String> {
    // OpenTofu's documentation says `tofu-get`, but this is what it sends.
    request.url.query_pairs_mut().append_pair("terraform-get", "1");
    let asked = request.url.clone();
    let response = hosts.client().send(request).and_then(|it| it.success()).map_err(|error| error.to_string())?;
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

fn in_page(page: &str) -> Option<String> {
    let mut rest = page;
    loop {
        rest = rest.split_once('<')?.1;
        if let Some(comment) = rest.strip_prefix("!--") {
            rest = comment.split_once("-->")?.1;
            continue;
        }
        let (tag, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric())?);
        rest = after;
        // What visitors of a site can write is in the body.
        if tag.eq_ignore_ascii_case("body") {
            return None;
        }
        let (mut name, mut content) = ("", None);
        while let Some((attribute, value)) = tag.eq_ignore_ascii_case("meta").then(|| attribute(&mut rest)).flatten() {
            match attribute.to_ascii_lowercase().as_str() {
                "name" => name = value,
                "content" => content = Some(value),
                _ => {}
            }
        }
        if let ("terraform-get" | "tofu-get", Some(content)) = (name, content) {
            return Some(unescape(content));
        }
    }
}

/// None at the end of the tag.
fn attribute<'a>(rest: &mut &'a str) -> Option<(&'a str, &'a str)> {
    let text = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '/');
    let until = |text: &'a str, ends: &str| {
        text.split_at(text.find(|c: char| c.is_whitespace() || ends.contains(c)).unwrap_or(text.len()))
    };
    let (name, after) = until(text, "=>");
    let (value, after) = match after.trim_start().strip_prefix('=').map(str::trim_start) {
        Some(value) if value.starts_with(['"', '\'']) => value[1..].split_once(&value[..1])?,
        Some(value) => until(value, ">"),
        None => ("", after),
    };
    *rest = after;
    (!name.is_empty()).then_some((name, value))
}

fn unescape(text: &str) -> String {
    let mut parts = text.split('&');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let entity = part.split_once(';').and_then(|(name, after)| {
            let code = match name {
                "amp" => u32::from('&'),
                _ if name.starts_with("#x") || name.starts_with("#X") => u32::from_str_radix(&name[2..], 16).ok()?,
                _ => name.strip_prefix('#')?.parse().ok()?,
            };
            Some((char::from_u32(code)?, after))
        });
        let (character, after) = entity.unwrap_or(('&', part));
        plain.push(character);
        plain.push_str(after);
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_meta_element_is_found_in_the_head() {
        for (page, expected) in [
            ("<head><meta charset=utf-8><META content='a?b&amp;c&d&#x3D;' name=terraform-get>", Some("a?b&c&d=")),
            ("<!-- <meta name=tofu-get content=no> --><meta x name = \"tofu-get\" content=\"a>\"/>", Some("a>")),
            ("<head></head><body><meta name=terraform-get content=no>", None),
            ("<meta name=terraform-get content=\"open", None),
            ("<é<", None),
        ] {
            assert_eq!(in_page(page).as_deref(), expected, "{page}");
        }
    }
}
