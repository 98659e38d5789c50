//! `resource`, `data` and `ephemeral` blocks.

use terrane_addr::{self as addr, Mode};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_syntax::{Block, Body};

use super::items::{Items, check_name};
use super::{Layer, lifecycle, meta, provider, provisioner};
use crate::{Lifecycle, ProviderRef, Repetition, Resource};

pub fn address(mode: Mode, block: &Block) -> addr::Resource {
    addr::Resource { mode, type_name: block.labels[0].text.clone(), name: block.labels[1].text.clone() }
}

pub fn blank(mode: Mode, block: &Block, diagnostics: &mut Diagnostics) -> Resource {
    block.labels.iter().for_each(|label| check_name(label, diagnostics));
    let address = address(mode, block);
    Resource {
        provider: ProviderRef::implied(&address.type_name, &block.header),
        address,
        body: Body::empty(&block.body.span),
        repetition: Repetition::Single,
        depends_on: Vec::new(),
        lifecycle: Lifecycle::default(),
        provisioners: Vec::new(),
        connection: None,
        check: None,
        span: block.header.clone(),
        type_span: block.labels[0].span.clone(),
    }
}

pub fn fill(resource: &mut Resource, block: Block, layer: Layer, diagnostics: &mut Diagnostics) {
    let mut items = Items::new(block.body);
    if resource.check.is_some() {
        refuse_inside_check(&mut items, diagnostics);
    }
    let enabled =
        items.block("lifecycle", diagnostics).and_then(|block| lifecycle::fill(resource, block, layer, diagnostics));
    meta::repetition(&mut resource.repetition, &mut items, enabled, meta::RESOURCE_RANKING, layer, diagnostics);
    meta::depends_on(&mut resource.depends_on, &mut items, layer, diagnostics);
    if let Some(provider) = items.expr("provider", diagnostics).and_then(|expr| provider::reference(&expr, diagnostics))
    {
        resource.provider = provider;
    }
    match resource.address.mode {
        Mode::Managed => provisioning(resource, &mut items, diagnostics),
        Mode::Ephemeral => {
            items.reserve("connection", 0, diagnostics);
            items.reserve("provisioner", 1, diagnostics);
        }
        // A data source's schema may use those names.
        Mode::Data => {}
    }
    items.reserve("locals", 0, diagnostics);
    layer.set_body(&mut resource.body, items.rest(diagnostics));
}

fn provisioning(resource: &mut Resource, items: &mut Items, diagnostics: &mut Diagnostics) {
    if let Some(connection) = items.block("connection", diagnostics) {
        resource.connection = Some(connection.body);
    }
    let provisioners = provisioner::provisioners(items, diagnostics);
    if !provisioners.is_empty() {
        resource.provisioners = provisioners;
    }
    if let Some(connection) = &resource.connection
        && resource.provisioners.iter().any(|provisioner| provisioner.on_destroy)
    {
        provisioner::check_destroy_references(connection, diagnostics);
    }
}

fn refuse_inside_check(items: &mut Items, diagnostics: &mut Diagnostics) {
    let arguments = ["count", "for_each"].map(|name| Some((name, items.attribute(name, diagnostics)?.name.span)));
    let lifecycle = items.block("lifecycle", diagnostics).map(|block| ("lifecycle", block.header));
    for (name, span) in arguments.into_iter().chain([lifecycle]).flatten() {
        let detail = format!("A data source inside a check block cannot have {name:?}.");
        diagnostics.push(Diagnostic::error("Invalid data source in a check", detail).at(&span));
    }
}
