//! The `template` provider.

mod archive;
mod cloudinit;
mod dialect;
mod directory;
mod render;

use std::sync::Arc;

use sha2::{Digest, Sha256};
use terrane_os::Context;
use terrane_schema::{Attribute, Block};
use terrane_value::{Path, PathStep, Type, Value};

use crate::host::{Catalog, Checks, Draft, Fields, Outcome, Plan, Resource, Source, Stop, legacy, string_map};
use cloudinit::CloudInit;
use directory::Directory;
use render::Renderer;

pub(crate) fn catalog(context: &Context) -> Catalog {
    let renderer = Arc::new(Renderer::new(context));
    Catalog::default()
        .resource("template_cloudinit_config", AsResource(CloudInit, &cloudinit::ON_BY_DEFAULT))
        .resource("template_dir", Directory { context: context.clone(), renderer: renderer.clone() })
        .resource("template_file", AsResource(File(renderer.clone()), &[]))
        .data("template_cloudinit_config", CloudInit)
        .data("template_file", File(renderer))
}

struct File(Arc<Renderer>);

impl Source for File {
    fn block(&self) -> Block {
        let attributes = [
            ("filename", Attribute::optional(Type::String)),
            ("rendered", Attribute::computed(Type::String)),
            ("template", Attribute::optional(Type::String)),
            ("vars", Attribute::optional(string_map())),
        ];
        legacy::block(attributes, [])
    }

    fn validate(&self, checks: &mut Checks<'_>) {
        legacy::validate(checks);
        checks.require(!checks.config.is_set("filename"), "filename", "give way to template = file(...)");
    }

    fn read(&self, config: &Value, _: &Stop) -> Outcome {
        let rendered = self.0.render("the template", config.text("template"), config.field("vars"));
        let rendered = rendered.map_err(|problem| problem.at(Path::attribute("template")))?;
        let id = hex::encode(Sha256::digest(rendered.as_str().unwrap_or_default()));
        Ok(legacy::stored_arguments(config).with_text("id", id).with("rendered", rendered).finish())
    }
}

/// A data source in its deprecated form of a resource, with the arguments that default to true.
struct AsResource<S>(S, &'static [&'static str]);

impl<S: Source> Resource for AsResource<S> {
    fn block(&self) -> Block {
        self.0.block()
    }

    fn is_legacy(&self) -> bool {
        true
    }

    fn validate(&self, checks: &mut Checks<'_>) {
        self.0.validate(checks);
        checks.deprecated_type("Use the data source of the same name.");
    }

    fn refresh(&self, prior: &Value) -> Outcome<Option<Value>> {
        self.create(prior, &Stop::default()).map(Some)
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Outcome<()> {
        plan.compute_once(&self.1.iter().map(|name| (*name, Value::bool(true))).collect::<Vec<_>>());
        replace_on_any_change(plan);
        Ok(())
    }

    fn create(&self, planned: &Value, stop: &Stop) -> Outcome {
        let read = self.0.read(planned, stop)?;
        let results = ["id", "part", "rendered"].into_iter();
        Ok(results.fold(Draft::of(planned), |object, name| object.with(name, read.field(name).clone())).finish())
    }
}

/// No resource of this provider can be updated. If nothing changes but between null and empty, the prior object stays.
fn replace_on_any_change(plan: &mut Plan<'_>) {
    for (name, prior) in plan.prior.entries().unwrap_or_default() {
        let (path, planned) = (Path::attribute(name.clone()), plan.planned.field(name));
        match (prior.elements(), planned.elements()) {
            (Some(before), Some(after)) if before.len() == after.len() => {
                for (index, (before, after)) in (0..).zip(before.iter().zip(after)) {
                    let entries = before.entries().unwrap_or_default().iter();
                    for (name, _) in entries.filter(|(name, value)| !legacy::is_same(value, after.field(name))) {
                        plan.replace.push(path.child(PathStep::Index(index)).child(PathStep::Attribute(name.clone())));
                    }
                }
            }
            _ if legacy::is_same(prior, planned) => {}
            _ => plan.replace.push(path),
        }
    }
    if !plan.is_create() && plan.replace.is_empty() {
        plan.planned = Draft::of(plan.prior);
    }
}
