//! Finds a `resource` block under which an imported object stays as it is.
//!
//! A schema does not say which arguments conflict, which values are valid or what the defaults are. So the provider is
//! asked. The first draft has nothing blank, deprecated or secret. What validation refuses is taken out, and what a plan
//! would change is put back. What cannot be put back goes into `ignore_changes`.

mod settings;
mod text;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use terrane_addr::Mode;
use terrane_config::ProviderRef;
use terrane_diag::{Diagnostic, Diagnostics, Result, Severity};
use terrane_plan::ImportKey;
use terrane_provider::{PlanChange, Problem};
use terrane_schema::{proposed, sensitive_paths, without_write_only};
use terrane_value::{Path, Value, View};

use self::settings::{Setting, configuration, differences, is_blank, settings};
use crate::object::{Client, Loaded, as_planned, revert_at};

/// A shorter secret is looked for only as a whole value.
const SHORTEST_EMBEDDED_SECRET: usize = 8;

/// The block's text, and the errors if it does not plan cleanly. The user can then still mend it.
pub fn resource_block(
    client: &Client,
    provider: Option<&ProviderRef>,
    key: &ImportKey,
    found: &Loaded,
) -> (String, Result<()>) {
    client.note_secrets(&found.value);
    let mut draft = Draft::new(client, found, key);
    let verdict = draft.settle();
    if verdict.is_ok() && !draft.ignored.is_empty() {
        let detail = format!(
            "The block for {} ignores changes to {}. The import gives no value there that could be written: it is \
             missing, sensitive, invalid or deprecated. Set what you need, and then take it out of ignore_changes.",
            client.address,
            text::list(&draft.ignored)
        );
        client
            .report
            .keep(Diagnostic::warning("Generated configuration leaves arguments out", detail).about(client.address));
    }
    let secrets = draft.settings.iter().filter(|setting| draft.secret.contains(&setting.path));
    let secrets = secrets.map(|setting| setting.named.clone()).collect();
    (text::resource(client.address, provider, client.block(), &draft.config(), &secrets, &draft.ignored), verdict)
}

struct Draft<'s> {
    client: &'s Client<'s>,
    found: &'s Loaded,
    /// Without marks.
    object: Value,
    settings: Vec<Setting>,
    omitted: BTreeSet<Path>,
    /// Never written.
    secret: BTreeSet<Path>,
    /// Each is put back only once, so that the search ends.
    restored: BTreeSet<Path>,
    ignored: BTreeSet<Path>,
}

impl<'s> Draft<'s> {
    fn new(client: &'s Client<'s>, found: &'s Loaded, key: &ImportKey) -> Draft<'s> {
        let object = found.value.unmarked();
        let settings = settings(client.block(), &object);
        let secret = secret_settings(client, &object, &settings, key);
        let unwanted =
            settings.iter().filter(|it| !it.required && (it.deprecated || is_blank(&it.value) && !it.is_parent));
        let omitted = unwanted.map(|setting| setting.path.clone()).chain(secret.iter().cloned()).collect();
        Draft { client, found, object, settings, omitted, secret, restored: BTreeSet::new(), ignored: BTreeSet::new() }
    }

    fn config(&self) -> Value {
        configuration(self.client.block(), &self.object, &mut |setting| !self.omitted.contains(&setting.path))
    }

    fn settle(&mut self) -> Result<()> {
        if let Some(needed) = self.settings.iter().find(|it| it.required && self.secret.contains(&it.path)) {
            return Err(self.refusal(&format!("It needs {}, which is sensitive.", text::list([&needed.named]))));
        }
        let is_absent = |name: &str| self.object.get(name).is_none_or(Value::is_null);
        if let Some((name, _)) = self.client.block().attributes.iter().find(|(name, it)| it.required && is_absent(name))
        {
            return Err(self.refusal(&format!("It needs {name}, for which the import gives no value.")));
        }
        loop {
            let problems = self.satisfy_validation();
            self.accept(problems)?;
            let planned = self.plan()?;
            if planned == self.object {
                return Ok(());
            }
            let changed = self.changed_paths(&planned);
            let is_involved = |it: &&Setting| changed.iter().any(|path| overlap(path, &it.named));
            let missing = self.settings.iter().filter(|it| self.may_restore(it)).filter(is_involved);
            let missing = Vec::from_iter(missing.map(|setting| setting.path.clone()));
            if !missing.is_empty() {
                missing.iter().for_each(|path| self.toggle(path));
                self.restored.extend(missing);
            } else if changed.iter().all(|path| self.ignored.contains(path)) {
                return Err(self.refusal("The provider plans to change the object under any that was tried."));
            } else {
                self.ignored.extend(changed);
            }
        }
    }

    /// Once anything changes, the legacy SDK also turns blanks into nulls. Those count only if nothing else does.
    fn changed_paths(&self, planned: &Value) -> Vec<Path> {
        let mut paths = Vec::new();
        differences(self.client.block(), &self.object, planned, &Path::default(), &mut paths);
        let is_real =
            |path: &Path| !(self.object.at(path).is_some_and(is_blank) && planned.at(path).is_some_and(Value::is_null));
        if paths.iter().any(is_real) {
            paths.retain(is_real);
        }
        paths
    }

    fn may_restore(&self, Setting { path, deprecated, .. }: &Setting) -> bool {
        self.omitted.contains(path) && !deprecated && !self.secret.contains(path) && !self.restored.contains(path)
    }

    fn toggle(&mut self, path: &Path) {
        if !self.omitted.remove(path) {
            self.omitted.insert(path.clone());
        }
    }

    /// Changes one setting at a time for as long as that lessens the provider's objections, and returns the rest.
    fn satisfy_validation(&mut self) -> Vec<Problem> {
        let weight = |problems: &[Problem]| (problems.iter().filter(|it| is_error(it)).count(), problems.len());
        let mut problems = self.objections();
        'lessened: while !problems.is_empty() {
            for path in self.suspects(&problems) {
                self.toggle(&path);
                let left = self.objections();
                if weight(&left) < weight(&problems) {
                    problems = left;
                    continue 'lessened;
                }
                self.toggle(&path);
            }
            break;
        }
        problems
    }

    /// The errors, and the warnings of a deprecated argument.
    fn objections(&self) -> Vec<Problem> {
        let mut problems =
            self.client.provider.validate_resource(Mode::Managed, self.client.type_name(), &self.config()).problems;
        let is_deprecation = |it: &Problem| !it.path.is_empty() && it.summary.to_lowercase().contains("deprecat");
        problems.retain(|problem| is_error(problem) || is_deprecation(problem));
        problems
    }

    /// The settings to take out or put back, first those whose change loses least.
    fn suspects(&self, problems: &[Problem]) -> Vec<Path> {
        let is_named = |it: &Setting| problems.iter().any(|problem| overlap(&problem.path, &it.named));
        // An argument may be refused for the lack of a neighbour.
        let is_near = |it: &Setting| {
            let parent =
                |problem: &Problem| Path(problem.path.0.split_last().map_or(Vec::new(), |(_, rest)| rest.into()));
            problems.iter().any(|problem| is_error(problem) && it.named.starts_with(&parent(problem)))
        };
        let mut suspects = Vec::from_iter(self.settings.iter().filter(|it| match self.omitted.contains(&it.path) {
            true => is_blank(&it.value) && self.may_restore(it) && is_near(it),
            false => !it.required && (is_named(it) || is_near(it) && !it.is_parent),
        }));
        suspects.sort_by_key(|it| {
            let (is_blank, was_needed) = (is_blank(&it.value), self.restored.contains(&it.path));
            (it.is_parent, !is_blank, was_needed != is_blank, !it.computed, !is_named(it), Reverse(it.path.0.len()))
        });
        suspects.into_iter().map(|setting| setting.path.clone()).collect()
    }

    /// As a plan with this block would see it.
    fn plan(&self) -> Result<Value> {
        let (client, prior) = (self.client, &self.found.for_provider());
        let config = &revert_at(&self.config(), &self.object, &self.ignored);
        let proposed = &proposed(client.block(), &self.object, config);
        let reply = client.provider.plan(PlanChange {
            type_name: client.type_name(),
            prior,
            proposed,
            config,
            meta: client.meta,
        });
        self.accept(reply.problems)?;
        let planned = reply.value.ok_or_else(|| self.refusal("The provider gave no plan."))?;
        let value = as_planned(without_write_only(client.block(), &planned.object.value));
        Ok(if planned.legacy_type_system { revert_at(&value, &self.object, &self.ignored) } else { value })
    }

    fn accept(&self, mut problems: Vec<Problem>) -> Result<()> {
        problems.retain(is_error);
        self.client.accept_problems(problems).map_err(|mut errors| {
            errors.extend(self.refusal("The provider refuses it."));
            errors
        })
    }

    fn refusal(&self, why: &str) -> Diagnostics {
        let detail = format!(
            "The block that was written for {} does not plan cleanly. {why} Edit the block, and plan again.",
            self.client.address
        );
        self.client.error("Generated configuration is incomplete", detail)
    }
}

/// What is sensitive, what holds a copy of that, and each optional parent that cannot do without one of those.
fn secret_settings(client: &Client, object: &Value, settings: &[Setting], key: &ImportKey) -> BTreeSet<Path> {
    let mut secrets = Vec::new();
    let (block, paths) = (client.block(), sensitive_paths(client.block(), object));
    // These paths cover what only the provider sets, and the settings reach into sets.
    let computed = paths.iter().filter(|path| block.attribute_at(path).is_some_and(|attribute| attribute.sensitive));
    let settable = settings.iter().filter(|setting| setting.sensitive).map(|setting| &setting.value);
    computed.filter_map(|path| object.at(path)).chain(settable).for_each(|value| texts(value, &mut secrets));
    // The object's own name, say, is in the configuration already.
    let id = if let ImportKey::Id(id) = key { id.to_string() } else { key.to_string() };
    secrets.retain(|secret| !secret.is_empty() && (*secret == id || !id.contains(secret)));
    let has_copy = |setting: &Setting| {
        let mut own = Vec::new();
        texts(&setting.value, &mut own);
        let is_in = |secret: &&str, text: &&str| {
            text == secret || secret.len() >= SHORTEST_EMBEDDED_SECRET && text.contains(secret)
        };
        own.iter().any(|text| secrets.iter().any(|secret| is_in(secret, text)))
    };
    let is_secret = |it: &&Setting| if it.sensitive { !is_blank(&it.value) } else { !it.is_parent && has_copy(it) };
    let left_out = |secret: &Setting| {
        let optional = settings.iter().rev().find(|it| !it.required && secret.path.starts_with(&it.path));
        optional.unwrap_or(secret).path.clone()
    };
    settings.iter().filter(is_secret).map(left_out).collect()
}

fn texts<'v>(value: &'v Value, found: &mut Vec<&'v str>) {
    match value.view() {
        View::String(text) => found.push(text),
        View::List(items) | View::Set(items) | View::Tuple(items) => items.iter().for_each(|item| texts(item, found)),
        View::Map(entries) | View::Object(entries) => entries.iter().for_each(|(_, item)| texts(item, found)),
        _ => {}
    }
}

fn is_error(problem: &Problem) -> bool {
    problem.severity == Severity::Error
}

fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}
