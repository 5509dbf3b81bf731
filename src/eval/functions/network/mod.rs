//! Arithmetic on CIDR prefixes.

mod prefix;

use dashu_int::IBig;

use super::call::{Call, Failure, Result, string_list};
use crate::value::Value;
use prefix::{Address, Prefix, ones};

fn prefix(call: &Call) -> Result<Prefix> {
    Prefix::parse(call.text(0)).ok_or_else(|| {
        Failure::at(0, "must be a prefix in CIDR notation, such as \"10.0.0.0/16\"").quoting(call.text(0))
    })
}

fn whole_number(call: &Call, position: usize) -> Result<IBig> {
    call.number(position)?.as_integer().ok_or_else(|| Failure::at(position, "must be a whole number"))
}

/// The length of `parent` after the argument at `position` is added to it.
fn extended_length(call: &Call, position: usize, parent: Prefix) -> Result<u32> {
    let length = u32::try_from(call.integer(position)?.saturating_add(parent.length.into())).ok();
    length.filter(|length| *length <= parent.first.width).ok_or_else(|| {
        Failure::at(position, "makes the prefix longer than an address")
            .because(format!("{parent} has {} bits to spare", parent.host_bits()))
    })
}

pub fn cidrhost(call: &Call) -> Result<Value> {
    let (prefix, number) = (prefix(call)?, whole_number(call, 1)?);
    let from_start = if number < IBig::ZERO { number + prefix.host_mask() + 1 } else { number };
    let host = u128::try_from(from_start).ok().filter(|host| *host <= prefix.host_mask()).ok_or_else(|| {
        Failure::at(1, "lies outside the prefix").because(format!("{prefix} has hosts 0 to {}", prefix.host_mask()))
    })?;
    Ok(Value::string(prefix.host(host).to_string()))
}

pub fn cidrnetmask(call: &Call) -> Result<Value> {
    let prefix = prefix(call)?;
    if prefix.first.width != 32 {
        return Err(Failure::at(0, "must be an IPv4 prefix, since IPv6 has no netmasks"));
    }
    Ok(Value::string(Address { number: ones(32) & !prefix.host_mask(), ..prefix.first }.to_string()))
}

pub fn cidrsubnet(call: &Call) -> Result<Value> {
    let parent = prefix(call)?;
    let length = extended_length(call, 1, parent)?;
    let last = ones(length.saturating_sub(parent.length));
    let number = u128::try_from(whole_number(call, 2)?).ok().filter(|number| *number <= last).ok_or_else(|| {
        Failure::at(2, "does not fit in the new bits").because(format!("the subnets are numbered 0 to {last}"))
    })?;
    let first = parent.host(number.unbounded_shl(parent.first.width - length));
    Ok(Value::string(Prefix { first, length }.to_string()))
}

pub fn cidrsubnets(call: &Call) -> Result<Value> {
    let parent = prefix(call)?;
    let mut first_free = Some(0u128);
    let mut subnets = Vec::new();
    for position in 1..call.arguments.len() {
        if !(1..=32).contains(&call.integer(position)?) {
            return Err(Failure::at(position, "must be from 1 to 32"));
        }
        let length = extended_length(call, position, parent)?;
        let size = 1 << (parent.first.width - length);
        let start = first_free.and_then(|free| free.checked_next_multiple_of(size));
        let start = start.filter(|start| *start <= parent.host_mask()).ok_or_else(|| {
            Failure::at(position, "asks for a subnet that does not fit after the earlier ones")
                .because(format!("{parent} has no room left for a /{length}"))
        })?;
        subnets.push(Prefix { first: parent.host(start), length }.to_string());
        first_free = start.checked_add(size);
    }
    Ok(string_list(subnets))
}

pub fn cidrcontains(call: &Call) -> Result<Value> {
    let (outer, text) = (prefix(call)?, call.text(1));
    let single = |first: Address| Prefix { first, length: first.width };
    let inner = Address::parse(text).map(single).or_else(|| Prefix::parse(text));
    let inner = inner.ok_or_else(|| Failure::at(1, "must be an IP address or a prefix").quoting(text))?;
    if inner.first.width != outer.first.width {
        return Err(Failure::new("the arguments must both be IPv4 or both be IPv6"));
    }
    Ok(Value::bool(inner.length >= outer.length && outer.contains(inner.first)))
}
