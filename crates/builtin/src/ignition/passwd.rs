//! Users and groups.

use terrane_value::Type;

use super::{arguments, as_given, block, render, spec};
use crate::host::{ResourceType, string_list};

pub(super) const GROUP: ResourceType = ResourceType {
    block: || block(arguments(&["name"], &[(Type::Number, &["gid"]), (Type::String, &["password_hash"])]), []),
    create: |config, _| render(config, &spec::GROUP, as_given),
    ..ResourceType::LEGACY
};

pub(super) const USER: ResourceType = ResourceType {
    block: || {
        let optional: [(Type, &[&str]); 4] = [
            (Type::Bool, &["no_create_home", "no_log_init", "no_user_group", "system"]),
            (Type::Number, &["uid"]),
            (Type::String, &["gecos", "home_dir", "password_hash", "primary_group", "shell"]),
            (string_list(), &["groups", "ssh_authorized_keys"]),
        ];
        block(arguments(&["name"], &optional), [])
    },
    create: |config, _| render(config, &spec::USER, as_given),
    ..ResourceType::LEGACY
};
