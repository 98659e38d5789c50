//! Which API server to reach and as whom: a kubeconfig or the pod's account, with the arguments on top.

use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};
use terrane_formats::base64;
use terrane_net::{Identity, Options, Url};
use terrane_os::{Context, RunPath};

use super::exec::{Interaction, Plugin};
use super::kubeconfig::{Choice, Kubeconfig, Section};
use crate::Settings;

const POD_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub struct Access {
    pub context: Context,
    pub server: Url,
    pub options: Options,
    pub credential: Credential,
    /// Of impersonation. A name may repeat.
    pub headers: Vec<(String, String)>,
}

pub enum Credential {
    /// There may be a client certificate.
    None,
    /// The value of `Authorization`.
    Fixed(String),
    /// Read anew for each request, because the kubelet replaces it.
    TokenFile(PathBuf),
    Plugin(Box<Plugin>),
}

/// What one source gives.
#[derive(Default)]
struct Found {
    server: Option<String>,
    authority: Option<Vec<u8>>,
    insecure: bool,
    server_name: Option<String>,
    proxy: Option<String>,
    certificate: Option<Vec<u8>>,
    key: Option<Vec<u8>>,
    token: Option<String>,
    token_file: Option<PathBuf>,
    username: Option<String>,
    password: Option<String>,
    plugin: Option<Plugin>,
    plugin_config: Option<Json>,
    headers: Vec<(String, String)>,
}

impl Access {
    /// The error is whole sentences.
    pub fn new(settings: &Settings) -> Result<Access, String> {
        let flag = |name, variable| settings.bool(name, &[variable]).map_err(|error| error.detail);
        let text = |name, variable| settings.string(name, &[variable]);
        let bytes = |name, variable| text(name, variable).map(String::into_bytes);
        let paths = config_paths(settings)?;
        let found = if flag("in_cluster_config", "KUBE_IN_CLUSTER_CONFIG")? == Some(true) {
            in_pod(settings)?
        } else {
            let found = in_files(settings, &paths)?;
            // As in every Kubernetes client, a pod's account serves when nothing else is configured.
            let is_unconfigured = found.server.is_none() && !matches!(&paths[..], [only] if !only.exists());
            match is_unconfigured.then(|| in_pod(settings)) {
                Some(Ok(pod)) if found.plugin.is_none() => pod,
                _ => found,
            }
        };
        let found = Found {
            server: text("host", "KUBE_HOST").or(found.server),
            authority: bytes("cluster_ca_certificate", "KUBE_CLUSTER_CA_CERT_DATA").or(found.authority),
            insecure: flag("insecure", "KUBE_INSECURE")? == Some(true) || found.insecure,
            certificate: bytes("client_certificate", "KUBE_CLIENT_CERT_DATA").or(found.certificate),
            key: bytes("client_key", "KUBE_CLIENT_KEY_DATA").or(found.key),
            token: text("token", "KUBE_TOKEN").or(found.token),
            username: text("username", "KUBE_USER").or(found.username),
            password: text("password", "KUBE_PASSWORD").or(found.password),
            ..found
        };
        let Some(server) = found.server.clone() else {
            return Err(match paths.iter().find(|path| !path.exists()) {
                Some(path) => format!("The kubeconfig {} does not exist, and no host is set.", path.display()),
                None if !paths.is_empty() => "The kubeconfig selects no server. Set config_context.".into(),
                None => "No cluster is named. Set config_path (or KUBE_CONFIG_PATH), host or in_cluster_config. \
                         As in OpenTofu, neither KUBECONFIG nor load_config_file chooses a file."
                    .into(),
            });
        };
        found.into_access(&server, &settings.context)
    }
}

impl Found {
    fn into_access(self, server: &str, context: &Context) -> Result<Access, String> {
        let has_tls = self.authority.is_some() || self.certificate.is_some() || self.insecure;
        let scheme = if has_tls { "https" } else { "http" };
        let url = if server.contains("://") { server.parse() } else { format!("{scheme}://{server}").parse::<Url>() };
        let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("The API server's address must be an https or http URL, or a host and port.")?;
        if self.insecure && self.authority.is_some() {
            return Err("A certificate authority is given, and also that certificates go unchecked. Keep one.".into());
        }
        let cluster = json!({
            "server": server,
            "tls-server-name": self.server_name,
            "insecure-skip-tls-verify": self.insecure,
            "certificate-authority-data": self.authority.as_ref().map(base64::encode),
            "proxy-url": self.proxy,
            "config": self.plugin_config,
        });
        let mut options = Options::new(context);
        if let Some(proxy) = self.proxy {
            let proxy = proxy.parse::<Url>().ok().filter(|url| matches!(url.scheme(), "http" | "https" | "socks5"));
            options.proxy = Some(proxy.ok_or("The kubeconfig's proxy-url must be an http, https or socks5 URL.")?);
        }
        let tls = &mut options.tls;
        (tls.insecure, tls.server_name, tls.only_extra_roots) =
            (self.insecure, self.server_name, self.authority.is_some());
        tls.extra_roots.extend(self.authority);
        tls.identity = match (self.certificate, self.key) {
            (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
            (Some(_), None) => return Err("A client certificate is given without its key.".into()),
            (None, _) => None,
        };
        if self.username.is_some() && (self.token.is_some() || self.token_file.is_some()) {
            return Err("Both a token and a username are given. Keep one.".into());
        }
        let credential = if let Some(path) = self.token_file.filter(|path| self.token.is_none() || path.exists()) {
            Credential::TokenFile(path)
        } else if let Some(token) = self.token {
            Credential::Fixed(format!("Bearer {}", token.trim()))
        } else if let Some(username) = self.username {
            let pair = format!("{username}:{}", self.password.unwrap_or_default());
            Credential::Fixed(format!("Basic {}", base64::encode(pair)))
        } else if let Some(plugin) = self.plugin.filter(|_| tls.identity.is_none()) {
            plugin.check()?;
            Credential::Plugin(Box::new(Plugin { cluster: plugin.cluster.as_ref().map(|_| cluster), ..plugin }))
        } else {
            Credential::None
        };
        Ok(Access { context: context.clone(), server: url, options, credential, headers: self.headers })
    }
}

fn config_paths(settings: &Settings) -> Result<Vec<RunPath>, String> {
    let mut paths = match settings.string("config_path", &["KUBE_CONFIG_PATH"]) {
        Some(path) => vec![path],
        None => settings.list("config_paths"),
    };
    if paths.is_empty() {
        paths.extend(settings.variable("KUBE_CONFIG_PATHS").unwrap_or_default().split(':').map(Into::into));
    }
    let expand = |path: &String| match Path::new(path).strip_prefix("~") {
        Ok(rest) => (settings.variable("HOME").map(|home| settings.context.locate(home).join(rest)))
            .ok_or_else(|| format!("The path {path} starts with ~, and HOME is not set.")),
        Err(_) => Ok(settings.context.locate(path)),
    };
    paths.iter().filter(|path| !path.is_empty()).map(expand).collect()
}

fn in_pod(settings: &Settings) -> Result<Found, String> {
    let [Some(host), Some(port)] =
        ["KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"].map(|name| settings.variable(name))
    else {
        return Err("in_cluster_config needs KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT, as a pod has.".into());
    };
    let token = Path::new(POD_ACCOUNT).join("token");
    token.metadata().map_err(|error| format!("Cannot read the pod's token {}: {error}.", token.display()))?;
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    Ok(Found {
        server: Some(format!("https://{host}:{port}")),
        authority: std::fs::read(Path::new(POD_ACCOUNT).join("ca.crt")).ok(),
        token_file: Some(token),
        ..Found::default()
    })
}

fn in_files(settings: &Settings, paths: &[RunPath]) -> Result<Found, String> {
    let choice = Choice {
        context: settings.string("config_context", &["KUBE_CTX"]),
        cluster: settings.string("config_context_cluster", &["KUBE_CTX_CLUSTER"]),
        user: settings.string("config_context_auth_info", &["KUBE_CTX_AUTH_INFO"]),
    };
    let (cluster, mut user) = match paths {
        [only] if !only.exists() => Default::default(),
        _ => Kubeconfig::read(paths)?.choose(choice)?,
    };
    let (server, headers) = (cluster.string("server")?, impersonation(&user)?);
    // A file's credentials never travel in the clear.
    if server.as_ref().is_none_or(|server| !server.starts_with("https://")) {
        user = Section::default();
    }
    let plugin = match settings.nested("exec") {
        Some(exec) => Some(Plugin {
            api_version: exec.required("api_version", &[]).map_err(|error| error.detail)?,
            command: exec.required("command", &[]).map_err(|error| error.detail)?.into(),
            arguments: exec.list("args"),
            variables: exec.map("env").into_iter().collect(),
            ..Plugin::default()
        }),
        None => user.section("exec")?.map(|exec| plugin_in(&exec)).transpose()?,
    };
    let mut plugin_config = None;
    for entry in cluster.sections("extensions")? {
        let mut text = String::new();
        if entry.string("name")?.as_deref() == Some("client.authentication.k8s.io/exec")
            && entry.get("extension").is_some_and(|value| terrane_value::json::encode_plain(value, &mut text).is_ok())
        {
            plugin_config = serde_json::from_str(&text).ok();
        }
    }
    Ok(Found {
        server,
        authority: cluster.data_or_file("certificate-authority")?,
        insecure: cluster.flag("insecure-skip-tls-verify")?,
        server_name: cluster.string("tls-server-name")?,
        proxy: cluster.string("proxy-url")?,
        certificate: user.data_or_file("client-certificate")?,
        key: user.data_or_file("client-key")?,
        token: user.string("token")?.or(provider_token(&user)?),
        token_file: user.path("tokenFile")?,
        username: user.string("username")?,
        password: user.string("password")?,
        plugin,
        plugin_config,
        headers,
    })
}

/// The `oidc` provider's token is used as kubectl last stored it.
fn provider_token(user: &Section) -> Result<Option<String>, String> {
    let Some(provider) = user.section("auth-provider")? else { return Ok(None) };
    let name = provider.required("name")?;
    match provider.section("config")?.unwrap_or_default().string("id-token")? {
        Some(token) if name == "oidc" => Ok(Some(token)),
        _ => Err(format!("terrane cannot sign in through the auth-provider {name:?}. Use an exec plugin.")),
    }
}

fn plugin_in(exec: &Section) -> Result<Plugin, String> {
    let command = exec.required("command")?;
    let variable = |entry: &Section| Ok((entry.required("name")?, entry.string("value")?.unwrap_or_default()));
    Ok(Plugin {
        api_version: exec.required("apiVersion")?,
        command: exec.path("command")?.filter(|_| command.contains('/')).unwrap_or_else(|| command.into()),
        arguments: exec.strings("args")?,
        variables: exec.sections("env")?.iter().map(variable).collect::<Result<_, String>>()?,
        install_hint: exec.string("installHint")?,
        cluster: exec.flag("provideClusterInfo")?.then_some(Json::Null),
        interaction: match exec.string("interactiveMode")?.as_deref() {
            Some("Never") => Interaction::Never,
            Some("IfAvailable") | None => Interaction::IfAvailable,
            Some("Always") => Interaction::Always,
            _ => return Err(exec.wrong("interactiveMode", "Never, IfAvailable or Always")),
        },
    })
}

fn impersonation(user: &Section) -> Result<Vec<(String, String)>, String> {
    let mut headers = Vec::new();
    headers.extend(user.string("as")?.map(|name| ("impersonate-user".into(), name)));
    headers.extend(user.string("as-uid")?.map(|uid| ("impersonate-uid".into(), uid)));
    headers.extend(user.strings("as-groups")?.into_iter().map(|group| ("impersonate-group".into(), group)));
    let extra = user.section("as-user-extra")?.unwrap_or_default();
    for key in extra.keys() {
        let name = format!("impersonate-extra-{}", utf8_percent_encode(&key, NON_ALPHANUMERIC));
        headers.extend(extra.strings(&key)?.into_iter().map(|value| (name.clone(), value)));
    }
    Ok(headers)
}
