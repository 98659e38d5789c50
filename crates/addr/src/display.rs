//! The written form of addresses, which state files and plans share with OpenTofu.

use std::fmt::{self, Display, Formatter};

use terrane_escapes::{for_hcl, is_printable};

use crate::*;

impl Mode {
    /// The word that state files and JSON plans use.
    pub fn as_str(self) -> &'static str {
        match self {
            Mode::Data => "data",
            Mode::Ephemeral => "ephemeral",
            Mode::Managed => "managed",
        }
    }
}

/// Writes `module.NAME[KEY]` for each step, with dots between them.
fn write_steps<'a>(steps: impl Iterator<Item = (&'a Name, &'a InstanceKey)>, f: &mut Formatter<'_>) -> fmt::Result {
    for (depth, (name, key)) in steps.enumerate() {
        f.write_str(if depth == 0 { "module." } else { ".module." })?;
        f.write_str(name)?;
        key.fmt(f)?;
    }
    Ok(())
}

fn dot_unless(is_root: bool) -> &'static str {
    if is_root { "" } else { "." }
}

macro_rules! display {
    ($($address:ty, |$it:pat_param, $f:ident| $write:expr;)*) => {$(
        impl Display for $address {
            fn fmt(&self, $f: &mut Formatter<'_>) -> fmt::Result {
                let $it = self;
                $write
            }
        }
    )*};
}

display! {
    InstanceKey, |key, f| match key {
        InstanceKey::None => Ok(()),
        InstanceKey::Int(index) => write!(f, "[{index}]"),
        InstanceKey::String(key) => write!(f, "[\"{}\"]", for_hcl(key, is_printable)),
    };
    ModulePath, |path, f| write_steps(path.iter().map(|name| (name, &InstanceKey::None)), f);
    ModuleStep, |step, f| write_steps([(&step.name, &step.key)].into_iter(), f);
    ModuleInstance, |module, f| write_steps(module.iter().map(|step| (&step.name, &step.key)), f);
    Mode, |mode, f| f.write_str(mode.as_str());
    Resource, |Resource { mode, type_name, name }, f| {
        if *mode != Mode::Managed {
            write!(f, "{mode}.")?;
        }
        [type_name, ".", name].into_iter().try_for_each(|part| f.write_str(part))
    };
    ConfigResource, |it, f| write!(f, "{}{}{}", it.module, dot_unless(it.module.is_root()), it.resource);
    AbsResource, |it, f| write!(f, "{}{}{}", it.module, dot_unless(it.module.is_root()), it.resource);
    ResourceInstance, |ResourceInstance { module, resource, key }, f| {
        module.fmt(f)?;
        f.write_str(dot_unless(module.is_root()))?;
        resource.fmt(f)?;
        key.fmt(f)
    };
    DeposedKey, |key, f| f.write_str(&key.0);
    Provider, |Provider { host, namespace, name }, f| write!(f, "{host}/{namespace}/{name}");
    ProviderConfig, |ProviderConfig { module, provider, alias }, f| {
        write!(f, "{module}{}provider[\"{provider}\"]", dot_unless(module.is_root()))?;
        alias.as_ref().map_or(Ok(()), |alias| write!(f, ".{alias}"))
    };
    ProviderInstance, |ProviderInstance { config, key }, f| write!(f, "{config}{key}");
    Target, |target, f| match target {
        Target::Module(module) => module.fmt(f),
        Target::Resource(resource) => resource.fmt(f),
        Target::Instance(instance) => instance.fmt(f),
    };
}
