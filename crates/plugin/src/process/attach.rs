//! Plugins that someone else has started, as for a debugger, and that `TF_REATTACH_PROVIDERS` names.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Map, Value as Json};
use terrane_os::Context;
use terrane_provider::Problem;
use tokio::net::TcpStream;
use tokio::sync::Notify;

use super::output::{Log, Output};
use super::{Owner, Process, complete, grpc};
use crate::wire::Protocol;

/// Where a running plugin listens.
#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    pub address: terrane_addr::Provider,
    protocol: Protocol,
    is_tcp: bool,
    /// A socket's path, or a host and port.
    endpoint: String,
}

impl Attachment {
    /// Reads the value of `TF_REATTACH_PROVIDERS`. The error is a phrase.
    pub fn parse_all(text: &str) -> Result<BTreeMap<terrane_addr::Provider, Attachment>, String> {
        let entries: Map<String, Json> =
            serde_json::from_str(text).map_err(|error| format!("it is not a JSON object: {error}"))?;
        let read = |(name, entry): (&String, &Json)| {
            let address: terrane_addr::Provider = name.parse().map_err(|error| format!("{error}"))?;
            let attachment =
                Attachment::read(address.clone(), entry).map_err(|cause| format!("for {name}, {cause}"))?;
            Ok((address, attachment))
        };
        entries.iter().map(read).collect()
    }

    fn read(address: terrane_addr::Provider, entry: &Json) -> Result<Attachment, &'static str> {
        if field(entry, "Protocol") != "grpc" {
            return Err("Protocol must be \"grpc\"");
        }
        let protocol = match field(entry, "ProtocolVersion") {
            // Plugins from before protocol 6 do not say.
            version if version.is_null() || version == 0 || version == 5 => Protocol::V5,
            version if version == 6 => Protocol::V6,
            _ => return Err("ProtocolVersion must be 5 or 6"),
        };
        let socket = field(entry, "Addr");
        let is_tcp = match field(socket, "Network").as_str() {
            Some("tcp") => true,
            Some("unix") => false,
            _ => return Err("Addr.Network must be \"unix\" or \"tcp\""),
        };
        let endpoint = field(socket, "String").as_str().ok_or("Addr.String must be the plugin's address")?.to_owned();
        Ok(Attachment { address, protocol, is_tcp, endpoint })
    }

    /// Gives up after `patience`, or when `interrupt` is notified.
    pub(crate) fn connect(
        &self,
        context: &Context,
        patience: Duration,
        interrupt: &Arc<Notify>,
    ) -> Result<Process, Problem> {
        self.attempt(context, patience, interrupt).map_err(|cause| {
            let Attachment { address, endpoint, .. } = self;
            let cause = cause.trim_end_matches('.');
            let detail =
                format!("TF_REATTACH_PROVIDERS says that the plugin of {address} listens at {endpoint}: {cause}.");
            Problem::error("Cannot attach to the provider plugin", detail)
        })
    }

    fn attempt(&self, context: &Context, patience: Duration, interrupt: &Arc<Notify>) -> Result<Process, String> {
        let runtime = terrane_os::runtime().map_err(|error| format!("there is no thread to talk to it: {error}"))?;
        let output = Arc::new(Mutex::new(Output::new(Log::of(context, &self.address.name)?)));
        let Attachment { address, protocol, is_tcp, endpoint } = self.clone();
        let (printed, socket) = (output.clone(), context.path(&endpoint));
        let connecting = async move {
            let channel = if is_tcp {
                let stream = TcpStream::connect(endpoint).await.map_err(|error| error.to_string())?;
                stream.set_nodelay(true).map_err(|error| error.to_string())?;
                grpc::over(stream).await?
            } else {
                grpc::connect(&socket).await?
            };
            Ok((channel.clone(), tokio::spawn(grpc::drain_stdio(channel, printed)).abort_handle()))
        };
        let interrupted = interrupt.clone().notified_owned();
        let (channel, reader) = complete(runtime, async move {
            tokio::select! {
                result = connecting => result,
                () = interrupted => Err("the run was interrupted".to_owned()),
                () = tokio::time::sleep(patience) => Err(format!("it did not answer within {patience:?}")),
            }
        })?;
        let owner = Owner::Other { output, reader };
        Ok(Process { address, protocol, runtime, channel, owner, closed: false.into() })
    }
}

/// Names match in either case, as they do for the Go programs that also read this.
fn field<'a>(object: &'a Json, name: &str) -> &'a Json {
    let mut entries = object.as_object().into_iter().flatten();
    entries.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(&Json::Null, |(_, value)| value)
}
