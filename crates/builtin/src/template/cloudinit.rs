//! `template_cloudinit_config`: a multipart MIME message for cloud-init.

use terrane_formats::{base64, gzip};
use terrane_schema::{Attribute, NestedBlock};
use terrane_value::{Type, Value};

use super::Renderer;
use crate::host::{Fields, ResourceType, invalid, legacy};

pub(super) const ON_BY_DEFAULT: [&str; 2] = ["base64_encode", "gzip"];

pub(super) const CLOUD_INIT: ResourceType<Renderer> = ResourceType {
    block: || {
        let headers = ["content_type", "filename", "merge_type"].map(|name| (name, Attribute::optional(Type::String)));
        let part = legacy::block_list(headers.into_iter().chain([("content", Attribute::required(Type::String))]));
        let switches = ON_BY_DEFAULT.map(|name| (name, Attribute::optional(Type::Bool)));
        let attributes = switches.into_iter().chain([("rendered", Attribute::computed(Type::String))]);
        legacy::block(attributes, [("part", NestedBlock { min_items: 1, ..part })])
    },
    create: |config, _| {
        let mut object = legacy::stored_arguments(config);
        ON_BY_DEFAULT.iter().for_each(|name| object.set_if_null(name, Value::bool(true)));
        let parts = config.items("part");
        if parts.is_empty() || parts.iter().any(legacy::is_blank_block) {
            return Err(invalid("part", "be given at least once, and each time with content or a header"));
        }
        let rendered = match (object.flag("gzip"), object.flag("base64_encode")) {
            (true, true) => base64::encode(gzip::compress(message(parts).as_bytes(), false)),
            (true, false) => return Err(invalid("base64_encode", "be true while gzip is")),
            (false, true) => base64::encode(message(parts)),
            (false, false) => message(parts),
        };
        Ok(object
            .with_text("id", crc32fast::hash(rendered.as_bytes()).to_string())
            .with_text("rendered", rendered)
            .finish())
    },
    ..ResourceType::LEGACY
};

fn message(parts: &[Value]) -> String {
    // The first line does end without a carriage return.
    let mut text = String::from("Content-Type: multipart/mixed; boundary=\"MIMEBOUNDARY\"\nMIME-Version: 1.0\r\n\r\n");
    for part in parts {
        let given = |name| Some(part.text(name)).filter(|text| !text.is_empty());
        let lines = [
            Some("--MIMEBOUNDARY".into()),
            given("filename").map(|name| format!("Content-Disposition: attachment; filename=\"{name}\"")),
            Some("Content-Transfer-Encoding: 7bit".into()),
            Some(format!("Content-Type: {}", given("content_type").unwrap_or("text/plain"))),
            Some("Mime-Version: 1.0".into()),
            given("merge_type").map(|merge| format!("X-Merge-Type: {merge}")),
            Some(String::new()),
            Some(part.text("content").into()),
        ];
        lines.iter().flatten().for_each(|line| text.extend([line.as_str(), "\r\n"]));
    }
    text + "--MIMEBOUNDARY--\r\n"
}
