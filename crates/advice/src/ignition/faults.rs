//! What Ignition would refuse in a config of specification 3.

use rustc_hash::FxHashMap;
use serde_json::Value as Json;
use sha2::{Digest, Sha256, Sha512};
use terrane_formats::{DataUrl, gzip};

use super::MAX_UNPACKED_BYTES;
use super::tables::{FETCHED, HASHES, NODES, SCHEMES, UNIQUE, UNIT_TYPES};

/// A part of a config.
#[derive(Clone)]
pub struct Part<'j> {
    pub json: &'j Json,
    /// Such as `storage.files[2].contents`.
    pub place: String,
    /// The path or name of the item that it is, or is in.
    pub label: Option<&'j str>,
}

impl<'j> Part<'j> {
    pub fn root(json: &'j Json) -> Part<'j> {
        Part { json, place: String::new(), label: None }
    }

    pub fn select(&self, path: &str) -> Vec<Part<'j>> {
        let steps = path.split('.').filter(|step| !step.is_empty());
        steps.fold(vec![self.clone()], |parts, step| parts.iter().flat_map(|part| part.children(step)).collect())
    }

    fn children(&self, step: &str) -> Vec<Part<'j>> {
        if step != "*" {
            let place = format!("{}{}{step}", self.place, if self.place.is_empty() { "" } else { "." });
            return self.json.get(step).map(|json| Part { json, place, label: self.label }).into_iter().collect();
        }
        let items = self.json.as_array().into_iter().flatten().enumerate().filter(|(_, json)| !json.is_null());
        let part = |(index, json): (usize, &'j Json)| {
            let label = ["path", "name"].into_iter().find_map(|key| json[key].as_str());
            Part { json, place: format!("{}[{index}]", self.place), label: label.or(self.label) }
        };
        items.map(part).collect()
    }

    /// Only if it is not empty.
    fn text(&self, key: &str) -> Option<&'j str> {
        if key.is_empty() { self.json } else { &self.json[key] }.as_str().filter(|text| !text.is_empty())
    }

    /// What it holds in a data URL, unpacked. `None` if it is elsewhere or too large, and the fault if it has one.
    pub fn contents(&self) -> Result<Option<Vec<u8>>, &'static str> {
        let Some(url) = self.text("source").filter(|url| url.starts_with("data:")) else { return Ok(None) };
        let bytes = DataUrl::parse(url.as_bytes()).and_then(|url| url.decode()).ok_or("has a malformed data URL")?;
        match self.text("compression") {
            Some("gzip") => {
                gzip::decompress(&bytes, MAX_UNPACKED_BYTES).map_err(|_| "is said to be compressed, but is not gzip")
            }
            _ => Ok(Some(bytes)),
        }
    }
}

/// Each is a sentence. `minor` is the 1 of specification 3.1, and `may_quote` says whether a path or name may be shown.
pub fn faults(config: &Part<'_>, minor: u32, may_quote: &dyn Fn(&str) -> bool) -> Vec<String> {
    let mut faults = Vec::new();
    let quoted = |text: Option<&str>| text.filter(|text| may_quote(text)).map(|text| format!(" {text:?}"));
    for rule in UNIQUE {
        for owner in config.select(rule.within) {
            let mut seen: FxHashMap<&str, String> = FxHashMap::default();
            for item in rule.lists.iter().flat_map(|list| owner.select(list)) {
                let Some(key) = item.text(rule.key) else { continue };
                let Some(earlier) = seen.insert(key, item.place.clone()) else { continue };
                let name = quoted(rule.is_quoted.then_some(key)).unwrap_or_default();
                faults.push(format!("{earlier} and {} are the same {}{name}.", item.place, rule.noun));
            }
        }
    }
    let mut blame = |part: &Part<'_>, fault: &str| {
        let label = quoted(part.label).map(|label| format!(" ({})", label.trim_start())).unwrap_or_default();
        faults.push(format!("{}{label} {fault}.", part.place));
    };
    check_nodes(config, &mut blame);
    for unit in config.select("systemd.units.*") {
        let suffix = unit.text("name").and_then(|name| name.rsplit_once('.'));
        if !suffix.is_some_and(|(_, suffix)| UNIT_TYPES.contains(&suffix)) {
            blame(&unit, "needs a name that ends in a type of unit, such as .service");
        }
        for dropin in unit.select("dropins.*") {
            if !dropin.text("name").is_some_and(|name| name.ends_with(".conf")) {
                blame(&dropin, "needs a name that ends in .conf");
            }
        }
    }
    for part in FETCHED.iter().flat_map(|path| config.select(path)) {
        if let Err(fault) = check_fetched(&part, minor) {
            blame(&part, fault);
        }
    }
    faults
}

fn check_nodes(config: &Part<'_>, blame: &mut dyn FnMut(&Part<'_>, &str)) {
    let nodes: Vec<_> = NODES.iter().flat_map(|list| config.select(list)).collect();
    let by_path: FxHashMap<&str, &Part<'_>> =
        nodes.iter().filter_map(|node| Some((node.text("path")?, node))).collect();
    let is_in = |node: &Part<'_>, list: &str| node.place.starts_with(list);
    for node in &nodes {
        let path = node.text("path").unwrap_or_default();
        let is_clean = |rest: &str| rest.is_empty() || rest.split('/').all(|name| !matches!(name, "" | "." | ".."));
        if !path.strip_prefix('/').is_some_and(is_clean) {
            blame(node, "needs an absolute path in its simplest form");
        }
        let mut above = path.match_indices('/').filter_map(|(at, _)| by_path.get(&path[..at]));
        if let Some(other) = above.find(|other| !is_in(other, "storage.directories")) {
            blame(node, &format!("lies below {}, which is not a directory", other.place));
        }
        if node.json["mode"].as_i64().is_some_and(|mode| !(0..=0o7777).contains(&mode)) {
            blame(node, "needs a mode from 0 to 4095");
        }
        if is_in(node, "storage.files") && node.json["overwrite"] == true && node.json["contents"]["source"].is_null() {
            blame(node, "has overwrite, but no source");
        }
        let target = node.text("target").and_then(|target| by_path.get(target));
        if node.json["hard"] == true && target.is_some_and(|target| is_in(target, "storage.directories")) {
            blame(node, "is a hard link to a directory");
        }
    }
}

fn check_fetched(part: &Part<'_>, minor: u32) -> Result<(), &'static str> {
    if let Some(url) = part.text("source") {
        let scheme = url.split_once(':').map_or("", |(scheme, _)| scheme);
        if !SCHEMES.iter().any(|(known, since)| scheme.eq_ignore_ascii_case(known) && minor >= *since) {
            return Err("has a source whose URL scheme this version of the specification lacks");
        }
    }
    if part.text("compression").is_some_and(|method| method != "gzip") {
        return Err("has a compression other than gzip");
    }
    let contents = part.contents()?;
    let Some(hash) = part.json["verification"]["hash"].as_str() else { return Ok(()) };
    if part.json["source"].is_null() {
        return Err("has a hash, but no source");
    }
    let (function, sum) = hash.split_once('-').unwrap_or_default();
    let is_known =
        HASHES.iter().any(|&(name, since, digits)| name == function && minor >= since && sum.len() == digits);
    if !is_known || !sum.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Err("needs a hash of the form sha512-DIGITS or, from specification 3.1, sha256-DIGITS");
    }
    let Some(bytes) = contents else { return Ok(()) };
    let digest = if function == "sha256" { Sha256::digest(bytes).to_vec() } else { Sha512::digest(bytes).to_vec() };
    if hex::encode(digest).eq_ignore_ascii_case(sum) {
        Ok(())
    } else {
        Err("has a hash that its contents do not match")
    }
}
