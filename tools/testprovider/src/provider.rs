//! The provider's calls, but for those on managed objects. It panics at a request that no correct client sends.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};
use std::time::SystemTime;

use prost::Message;
use terrane_plugin::wire::{self, DynamicValue, Method};
use terrane_schema::msgpack;
use terrane_value::{Type, Value, json};
use tokio::sync::mpsc;

use crate::schemas::{self, Schemas};
use crate::settings::{Quirk, Settings};

const TOKEN_LIFETIME_SECONDS: i64 = 3600;

pub struct Provider {
    pub settings: Settings,
    pub schemas: Schemas,
    /// Feeds the stdio stream.
    pub print: mpsc::Sender<Vec<u8>>,
    pub stopped: Once,
    schemas_requested: AtomicBool,
    /// Holds None if the configuration is unknown.
    dir: OnceLock<Option<String>>,
}

impl Provider {
    pub fn new(settings: Settings, print: mpsc::Sender<Vec<u8>>) -> Provider {
        let schemas = Schemas::new(settings.protocol);
        Provider {
            settings,
            schemas,
            print,
            stopped: Once::new(),
            schemas_requested: false.into(),
            dir: OnceLock::new(),
        }
    }

    pub fn call(&self, method: Method, request: &[u8]) -> Vec<u8> {
        fn with<Q: Message + Default, A: Message>(request: &[u8], answer: impl FnOnce(Q) -> A) -> Vec<u8> {
            answer(Q::decode(request).expect("the request is valid protobuf")).encode_to_vec()
        }
        let ready = self.schemas_requested.fetch_or(method == Method::Schemas, Ordering::SeqCst);
        assert!(ready || method == Method::Schemas || !self.settings.has(Quirk::Old), "the schemas come first");
        match method {
            Method::Schemas => with(request, |()| self.describe()),
            Method::IdentitySchemas => with(request, |()| crate::identity::describe()),
            Method::ValidateProvider => with(request, |request| self.validate_provider(request)),
            Method::ValidateResource => with(request, |request| self.validate(request)),
            Method::ValidateData | Method::ValidateEphemeral => with(request, |_: wire::ValidateRequest| ()),
            Method::Configure => with(request, |request| self.configure(request)),
            Method::Upgrade => with(request, |request| self.upgrade(request)),
            Method::UpgradeIdentity => with(request, |request| self.upgrade_identity(request)),
            Method::Read => with(request, |request| self.read(request)),
            Method::Plan => with(request, |request| self.plan(request)),
            Method::Apply => with(request, |request| self.apply(request)),
            Method::Import => with(request, |request| self.import(request)),
            Method::Move => with(request, |request| self.move_object(request)),
            Method::ReadData => with(request, |request| self.read_data(request)),
            Method::Open => with(request, |request| self.open(request)),
            Method::Renew => with(request, renew),
            Method::Close => with(request, |request| self.close(request)),
            Method::Functions => with(request, |()| self.functions()),
            Method::CallFunction => with(request, |request| self.call_function(request)),
            Method::Stop => with(request, |()| self.stopped.call_once(|| ())),
        }
    }

    fn describe(&self) -> wire::SchemasResponse {
        let mut response = self.schemas.response();
        if self.settings.has(Quirk::Old) {
            response.capabilities = None;
            response.functions.clear();
        }
        response
    }

    fn validate_provider(&self, request: wire::ValidateProviderRequest) -> wire::ValidateProviderResponse {
        let config = decode(request.config, &self.schemas.provider.ty());
        let diagnostics =
            if text(&config, "dir") == Some("") { error("The folder has no name", "dir") } else { vec![] };
        wire::ValidateProviderResponse { diagnostics }
    }

    fn configure(&self, request: wire::ConfigureRequest) {
        assert!(request.terraform_version.starts_with("1."), "the client names its version");
        let config = decode(request.config, &self.schemas.provider.ty());
        let dir = text(&config, "dir").map(String::from).or(std::env::var(crate::schemas::DEFAULT_DIR).ok());
        let is_first = self.dir.set(dir).is_ok();
        assert!(is_first || self.settings.has(Quirk::Debugged), "a process is configured once");
    }

    fn dir(&self) -> Option<&str> {
        self.dir.get().expect("the provider is configured").as_deref()
    }

    pub fn file(&self, name: &str, extension: &str) -> PathBuf {
        PathBuf::from(self.dir().expect("the provider's configuration is known")).join(format!("{name}.{extension}"))
    }

    pub fn deferred(&self, capabilities: Option<wire::ClientCapabilities>) -> Option<wire::Deferred> {
        let defer = self.dir().is_none() && capabilities.unwrap_or_default().deferral_allowed;
        defer.then_some(wire::Deferred { reason: wire::DEFERRED_PROVIDER_CONFIG_UNKNOWN })
    }

    pub fn encode(&self, value: &Value, ty: &Type) -> Option<DynamicValue> {
        let mut text = String::new();
        if self.settings.has(Quirk::Json) && value.is_wholly_known() {
            json::encode(value, ty, &mut text).expect("the value fits its type");
            return Some(DynamicValue { json: text.into(), ..Default::default() });
        }
        Some(DynamicValue {
            msgpack: msgpack::encode(value, ty).expect("the value fits its type"),
            ..Default::default()
        })
    }

    fn read_data(&self, request: wire::ReadDataRequest) -> wire::ReadDataResponse {
        let ty = self.schemas.data.ty();
        let config = decode(request.config, &ty);
        if let deferred @ Some(_) = self.deferred(request.capabilities) {
            return wire::ReadDataResponse { state: self.encode(&config, &ty), deferred, ..Default::default() };
        }
        let Some(object) = self.load(name(&config), &ty) else {
            return wire::ReadDataResponse { diagnostics: error("No such object", "name"), ..Default::default() };
        };
        wire::ReadDataResponse { state: self.encode(&object, &ty), ..Default::default() }
    }

    fn open(&self, request: wire::OpenRequest) -> wire::OpenResponse {
        let ty = self.schemas.token.ty();
        let config = decode(request.config, &ty);
        let name = name(&config);
        fs::write(self.file(name, "token"), "").expect("the folder is writable");
        wire::OpenResponse {
            result: self.encode(&with(&config, "value", Value::string(format!("token for {name}"))), &ty),
            private: name.into(),
            renew_at: expiry(),
            ..Default::default()
        }
    }

    fn close(&self, request: wire::EphemeralRequest) {
        // Two phases of one run may have the same token open.
        let _ = fs::remove_file(self.file(&String::from_utf8_lossy(&request.private), "token"));
    }

    fn functions(&self) -> wire::FunctionsResponse {
        let mut functions = self.schemas.response().functions;
        functions.extend(self.dir.get().map(|_| ("dir".into(), schemas::gives_text())));
        wire::FunctionsResponse { functions, diagnostics: Vec::new() }
    }

    fn call_function(&self, request: wire::CallFunctionRequest) -> wire::CallFunctionResponse {
        let values: Vec<Value> =
            request.arguments.into_iter().map(|value| decode(Some(value), &Type::String)).collect();
        let arguments: Vec<&str> = values.iter().map(|value| value.as_str().expect("arguments are known")).collect();
        let result = match (request.name.as_str(), &arguments[..]) {
            ("dir", []) => self.dir().unwrap_or_default().to_owned(),
            ("join", [separator, parts @ ..]) => {
                if let Some(index) = parts.iter().position(|part| part.is_empty()) {
                    let error =
                        wire::FunctionError { text: "a part is empty".into(), argument: Some(index as i64 + 1) };
                    return wire::CallFunctionResponse { result: None, error: Some(error) };
                }
                parts.join(separator)
            }
            (name, _) => panic!("the function {name} cannot be called like this"),
        };
        wire::CallFunctionResponse { result: self.encode(&Value::string(result), &Type::String), error: None }
    }
}

fn renew(request: wire::EphemeralRequest) -> wire::RenewResponse {
    wire::RenewResponse { private: request.private, renew_at: expiry(), diagnostics: Vec::new() }
}

fn expiry() -> Option<wire::Timestamp> {
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs() as i64;
    Some(wire::Timestamp { seconds: now + TOKEN_LIFETIME_SECONDS, nanos: 0 })
}

pub fn decode(value: Option<DynamicValue>, ty: &Type) -> Value {
    msgpack::decode(&value.expect("the request has all its values").msgpack, ty).expect("the value fits the schema")
}

/// An attribute that is a known string.
pub fn text<'a>(object: &'a Value, attribute: &str) -> Option<&'a str> {
    object.get(attribute)?.as_str()
}

pub fn name(object: &Value) -> &str {
    text(object, "name").expect("the name is known by now")
}

pub fn with(object: &Value, attribute: &str, value: Value) -> Value {
    Value::object(object.entries().expect("it is an object").iter().cloned().chain([(attribute.into(), value)]))
}

pub fn path(attribute: &str) -> wire::AttributePath {
    wire::AttributePath { steps: vec![wire::Step { attribute: Some(attribute.into()), ..Default::default() }] }
}

pub fn error(summary: &str, attribute: &str) -> Vec<wire::Diagnostic> {
    let (detail, path) = (format!("See {attribute}.").into(), Some(path(attribute)));
    vec![wire::Diagnostic { severity: wire::SEVERITY_ERROR, summary: summary.into(), detail, path }]
}
