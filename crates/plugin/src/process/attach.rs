//! Plugins that someone else has started, as for a debugger, and that `TF_REATTACH_PROVIDERS` names.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value as Json};
use terrane_provider::Problem;
use tokio::net::TcpStream;

use super::output::{Log, Output};
use super::{GaveUp, Launch, Owner, Process, grpc};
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
}

impl Launch<'_> {
    pub fn attach(&self, attachment: &Attachment) -> Result<Process, Problem> {
        self.try_to_attach(attachment).map_err(|cause| {
            let Attachment { address, endpoint, .. } = attachment;
            let cause = cause.trim_end_matches('.');
            let detail =
                format!("TF_REATTACH_PROVIDERS says that the plugin of {address} listens at {endpoint}: {cause}.");
            Problem::error("Cannot attach to the provider plugin", detail)
        })
    }

    fn try_to_attach(&self, attachment: &Attachment) -> Result<Process, String> {
        let Attachment { address, protocol, is_tcp, endpoint } = attachment.clone();
        let runtime = terrane_os::runtime().map_err(|error| format!("there is no thread to talk to it: {error}"))?;
        let output = Arc::new(Mutex::new(Output::new(Log::of(self.context, &address.name)?)));
        let connecting = async {
            if !is_tcp {
                return grpc::connect(&self.context.path(endpoint)).await;
            }
            let stream = TcpStream::connect(endpoint).await.map_err(|error| error.to_string())?;
            stream.set_nodelay(true).map_err(|error| error.to_string())?;
            grpc::over(stream).await
        };
        let channel = self.wait_for(runtime, connecting).map_err(|why| match why {
            GaveUp::Interrupted => "the run was interrupted".to_owned(),
            GaveUp::Late => format!("it did not answer within {:?}", self.patience),
        })??;
        let reader = runtime.spawn(grpc::drain_stdio(channel.clone(), output.clone())).abort_handle();
        Ok(Process {
            address,
            protocol,
            runtime,
            channel,
            owner: Owner::Other { output, reader },
            closed: false.into(),
        })
    }
}

/// Names match in either case, as they do for the Go programs that also read this.
fn field<'a>(object: &'a Json, name: &str) -> &'a Json {
    let mut entries = object.as_object().into_iter().flatten();
    entries.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(&Json::Null, |(_, value)| value)
}
