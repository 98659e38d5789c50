//! The `terraform` provider, which OpenTofu has built in too.

mod data;
mod functions;
mod remote_state;

use std::sync::LazyLock;

use terrane_value::Type;

use crate::host::Catalog;

pub(crate) static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    Catalog::default()
        .resource("terraform_data", data::Data)
        .data("terraform_remote_state", remote_state::RemoteState)
        .function("decode_tfvars", ("content", Type::String), Type::Dynamic, functions::decode_tfvars)
        .function("encode_expr", ("expr", Type::Dynamic), Type::String, functions::encode_expr)
        .function("encode_tfvars", ("input", Type::Dynamic), Type::String, functions::encode_tfvars)
});
