//! The arguments of the `s3` backend.

use terrane_schema::{Attribute, Block, NestedType, Nesting};
use terrane_value::Type;

type Attributes = Vec<(&'static str, Attribute)>;

const STRINGS: &[&str] = &[
    "access_key",
    "acl",
    "custom_ca_bundle",
    "dynamodb_table",
    "ec2_metadata_service_endpoint",
    "ec2_metadata_service_endpoint_mode",
    "http_proxy",
    "https_proxy",
    "kms_key_id",
    "no_proxy",
    "profile",
    "region",
    "retry_mode",
    "secret_key",
    "sts_region",
    "token",
    "workspace_key_prefix",
];

const SWITCHES: &[&str] = &[
    "encrypt",
    "insecure",
    "skip_credentials_validation",
    "skip_metadata_api_check",
    "skip_region_validation",
    "skip_requesting_account_id",
    "skip_s3_checksum",
    "use_dualstack_endpoint",
    "use_fips_endpoint",
    "use_lockfile",
    "use_path_style",
];

const SETS: &[&str] =
    &["allowed_account_ids", "forbidden_account_ids", "shared_config_files", "shared_credentials_files"];

pub(crate) fn schema() -> Block {
    let (set, map) = (|| Type::set(Type::String), || Type::map(Type::String));
    let session =
        || [optional(&["duration", "policy", "session_name"], Type::String), optional(&["policy_arns"], set())];
    let role = [
        vec![("role_arn", Attribute::required(Type::String))],
        optional(&["external_id"], Type::String),
        optional(&["tags"], map()),
        optional(&["transitive_tag_keys"], set()),
    ];
    let web_identity = [
        optional(&["role_arn", "web_identity_token_file"], Type::String),
        vec![("web_identity_token", Attribute::optional(Type::String).sensitive())],
    ];
    let current = [
        vec![
            ("bucket", Attribute::required(Type::String)),
            ("key", Attribute::required(Type::String)),
            ("max_retries", Attribute::optional(Type::Number)),
            ("sse_customer_key", Attribute::optional(Type::String).sensitive()),
            ("endpoints", object(optional(&["dynamodb", "iam", "s3", "sts"], Type::String))),
            ("assume_role", object([role.concat(), session().concat()].concat())),
            ("assume_role_with_web_identity", object([web_identity.concat(), session().concat()].concat())),
        ],
        optional(STRINGS, Type::String),
        optional(SWITCHES, Type::Bool),
        optional(SETS, set()),
        optional(&["lock_tags", "state_tags"], map()),
    ];
    let deprecated = [
        optional(&["dynamodb_endpoint", "endpoint", "iam_endpoint", "sts_endpoint"], Type::String),
        optional(&["assume_role_policy", "external_id", "role_arn", "session_name"], Type::String),
        optional(&["assume_role_duration_seconds"], Type::Number),
        optional(&["assume_role_policy_arns", "assume_role_transitive_tag_keys"], set()),
        optional(&["assume_role_tags"], map()),
        optional(&["force_path_style"], Type::Bool),
        optional(&["shared_credentials_file"], Type::String),
    ];
    let deprecated = deprecated.into_iter().flatten().map(|(name, attribute)| (name, attribute.deprecated()));
    Block::of_attributes(current.into_iter().flatten().chain(deprecated))
}

fn optional(names: &[&'static str], ty: Type) -> Attributes {
    names.iter().map(|name| (*name, Attribute::optional(ty.clone()))).collect()
}

fn object(attributes: Attributes) -> Attribute {
    let attributes = attributes.into_iter().map(|(name, attribute)| (name.into(), attribute)).collect();
    Attribute::optional(Type::Dynamic).with_nested(NestedType { nesting: Nesting::Single, attributes })
}
