//! Files, directories and links.

use terrane_formats::base64;
use terrane_provider::Problem;
use terrane_value::{Type, Value};

use super::{arguments, block, check_path, given, reference, renamed, render, single_block, spec};
use crate::host::{Draft, Fields, Outcome, ResourceType, invalid};

pub(super) const DIRECTORY: ResourceType = ResourceType {
    block: || block(arguments(&["path"], &[(Type::Bool, &["overwrite"]), (Type::Number, &["gid", "mode", "uid"])]), []),
    create: |config, _| render(config, &spec::DIRECTORY, |directory| node(directory).map(Value::object)),
    ..ResourceType::LEGACY
};

pub(super) const LINK: ResourceType = ResourceType {
    block: || {
        block(
            arguments(&["path", "target"], &[(Type::Bool, &["hard", "overwrite"]), (Type::Number, &["gid", "uid"])]),
            [],
        )
    },
    create: |config, _| render(config, &spec::LINK, build_link),
    ..ResourceType::LEGACY
};

fn build_link(link: &mut Draft) -> Outcome {
    Ok(Value::object([node(link)?, renamed(link, &[("hard", "hard"), ("target", "target")])].concat()))
}

pub(super) const FILE: ResourceType = ResourceType {
    block: || {
        let content = single_block(arguments(&["content"], &[(Type::String, &["mime"])]));
        let source = single_block(arguments(&[], &[(Type::String, &["compression", "source", "verification"])]));
        let own = arguments(&["path"], &[(Type::Bool, &["overwrite"]), (Type::Number, &["gid", "mode", "uid"])]);
        block(own, [("content", content), ("source", source)])
    },
    create: |config, _| render(config, &spec::FILE, build_file),
    ..ResourceType::LEGACY
};

fn build_file(file: &mut Draft) -> Outcome {
    let contents = contents(file)?;
    if file.flag("overwrite") && !contents.is_set("source") {
        return Err(invalid("overwrite", "not be true for a file without content or a source URL"));
    }
    Ok(Value::object(node(file)?.into_iter().chain([("contents", contents)])))
}

fn node(object: &mut Draft) -> Outcome<Vec<(&'static str, Value)>> {
    check_path(object, "path")?;
    if object.integer("mode").is_some_and(|mode| !(0..=0o7777).contains(&mode)) {
        return Err(invalid("mode", "be between 0 and 4095, which is 07777 in decimal"));
    }
    object.set_if_null("overwrite", Value::bool(false));
    let mut entries = renamed(object, &[("mode", "mode"), ("path", "path")]);
    entries.push(("overwrite", object.field("overwrite").clone()));
    entries.extend(
        [("group", "gid"), ("user", "uid")].map(|(key, name)| (key, Value::object([("id", given(object, name))]))),
    );
    Ok(entries)
}

fn contents(file: &mut Draft) -> Outcome {
    match (file.items("content"), file.items("source")) {
        ([], [source]) => Ok(reference(source)),
        ([content], []) => {
            let mut content = Draft::of(content);
            content.set_if_null("mime", Value::string("text/plain"));
            let url = format!(
                "data:{};charset=utf-8;base64,{}",
                content.text("mime"),
                base64::encode(content.text("content"))
            );
            file.set("content", file.field("content").with_elements(vec![content.finish()]));
            Ok(Value::object([("source", Value::string(url))]))
        }
        _ => Err(Problem::error("Invalid Ignition file", "A file needs one content block or one source block.")),
    }
}
