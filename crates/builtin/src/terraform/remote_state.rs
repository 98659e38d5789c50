//! `terraform_remote_state`, which reads the outputs of another state.

use terrane_provider::Problem;
use terrane_schema::{Attribute, Block, coerce};
use terrane_state::{Backend, DEFAULT_WORKSPACE, LocalBackend, Workspaces};
use terrane_value::{Path, Type, Value};

use crate::host::{Checks, Draft, Fields, Outcome, Source, Stop, invalid};

pub(super) struct RemoteState;

impl Source for RemoteState {
    fn block(&self) -> Block {
        Block::of_attributes([
            ("backend", Attribute::required(Type::String)),
            ("config", Attribute::optional(Type::Dynamic)),
            ("defaults", Attribute::optional(Type::Dynamic)),
            ("outputs", Attribute::computed(Type::Dynamic)),
            ("workspace", Attribute::optional(Type::String)),
        ])
    }

    fn is_instant(&self) -> bool {
        false
    }

    fn validate(&self, checks: &mut Checks<'_>) {
        let config = checks.config;
        for name in ["config", "defaults"] {
            let is_object = matches!(config.field(name).ty(), Type::Dynamic | Type::Map(_) | Type::Object(_));
            checks.require(is_object, name, "be an object or a map");
        }
        if checks.problems.is_empty() && config.field("backend").is_known() && config.field("config").is_wholly_known()
        {
            checks.problems.extend(workspaces(config).err());
        }
    }

    fn read(&self, config: &Value, _: &Stop) -> Outcome {
        let workspace = config.field("workspace").as_str().filter(|name| !name.is_empty()).unwrap_or(DEFAULT_WORKSPACE);
        if !Workspaces::is_valid_name(workspace) {
            return Err(invalid("workspace", "be a name that can stand in a URL path"));
        }
        let paths = workspaces(config)?.paths(workspace);
        let missing = format!("The workspace {workspace:?} has no state at {}.", paths.state.display());
        let snapshot = LocalBackend::new(paths).read();
        let snapshot = snapshot.map_err(|error| Problem::error("Remote state cannot be read", error.to_string()))?;
        if !snapshot.exists() {
            return Err(Problem::error("Remote state not found", missing).at(Path::attribute("workspace")));
        }
        let defaults = config.field("defaults").entries().unwrap_or_default().iter().cloned();
        let outputs = snapshot.state.outputs.iter().map(|(name, output)| (name.clone(), output.value.clone()));
        let mut object = Draft::of(config).with("outputs", Value::object(defaults.chain(outputs)));
        if !config.is_set("defaults") {
            object.set("defaults", Value::null(Type::Dynamic));
        }
        Ok(object.finish())
    }
}

fn workspaces(config: &Value) -> Outcome<Workspaces> {
    let backend = config.text("backend");
    if !matches!(backend, "local" | "_local") {
        let detail = format!("terraform_remote_state cannot read the backend {backend:?}. It supports only \"local\".");
        return Err(Problem::error("Backend not supported", detail).at(Path::attribute("backend")));
    }
    let block = Block::of_attributes(["path", "workspace_dir"].map(|name| (name, Attribute::optional(Type::String))));
    let settings = coerce(&block, config.field("config"))
        .map_err(|error| invalid("config", format_args!("hold settings of the local backend, but {error}")))?;
    let mut workspaces = Workspaces::default();
    for (name, path) in [("path", &mut workspaces.path), ("workspace_dir", &mut workspaces.workspace_dir)] {
        match settings.field(name).as_str() {
            Some("") => return Err(invalid("config", format_args!("not have an empty {name}"))),
            Some(given) => *path = given.into(),
            None => {}
        }
    }
    Ok(workspaces)
}
