//! The `terraform` provider, which OpenTofu has built in too.

mod data;
mod functions;
mod remote_state;

use std::sync::Arc;

use terrane_value::Type;

use crate::host::Catalog;
pub(crate) use remote_state::NoBackends;
pub use remote_state::StateReader;

pub(crate) fn catalog(states: Arc<dyn StateReader>) -> Catalog {
    Catalog::default()
        .resource("terraform_data", data::Data)
        .data("terraform_remote_state", remote_state::RemoteState::new(states))
        .function("decode_tfvars", ("content", Type::String), Type::Dynamic, functions::decode_tfvars)
        .function("encode_expr", ("expr", Type::Dynamic), Type::String, functions::encode_expr)
        .function("encode_tfvars", ("input", Type::Dynamic), Type::String, functions::encode_tfvars)
}
