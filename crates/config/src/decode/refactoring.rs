//! `moved`, `removed` and `import` blocks.

use terrane_addr::{
    AbsResource, ConfigResource, InstanceKey, Mode, ModuleInstance, ModulePath, ModuleStep, ResourceInstance, Target,
};
use terrane_diag::{Diagnostic, Diagnostics, Result};
use terrane_syntax::{Block, Expr};

use super::chain::{Chain, invalid, literal_key};
use super::items::Items;
use super::{provider, provisioner};
use crate::{Import, Moved, Removed};

pub fn endpoint(expr: &Expr) -> Result<Target> {
    const FORM: &str = "the address of a resource or module, without quotes, such as module.app or aws_instance.web[0]";
    let read = |mut chain: Chain| {
        let step = |(name, key): (_, Option<Expr>)| Some(ModuleStep { name, key: literal_key(key.as_ref())? });
        let module = ModuleInstance(chain.modules()?.into_iter().map(step).collect::<Option<_>>()?);
        if chain.is_empty() {
            return Some(Target::Module(module));
        }
        let resource = AbsResource { module, resource: chain.resource()? };
        let key = literal_key(chain.key().as_ref())?;
        chain.is_empty().then(|| match key {
            InstanceKey::None => Target::Resource(resource),
            key => Target::Instance(resource.instance(key)),
        })
    };
    read(Chain::read(expr, FORM)?).ok_or_else(|| invalid(&expr.span, FORM).into())
}

pub fn moved(block: Block, diagnostics: &mut Diagnostics) -> Option<Moved> {
    let mut items = Items::new(block.body);
    let [from, to] = ["from", "to"].map(|name| {
        let expr = items.required(name, diagnostics)?;
        diagnostics.keep(endpoint(&expr))
    });
    items.finish(diagnostics);
    let is_ephemeral = |end: &Target| end.resource().is_some_and(|resource| resource.mode == Mode::Ephemeral);
    let fault = match from.zip(to) {
        Some((from, to)) if is_ephemeral(&from) || is_ephemeral(&to) => {
            "An ephemeral resource is not in the state, so there is nothing to move."
        }
        Some((from, to)) if from.resource().is_some() == to.resource().is_some() => {
            return Some(Moved { from, to, span: block.header });
        }
        _ => "Either \"from\" and \"to\" both name resources, or they both name modules.",
    };
    diagnostics.push(Diagnostic::error("Invalid moved block", fault).at(&block.header));
    None
}

pub fn removed(block: Block, diagnostics: &mut Diagnostics) -> Option<Removed> {
    let span = block.header;
    let mut items = Items::new(block.body);
    let from = items.required("from", diagnostics).and_then(|expr| diagnostics.keep(removable(&expr)));
    let destroy = items.block("lifecycle", diagnostics).and_then(|block| {
        let mut items = Items::new(block.body);
        let destroy = items.flag("destroy", diagnostics);
        items.finish(diagnostics);
        destroy
    });
    let provisioners = provisioner::provisioners(&mut items, diagnostics);
    items.finish(diagnostics);

    for provisioner in &provisioners {
        if !provisioner.on_destroy {
            let detail = "A provisioner in a removed block needs when = destroy.";
            diagnostics.push(Diagnostic::error("Invalid removed block", detail).at(&provisioner.span));
        } else if matches!(from, Some(Target::Module(_))) {
            let detail = "Only the removal of a resource can have provisioners, and this block names a module.";
            diagnostics.push(Diagnostic::error("Invalid removed block", detail).at(&span));
        }
    }
    let from = from?;
    if destroy.is_none() {
        let detail = format!(
            "terrane will forget {from} without destroying it. To say so, or to destroy it, add \
             lifecycle {{ destroy = ... }}."
        );
        diagnostics.push(Diagnostic::warning("Removed block without a lifecycle", detail).at(&span));
    } else if destroy == Some(false) && !provisioners.is_empty() {
        let detail = format!("With destroy = false, {from} is only forgotten.");
        diagnostics.push(Diagnostic::warning("Provisioners will not run", detail).at(&span));
    }
    Some(Removed { from, destroy: destroy.unwrap_or(false), provisioners, connection: None, span })
}

fn removable(expr: &Expr) -> Result<Target> {
    let from = endpoint(expr)?;
    let fault = if matches!(from, Target::Instance(_)) || from.module().iter().any(|step| step.key != InstanceKey::None)
    {
        "A removed block covers every instance, so its address cannot have keys."
    } else if from.resource().is_some_and(|resource| resource.mode != Mode::Managed) {
        "Only managed resources and modules need a removed block. Deleting the declaration is enough for this one."
    } else {
        return Ok(from);
    };
    Err(Diagnostic::error("Invalid removed block", fault).at(&expr.span).into())
}

pub fn import(block: Block, diagnostics: &mut Diagnostics) -> Option<Import> {
    let mut items = Items::new(block.body);
    let (id, identity) = (items.expr("id", diagnostics), items.expr("identity", diagnostics));
    match (&id, &identity) {
        (None, None) => {
            let detail = "An import block needs \"id\" or \"identity\", to name the object.";
            diagnostics.push(Diagnostic::error("Missing argument", detail).at(&block.header));
        }
        (Some(_), Some(identity)) => {
            let detail = "An import block names its object by \"id\" or by \"identity\", not by both.";
            diagnostics.push(Diagnostic::error("Invalid import block", detail).at(&identity.span));
        }
        _ => {}
    }
    let (by_identity, id) = (identity.is_some(), identity.or(id));
    let to = items.required("to", diagnostics);
    let for_each = items.expr("for_each", diagnostics);
    let provider = items.expr("provider", diagnostics).and_then(|expr| provider::reference(&expr, diagnostics));
    items.finish(diagnostics);

    let to_span = to.as_ref()?.span.clone();
    let (to, keys) = diagnostics.keep(import_target(&to?))?;
    if let Some(provider) = provider.as_ref().filter(|_| !to.module.is_root()) {
        let detail = "A resource in a called module gets its provider from the \"providers\" of the module block.";
        diagnostics.push(Diagnostic::error("Invalid import provider", detail).at(&provider.span));
    }
    Some(Import { to, keys, to_span, id: id?, by_identity, for_each, provider, span: block.header })
}

fn import_target(expr: &Expr) -> Result<(ConfigResource, Vec<Option<Expr>>)> {
    const FORM: &str = "the address of a resource instance, without quotes, such as aws_instance.web[each.key]";
    let read = |mut chain: Chain| {
        let (names, mut keys): (Vec<_>, Vec<_>) = chain.modules()?.into_iter().unzip();
        let resource = chain.resource()?;
        keys.push(chain.key());
        chain.is_empty().then(|| (ConfigResource { module: ModulePath(names.into()), resource }, keys))
    };
    read(Chain::read(expr, FORM)?).ok_or_else(|| invalid(&expr.span, FORM).into())
}

impl Import {
    /// The instance to import, if none of its keys has to be computed.
    pub(crate) fn literal_target(&self) -> Option<ResourceInstance> {
        let mut keys = self.keys.iter().map(|key| literal_key(key.as_ref()));
        let steps = self.to.module.iter().map(|name| Some(ModuleStep { name: name.clone(), key: keys.next()?? }));
        let module = ModuleInstance(steps.collect::<Option<_>>()?);
        Some(ResourceInstance { module, resource: self.to.resource.clone(), key: keys.next()?? })
    }
}
