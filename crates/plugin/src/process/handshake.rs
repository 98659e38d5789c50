//! The line with which a plugin says where it listens: `1|5|unix|/path/of/socket|grpc|`.

use std::path::PathBuf;

use crate::wire::Protocol;

#[derive(Debug, PartialEq)]
pub struct Handshake {
    pub protocol: Protocol,
    pub socket: PathBuf,
}

/// The error is a sentence about the plugin.
pub fn parse(line: &str) -> Result<Handshake, String> {
    let fields: Vec<&str> = line.trim().split('|').collect();
    let (protocol, network, address, rest) = match fields[..] {
        ["1", protocol, network, address, ref rest @ ..] => (protocol, network, address, rest),
        _ => {
            let shown: String = line.trim().chars().take(200).collect();
            return Err(format!("It printed {shown:?} in place of a handshake, so it may not be a provider plugin."));
        }
    };
    let Some(protocol) = protocol.parse().ok().and_then(Protocol::from_number) else {
        return Err(format!(
            "It speaks plugin protocol {protocol}, and only 5 and 6 are supported. Choose another version of it."
        ));
    };
    // A handshake without this field is from the time before gRPC.
    let transport = rest.first().copied().unwrap_or("netrpc");
    if transport != "grpc" {
        return Err(format!("It speaks {transport}, and only gRPC is supported."));
    }
    if network != "unix" {
        return Err(format!("It listens on {network}, and only Unix sockets are supported."));
    }
    if rest.get(1).is_some_and(|certificate| !certificate.is_empty()) {
        return Err("It insists on TLS, which is not supported between terrane and a plugin.".into());
    }
    Ok(Handshake { protocol, socket: address.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_old_and_new_forms() {
        assert_eq!(parse("1|5|unix|/a b|grpc\n"), Ok(Handshake { protocol: Protocol::V5, socket: "/a b".into() }));
        assert_eq!(parse("1|6|unix|/s|grpc||false\r\n"), Ok(Handshake { protocol: Protocol::V6, socket: "/s".into() }));
    }

    #[test]
    fn refuses_the_rest_by_name() {
        for (line, cause) in [
            ("usage: ls", "\"usage: ls\" in place of a handshake"),
            ("2|5|unix|/s|grpc|", "in place of a handshake"),
            ("1|4|unix|/s|netrpc", "protocol 4"),
            ("1|5|unix|/s", "netrpc"),
            ("1|5|tcp|127.0.0.1:1|grpc|", "listens on tcp"),
            ("1|5|unix|/s|grpc|MIIC", "TLS"),
        ] {
            let error = parse(line).unwrap_err();
            assert!(error.contains(cause), "{line}: {error}");
        }
    }
}
