//! IP addresses and prefixes as numbers. Unlike the standard parser, this takes leading zeros, as decimal.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

#[derive(Clone, Copy)]
pub struct Address {
    pub number: u128,
    /// 32 or 128.
    pub width: u32,
}

impl Address {
    /// An IPv4 address in IPv6 notation counts as IPv4.
    pub fn parse(text: &str) -> Option<Self> {
        Self::parse_as_written(text).map(Self::unmapped)
    }

    fn parse_as_written(text: &str) -> Option<Self> {
        let without_zeros = text.split_inclusive([':', '.']).map(|mut group| {
            while matches!(group.as_bytes(), [b'0', next, ..] if next.is_ascii_hexdigit()) {
                group = &group[1..];
            }
            group
        });
        Some(match without_zeros.collect::<String>().parse().ok()? {
            std::net::IpAddr::V4(address) => Self { number: address.to_bits().into(), width: 32 },
            std::net::IpAddr::V6(address) => Self { number: address.to_bits(), width: 128 },
        })
    }

    fn unmapped(self) -> Self {
        let mapped = Ipv6Addr::from_bits(self.number).to_ipv4_mapped();
        mapped.map_or(self, |address| Self { number: address.to_bits().into(), width: 32 })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.unmapped() {
            Self { number, width: 32 } => Ipv4Addr::from_bits(number as u32).fmt(f),
            Self { number, .. } => Ipv6Addr::from_bits(number).fmt(f),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Prefix {
    pub first: Address,
    pub length: u32,
}

impl Prefix {
    pub fn parse(text: &str) -> Option<Self> {
        let (address, length) = text.split_once('/').filter(|(_, length)| !length.starts_with('+'))?;
        let address = Address::parse_as_written(address)?;
        let host_bits = address.width.checked_sub(length.parse().ok()?)?;
        let first = Address { number: address.number & !ones(host_bits), ..address }.unmapped();
        Some(Self { first, length: first.width.checked_sub(host_bits)? })
    }

    pub fn host_bits(self) -> u32 {
        self.first.width - self.length
    }

    /// The number of the last host.
    pub fn host_mask(self) -> u128 {
        ones(self.host_bits())
    }

    pub fn host(self, number: u128) -> Address {
        Address { number: self.first.number | number, ..self.first }
    }

    pub fn contains(self, address: Address) -> bool {
        address.number & !self.host_mask() == self.first.number
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.first, self.length)
    }
}

/// The number whose lowest `count` bits are set.
pub fn ones(count: u32) -> u128 {
    !u128::MAX.unbounded_shl(count)
}
