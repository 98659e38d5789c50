//! The names of the gRPC methods in each protocol.

/// Ends the plugin. The connection may close before the answer arrives.
pub const SHUTDOWN_PATH: &str = "/plugin.GRPCController/Shutdown";
/// Streams what the plugin prints after its handshake.
pub const STDIO_PATH: &str = "/plugin.GRPCStdio/StreamStdio";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    V5 = 5,
    V6 = 6,
}

impl Protocol {
    pub fn from_number(number: u8) -> Option<Protocol> {
        [Protocol::V5, Protocol::V6].into_iter().find(|protocol| *protocol as u8 == number)
    }
}

macro_rules! methods {
    ($($method:ident: $five:literal, $six:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method {
            $($method,)*
        }

        impl Method {
            pub const ALL: &[Method] = &[$(Method::$method,)*];

            pub fn path(self, protocol: Protocol) -> &'static str {
                match (self, protocol) {
                    $((Method::$method, Protocol::V5) => concat!("/tfplugin5.Provider/", $five),
                    (Method::$method, Protocol::V6) => concat!("/tfplugin6.Provider/", $six),)*
                }
            }

            /// For messages: the name in protocol 6, which is the more telling one.
            pub fn name(self) -> &'static str {
                match self {
                    $(Method::$method => $six,)*
                }
            }
        }
    };
}

methods! {
    Schemas: "GetSchema", "GetProviderSchema";
    IdentitySchemas: "GetResourceIdentitySchemas", "GetResourceIdentitySchemas";
    ValidateProvider: "PrepareProviderConfig", "ValidateProviderConfig";
    ValidateResource: "ValidateResourceTypeConfig", "ValidateResourceConfig";
    ValidateData: "ValidateDataSourceConfig", "ValidateDataResourceConfig";
    ValidateEphemeral: "ValidateEphemeralResourceConfig", "ValidateEphemeralResourceConfig";
    Configure: "Configure", "ConfigureProvider";
    Upgrade: "UpgradeResourceState", "UpgradeResourceState";
    UpgradeIdentity: "UpgradeResourceIdentity", "UpgradeResourceIdentity";
    Read: "ReadResource", "ReadResource";
    Plan: "PlanResourceChange", "PlanResourceChange";
    Apply: "ApplyResourceChange", "ApplyResourceChange";
    Import: "ImportResourceState", "ImportResourceState";
    Move: "MoveResourceState", "MoveResourceState";
    ReadData: "ReadDataSource", "ReadDataSource";
    Open: "OpenEphemeralResource", "OpenEphemeralResource";
    Renew: "RenewEphemeralResource", "RenewEphemeralResource";
    Close: "CloseEphemeralResource", "CloseEphemeralResource";
    Functions: "GetFunctions", "GetFunctions";
    CallFunction: "CallFunction", "CallFunction";
    Stop: "Stop", "StopProvider";
}
