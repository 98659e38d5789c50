//! Users and groups.

use terrane_value::Type;

use super::{Piece, arguments, as_given, block, spec};
use crate::host::string_list;

pub(super) const GROUP: Piece = Piece {
    block: || block(arguments(&["name"], &[(Type::Number, &["gid"]), (Type::String, &["password_hash"])]), []),
    build: as_given,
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
    build: as_given,
    kind: &spec::USER,
};
