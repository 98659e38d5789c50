//! The life of managed objects, which are files.

use std::fs;

use terrane_plugin::wire::{self, DynamicValue};
use terrane_value::{Type, Value, json};

use crate::identity;
use crate::provider::{Provider, decode, error, name, path, text, with};
use crate::schemas::{LEGACY, OBJECT, OBJECT_VERSION};

const DEFAULT_SIZE: i64 = 1;

impl Provider {
    pub fn load(&self, name: &str, ty: &Type) -> Option<Value> {
        let text = fs::read_to_string(self.file(name, "json")).ok()?;
        Some(json::decode_lenient(&text, ty).expect("the file holds an object"))
    }

    fn save(&self, object: &Value, ty: &Type) {
        let mut text = String::new();
        json::encode(object, ty, &mut text).expect("the object is known by now");
        fs::write(self.file(name(object), "json"), text).expect("the folder is writable");
    }

    pub fn validate(&self, request: wire::ValidateRequest) -> wire::DiagnosticsResponse {
        let config = decode(request.config, &self.schemas.resource(&request.type_name));
        let write_only_allowed = request.capabilities.unwrap_or_default().write_only_attributes_allowed;
        let diagnostics = if text(&config, "password").is_some() && !write_only_allowed {
            error("The client would store the password", "password")
        } else if text(&config, "name").is_some_and(|name| name.contains('/')) {
            error("A name has no slash", "name")
        } else if text(&config, "text") == Some("") {
            vec![wire::Diagnostic { severity: wire::SEVERITY_WARNING, ..error("The text is empty", "text").remove(0) }]
        } else {
            Vec::new()
        };
        wire::DiagnosticsResponse { diagnostics }
    }

    pub fn upgrade(&self, request: wire::UpgradeRequest) -> wire::UpgradeResponse {
        let ty = self.schemas.resource(&request.type_name);
        let state = request.state.expect("the request has a state");
        let mut stored = String::from_utf8(state.json).expect("JSON is text");
        if stored.is_empty() {
            let object = Value::object(state.flatmap.iter().map(|(key, text)| (key.as_str(), Value::string(text))));
            json::encode_plain(&object, &mut stored).expect("strings can be encoded");
        }
        if request.type_name == OBJECT && request.version < OBJECT_VERSION {
            stored = stored.replace("\"title\"", "\"text\"");
        }
        match json::decode(&stored, &ty) {
            Ok(object) => wire::UpgradeResponse { state: self.encode(&object, &ty), diagnostics: Vec::new() },
            Err(cause) => wire::UpgradeResponse { state: None, diagnostics: error(&cause.to_string(), "id") },
        }
    }

    pub fn read(&self, request: wire::ReadRequest) -> wire::ReadResponse {
        let ty = self.schemas.resource(&request.type_name);
        let prior = decode(request.state, &ty);
        let deferred = self.deferred(request.capabilities);
        let object = if deferred.is_some() { Some(prior) } else { self.load(name(&prior), &ty) };
        let object = object.unwrap_or_else(|| Value::null(ty.clone()));
        let (mut identity, mut diagnostics) = (request.identity.clone(), Vec::new());
        if deferred.is_none() {
            self.note_identity("read", &request.identity);
            identity = self.identity(&request.type_name, &object);
            diagnostics = self.refuse_change(&request.identity, &identity);
        }
        wire::ReadResponse {
            state: self.encode(&object, &ty),
            private: request.private,
            deferred,
            diagnostics,
            identity,
        }
    }

    pub fn plan(&self, request: wire::PlanRequest) -> wire::PlanResponse {
        let ty = self.schemas.resource(&request.type_name);
        let (prior, mut planned) = (decode(request.prior, &ty), decode(request.proposed, &ty));
        let legacy = request.type_name == LEGACY;
        identity::check(&request.identity, &prior);
        let mut response = wire::PlanResponse {
            identity: request.identity.or_else(|| self.blank_identity().filter(|_| !legacy && !prior.is_null())),
            private: request.private,
            legacy_type_system: legacy,
            deferred: self.deferred(request.capabilities),
            ..Default::default()
        };
        if !planned.is_null() {
            if prior.is_null() {
                planned = with(&planned, "id", Value::unknown(Type::String));
            } else if planned.get("name") != prior.get("name") {
                response.requires_replace.push(path("name"));
            }
            planned = if legacy { plan_legacy(&prior, planned) } else { plan_object(&prior, planned) };
        }
        wire::PlanResponse { planned: self.encode(&planned, &ty), ..response }
    }

    pub fn apply(&self, request: wire::ApplyRequest) -> wire::ApplyResponse {
        let ty = self.schemas.resource(&request.type_name);
        let (prior, planned) = (decode(request.prior, &ty), decode(request.planned, &ty));
        let legacy = request.type_name == LEGACY;
        identity::check(&request.identity, &prior);
        self.note_identity(if planned.is_null() { "delete" } else { "write" }, &request.identity);
        let answer = |object: &Value, private, diagnostics| wire::ApplyResponse {
            state: self.encode(object, &ty),
            private,
            diagnostics,
            identity: self.identity(&request.type_name, object),
            legacy_type_system: legacy,
        };
        if planned.is_null() {
            if text(&prior, "fail") == Some("delete") {
                return answer(&prior, request.private, error("The object cannot be deleted", "fail"));
            }
            for extension in ["json", "password"] {
                let _ = fs::remove_file(self.file(name(&prior), extension));
            }
            return answer(&planned, Vec::new(), Vec::new());
        }
        if prior.is_null() && self.file(name(&planned), "json").exists() {
            return answer(&prior, Vec::new(), error("The object exists already", "name"));
        }

        let mut diagnostics = Vec::new();
        match text(&planned, "fail") {
            Some("create") if prior.is_null() => diagnostics = error("The object is only half made", "fail"),
            Some("update") if !prior.is_null() => {
                return answer(&prior, request.private, error("The object cannot be updated", "fail"));
            }
            Some("crash") => {
                eprintln!("{{\"@level\":\"debug\",\"@message\":\"about to crash\"}}\npanic: told to crash\n\tat apply");
                std::process::exit(2);
            }
            Some("hang") => {
                fs::write(self.file(name(&planned), "hanging"), "").expect("the folder is writable");
                self.stopped.wait();
                return answer(&prior, request.private, error("The change was stopped", "fail"));
            }
            Some("nonsense") => {
                eprintln!("losing my mind");
                let state = Some(DynamicValue { json: "42".into(), ..Default::default() });
                return wire::ApplyResponse { state, ..Default::default() };
            }
            Some("chatter") => self.chatter(),
            _ => {}
        }

        let revision = String::from_utf8_lossy(&request.private).parse().unwrap_or(0) + 1;
        let mut object = with(&planned, "id", Value::string(name(&planned)));
        if legacy {
            object = with(&object, "text", Value::string(stored_text(&object)));
        } else {
            if let Some(password) = text(&decode(request.config, &ty), "password") {
                fs::write(self.file(name(&object), "password"), password).expect("the folder is writable");
            }
            let meta = decode(request.meta, &self.schemas.meta.ty());
            object = with(&object, "label", text(&meta, "label").map_or(Value::null(Type::String), Value::string));
            object = with(&object, "revision", Value::int(revision));
            object = with_urls(&object, |host| Value::string(format!("https://{}", host.unwrap_or_default())));
        }
        self.save(&object, &ty);
        diagnostics.extend(self.refuse_change(&request.identity, &self.identity(&request.type_name, &object)));
        answer(&object, revision.to_string().into(), diagnostics)
    }

    /// Prints more than a pipe or an HTTP/2 window holds.
    fn chatter(&self) {
        // OpenTofu stops reading at a line of 64 KB.
        let text = format!("{}\n", "x".repeat(8191)).repeat(128);
        print!("{text}");
        eprint!("{text}");
        for _ in 0..20 {
            self.print.blocking_send(text.clone().into()).expect("the server is running");
        }
    }

    pub fn import(&self, request: wire::ImportRequest) -> wire::ImportResponse {
        let ty = self.schemas.resource(&request.type_name);
        let given = identity::received(&request.identity);
        assert_eq!(given.is_some(), request.id.is_empty(), "an import has an id or an identity");
        let Some(object) = self.load(given.as_ref().map_or(&request.id, name), &ty) else {
            return wire::ImportResponse { diagnostics: error("No such object", "id"), ..Default::default() };
        };
        let revision = object.get("revision").and_then(Value::as_i64).unwrap_or(0);
        let (state, private) = (self.encode(&object, &ty), revision.to_string().into());
        let identity = self.identity(&request.type_name, &object);
        let objects = vec![wire::ImportedObject { type_name: request.type_name, state, private, identity }];
        wire::ImportResponse { objects, ..Default::default() }
    }

    pub fn move_object(&self, request: wire::MoveRequest) -> wire::MoveResponse {
        // The protocol asks for the full address, but OpenTofu 1.11 sends only the last part.
        assert!(request.source_provider.ends_with("test"), "the request names the source's provider");
        if (request.source_type.as_str(), request.target_type.as_str()) != (LEGACY, OBJECT) {
            return wire::MoveResponse { diagnostics: error("No such move", "id"), ..Default::default() };
        }
        let ty = self.schemas.object.ty();
        let stored = String::from_utf8(request.source_state.unwrap_or_default().json).expect("JSON is text");
        let source = json::decode(&stored, &self.schemas.legacy.ty()).expect("the source fits its schema");
        let attributes = source.entries().expect("it is an object").iter().cloned();
        let object =
            attributes.fold(self.schemas.object.empty_value(), |object, (key, value)| with(&object, &key, value));
        wire::MoveResponse {
            state: self.encode(&object, &ty),
            private: request.source_private,
            identity: self.identity(OBJECT, &object),
            diagnostics: Vec::new(),
        }
    }
}

fn plan_object(prior: &Value, proposed: Value) -> Value {
    let mut planned = with(&proposed, "password", Value::null(Type::String));
    if planned.get("size").is_some_and(Value::is_null) {
        planned = with(&planned, "size", Value::int(DEFAULT_SIZE));
    }
    if planned == *prior {
        return planned;
    }
    planned = with(&planned, "revision", Value::unknown(Type::Number));
    planned = with(&planned, "label", Value::unknown(Type::String));
    with_urls(&planned, |_| Value::unknown(Type::String))
}

/// Keeps the prior text if the configured one would be stored as the same.
fn plan_legacy(prior: &Value, proposed: Value) -> Value {
    match prior.get("text") {
        Some(old)
            if proposed.get("text").is_some_and(Value::is_known) && stored_text(prior) == stored_text(&proposed) =>
        {
            with(&proposed, "text", old.clone())
        }
        _ => proposed,
    }
}

fn stored_text(object: &Value) -> String {
    text(object, "text").unwrap_or_default().to_lowercase()
}

/// Sets the `url` of each endpoint from its host.
fn with_urls(object: &Value, url: impl Fn(Option<&str>) -> Value) -> Value {
    let Some(endpoints) = object.get("endpoints") else { return object.clone() };
    let Some(entries) = endpoints.entries() else { return object.clone() };
    let entries =
        entries.iter().map(|(key, endpoint)| (key.clone(), with(endpoint, "url", url(text(endpoint, "host")))));
    with(object, "endpoints", endpoints.with_entries(entries.collect()))
}
