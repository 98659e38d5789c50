//! The `cidr` functions.

use terrane_value::{IBig, Value};

use super::{BOOL, STRING, STRINGS, number, string, string_list};
use crate::function::{Call, Failure, Function, Outcome, Parameter};
use crate::network::{Prefix, ones};

const PREFIX: Parameter = string("prefix");

pub static FUNCTIONS: &[Function] = &[
    Function::new("cidrcontains", &[string("containing_prefix"), string("contained_ip_or_prefix")], BOOL, cidrcontains)
        .unrefined(),
    Function::new("cidrhost", &[PREFIX, number("hostnum")], STRING, cidrhost),
    Function::new("cidrnetmask", &[PREFIX], STRING, cidrnetmask),
    Function::new("cidrsubnet", &[PREFIX, number("newbits"), number("netnum")], STRING, cidrsubnet),
    Function::new("cidrsubnets", &[PREFIX], STRINGS, cidrsubnets).rest(number("newbits")),
];

fn prefix(call: &Call) -> Result<Prefix, Failure> {
    let text = call.string(0);
    Prefix::parse(text)
        .ok_or_else(|| Failure::at(0, "a prefix like 10.0.0.0/16 or fd00::/48 is required").quoting(text))
}

fn whole_number(call: &Call, index: usize) -> Result<IBig, Failure> {
    call.number(index).to_bigint().ok_or_else(|| Failure::at(index, "a whole number is required"))
}

fn within_bits(number: &IBig, bits: u32) -> Option<u128> {
    u128::try_from(number).ok().filter(|&number| number <= ones(bits))
}

/// The first subnet of `parent` that is longer by the number of bits at `index`.
fn extended(call: &Call, parent: Prefix, index: usize) -> Result<Prefix, Failure> {
    let bits = call.count(index)?;
    if bits > parent.host_bits() as usize {
        let room = format!("{parent} has {} bits left, not {bits}", parent.host_bits());
        return Err(Failure::at(index, "the prefix would be longer than an address").because(room));
    }
    Ok(Prefix { length: parent.length + bits as u32, ..parent })
}

fn cidrcontains(call: &Call) -> Outcome {
    let (outer, text) = (prefix(call)?.unmapped(), call.string(1));
    let inner = Prefix::parse_address(text).or_else(|| Prefix::parse(text)).map(Prefix::unmapped);
    let inner = inner.ok_or_else(|| Failure::at(1, "an IP address or prefix is required").quoting(text))?;
    if inner.width != outer.width {
        return Err(Failure::new("one argument is IPv4 and the other IPv6"));
    }
    Ok(Value::bool(outer.first <= inner.first && inner.last() <= outer.last()))
}

fn cidrhost(call: &Call) -> Outcome {
    let (prefix, number) = (prefix(call)?, whole_number(call, 1)?);
    // Negative numbers count back from the end.
    let offset =
        if call.number(1).is_negative() { (IBig::ONE << prefix.host_bits() as usize) + number } else { number };
    let offset = within_bits(&offset, prefix.host_bits()).ok_or_else(|| {
        let cause = format!("{prefix} has no host {}", call.number(1));
        Failure::at(1, "the host number does not fit the prefix").because(cause)
    })?;
    Ok(Value::string(prefix.address(prefix.first | offset)))
}

fn cidrnetmask(call: &Call) -> Outcome {
    let prefix = prefix(call)?;
    if prefix.width != 32 {
        return Err(Failure::at(0, "only an IPv4 prefix has a netmask"));
    }
    Ok(Value::string(prefix.address(!ones(prefix.host_bits()))))
}

fn cidrsubnet(call: &Call) -> Outcome {
    let parent = prefix(call)?;
    // Configurations shorten a prefix this way. OpenTofu keeps the address, host bits and all, and sets the bits of
    // the subnet number in what is left of the prefix.
    let (subnet, bits) = if call.number(1).is_negative() {
        let length = u32::try_from(i64::from(parent.length) + call.integer(1)?);
        let length = length.map_err(|_| Failure::at(1, "the prefix would be shorter than nothing"))?;
        (Prefix { length, ..parent }, length)
    } else {
        let subnet = extended(call, parent, 1)?;
        (subnet, subnet.length - parent.length)
    };
    let number = within_bits(&whole_number(call, 2)?, bits).ok_or_else(|| {
        let cause = format!("{bits} bits give subnets 0 to {}, not {}", ones(bits), call.number(2));
        Failure::at(2, "the subnet number does not fit the new bits").because(cause)
    })?;
    Ok(Value::string(Prefix { first: parent.first | number.unbounded_shl(subnet.host_bits()), ..subnet }.to_string()))
}

fn cidrsubnets(call: &Call) -> Outcome {
    let parent = prefix(call)?;
    let mut subnets: Vec<Prefix> = Vec::new();
    for index in 1..call.arguments.len() {
        let mut subnet = extended(call, parent, index)?;
        if subnet == parent {
            return Err(Failure::at(index, "a subnet needs at least one new bit"));
        }
        if let Some(previous) = subnets.last() {
            let aligned = (previous.last() | ones(subnet.host_bits())).checked_add(1);
            subnet.first = aligned.filter(|&first| first <= parent.last()).ok_or_else(|| {
                let cause = format!("{parent} has no /{} after {previous}", subnet.length);
                Failure::at(index, "the prefix has no room left for this subnet").because(cause)
            })?;
        }
        subnets.push(subnet);
    }
    Ok(string_list(subnets.iter().map(Prefix::to_string)))
}
