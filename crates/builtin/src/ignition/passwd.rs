//! Users and groups.

use terrane_value::{Type, Value};

use super::{Piece, arguments, block, renamed, spec};
use crate::host::string_list;

pub(super) const GROUP: Piece = Piece {
    block: || block(arguments(&["name"], &[(Type::Number, &["gid"]), (Type::String, &["password_hash"])]), []),
    build: |group| {
        Ok(Value::object(renamed(group, &[("gid", "gid"), ("name", "name"), ("passwordHash", "password_hash")])))
    },
    kind: &spec::GROUP,
};

pub(super) const USER: Piece = Piece {
    block: || {
        let optional: [(Type, &[&str]); 4] = [
            (Type::Bool, &["no_create_home", "no_log_init", "no_user_group", "system"]),
            (Type::Number, &["uid"]),
            (Type::String, &["gecos", "home_dir", "password_hash", "primary_group", "shell"]),
            (string_list(), &["groups", "ssh_authorized_keys"]),
        ];
        block(arguments(&["name"], &optional), [])
    },
    build: |user| {
        let keys = [
            ("gecos", "gecos"),
            ("groups", "groups"),
            ("homeDir", "home_dir"),
            ("name", "name"),
            ("noCreateHome", "no_create_home"),
            ("noLogInit", "no_log_init"),
            ("noUserGroup", "no_user_group"),
            ("passwordHash", "password_hash"),
            ("primaryGroup", "primary_group"),
            ("shell", "shell"),
            ("sshAuthorizedKeys", "ssh_authorized_keys"),
            ("system", "system"),
            ("uid", "uid"),
        ];
        Ok(Value::object(renamed(user, &keys)))
    },
    kind: &spec::USER,
};
