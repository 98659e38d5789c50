//! `.terraform.lock.hcl`: the version and the checksums selected for each provider.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use terrane_addr::{DEFAULT_REGISTRY, Provider, Version};
use terrane_diag::{Diagnostic, Result, Span};
use terrane_syntax::{Block, Expr, ExprKind, decode_text, parse_file, quote};

use super::list;
use crate::Environment;
use crate::files::read_if_present;

const HEADER: &str = "\
# The provider versions and checksums that \"terrane init\" selected. OpenTofu reads this file too.
# Keep it in version control. To select newer versions, run \"terrane init -upgrade\".
";

const TERRAFORM_REGISTRY: &str = "registry.terraform.io";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LockFile {
    pub providers: BTreeMap<Provider, Lock>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lock {
    pub version: Version,
    /// For people to read. It decides nothing.
    pub constraints: String,
    /// Such as `h1:...` and `zh:...`, for any number of platforms. With none, any package is accepted.
    pub hashes: BTreeSet<String>,
}

impl LockFile {
    /// Empty if there is no file.
    pub fn read(environment: &Environment) -> Result<LockFile> {
        let path = environment.lock_file();
        let Some(bytes) = read_if_present(&path)? else { return Ok(LockFile::default()) };
        let (body, mut diagnostics) = parse_file(&decode_text(path.display().to_string(), bytes)?);
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        let mut providers = BTreeMap::new();
        diagnostics
            .extend(body.attributes.iter().map(|stray| invalid("Only provider blocks belong here.", &stray.span)));
        for block in &body.blocks {
            if let Some((provider, lock)) = diagnostics.keep(read_entry(block))
                && providers.insert(provider, lock).is_some()
            {
                diagnostics.push(invalid("This provider already has an entry.", &block.header));
            }
        }
        diagnostics.into_result(LockFile { providers })
    }

    /// The provider's entry. One that Terraform wrote for a provider of HashiCorp's counts too, but without its
    /// checksums, since OpenTofu's registry has its own builds of the same versions.
    pub fn entry(&self, provider: &Provider) -> Option<Lock> {
        self.providers.get(provider).cloned().or_else(|| {
            let inherits = provider.host == DEFAULT_REGISTRY && provider.namespace == "hashicorp";
            let lock = self.providers.get(&Provider { host: TERRAFORM_REGISTRY.into(), ..provider.clone() });
            lock.filter(|_| inherits).map(|lock| Lock { hashes: BTreeSet::new(), ..lock.clone() })
        })
    }

    /// All entries, with those that [`LockFile::entry`] makes of Terraform's.
    pub(super) fn with_inherited(&self) -> BTreeMap<Provider, Lock> {
        let heirs =
            self.providers.keys().map(|provider| Provider { host: DEFAULT_REGISTRY.into(), ..provider.clone() });
        self.providers.keys().cloned().chain(heirs).filter_map(|it| Some((it.clone(), self.entry(&it)?))).collect()
    }

    /// The version that Terraform locked for a provider that has no entry of its own. OpenTofu forgets it outside the
    /// namespace `hashicorp`, and so upgrades unasked. terrane prefers it, if the other registry has it.
    pub(super) fn terraforms_version(&self, provider: &Provider) -> Option<&Version> {
        let theirs = self.providers.get(&Provider { host: TERRAFORM_REGISTRY.into(), ..provider.clone() })?;
        (provider.host == DEFAULT_REGISTRY && !self.providers.contains_key(provider)).then_some(&theirs.version)
    }

    /// What became of Terraform's entries in the file that replaces this one.
    pub(super) fn inherited_warnings(&self, new: &LockFile) -> Option<Diagnostic> {
        let moved = list(new.providers.iter().filter_map(|(provider, Lock { version, .. })| {
            Some(match self.terraforms_version(provider)? {
                theirs if theirs == version => format!("{} {version}", provider.short()),
                theirs => format!("{} {version} (Terraform had {theirs})", provider.short()),
            })
        }));
        let detail = format!(
            "The entries for {moved} now name OpenTofu's registry in place of Terraform's. \
             Their old checksums were dropped, since the two registries may have different builds of a version."
        );
        (!moved.is_empty()).then(|| Diagnostic::warning("Lock file entries moved to OpenTofu's registry", detail))
    }

    /// Whether both select the same packages. As in OpenTofu, changed constraints alone do not rewrite the file.
    pub(crate) fn selects_as(&self, other: &LockFile) -> bool {
        fn selections(file: &LockFile) -> impl Iterator<Item = (&Provider, &Version, &BTreeSet<String>)> {
            file.providers.iter().map(|(provider, lock)| (provider, &lock.version, &lock.hashes))
        }
        selections(self).eq(selections(other))
    }
}

fn invalid(fault: impl fmt::Display, at: &Span) -> Diagnostic {
    let detail = format!("{fault} Correct the lock file or restore it from version control.");
    Diagnostic::error("Invalid lock file", detail).at(at)
}

fn read_entry(block: &Block) -> Result<(Provider, Lock), Diagnostic> {
    let ("provider", [label]) = (block.kind.text.as_str(), &block.labels[..]) else {
        return Err(invalid("Only provider blocks with one label belong here.", &block.header));
    };
    let provider: Provider = normal(&label.text, &label.span)?;
    if let Some(stray) = block.body.blocks.first() {
        return Err(invalid("An entry holds no blocks.", &stray.header));
    }
    let (mut version, mut constraints, mut hashes) = (None, String::new(), BTreeSet::new());
    for attribute in &block.body.attributes {
        let expr = &attribute.expr;
        match (attribute.name.text.as_str(), &expr.kind) {
            ("version", _) => version = Some(normal(string(expr)?, &expr.span)?),
            ("constraints", _) => constraints = string(expr)?.to_owned(),
            ("hashes", ExprKind::Tuple(elements)) => hashes = elements.iter().map(hash).collect::<Result<_, _>>()?,
            _ => return Err(invalid("An entry holds version, constraints and a list of hashes.", &attribute.span)),
        }
    }
    let version = version.ok_or_else(|| invalid("This entry has no version.", &block.header))?;
    Ok((provider, Lock { version, constraints, hashes }))
}

fn string(expr: &Expr) -> Result<&str, Diagnostic> {
    match &expr.kind {
        ExprKind::String(text) => Ok(text),
        _ => Err(invalid("This must be a plain string.", &expr.span)),
    }
}

fn hash(expr: &Expr) -> Result<String, Diagnostic> {
    let text = string(expr)?;
    match text.split_once(':') {
        Some((scheme, _)) if !scheme.is_empty() => Ok(text.to_owned()),
        _ => Err(invalid("A checksum starts with its scheme, such as \"h1:\".", &expr.span)),
    }
}

/// OpenTofu accepts addresses and versions here only in the form in which it writes them.
fn normal<T: std::str::FromStr<Err: fmt::Display> + fmt::Display>(text: &str, at: &Span) -> Result<T, Diagnostic> {
    match text.parse::<T>() {
        Ok(value) if value.to_string() == text => Ok(value),
        Ok(value) => Err(invalid(format!("This must be written in full, as \"{value}\"."), at)),
        Err(error) => Err(invalid(format!("{error}."), at)),
    }
}

impl fmt::Display for LockFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HEADER)?;
        for (provider, Lock { version, constraints, hashes }) in &self.providers {
            writeln!(f, "\nprovider \"{provider}\" {{")?;
            if constraints.is_empty() {
                writeln!(f, "  version = \"{version}\"")?;
            } else {
                writeln!(f, "  version     = \"{version}\"\n  constraints = {}", quote(constraints))?;
            }
            if !hashes.is_empty() {
                writeln!(f, "  hashes = [")?;
                hashes.iter().try_for_each(|hash| writeln!(f, "    {},", quote(hash)))?;
                writeln!(f, "  ]")?;
            }
            writeln!(f, "}}")?;
        }
        Ok(())
    }
}
