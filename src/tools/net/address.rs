//! Which IP addresses are not on the public internet, by IANA's registries of special ones.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const LOOPBACK: &str = "an address of this machine";
const PRIVATE: &str = "a private address";
const LINK_LOCAL: &str = "a link-local address";
const RESERVED: &str = "a reserved address";

/// Each range's first address, the length of its prefix, and what it is.
const SPECIAL: [([u8; 4], u32, &str); 15] = [
    ([0, 0, 0, 0], 8, LOOPBACK),
    ([10, 0, 0, 0], 8, PRIVATE),
    ([100, 64, 0, 0], 10, PRIVATE),
    ([127, 0, 0, 0], 8, LOOPBACK),
    // Azure's own services are at this address, which is otherwise a public one.
    ([168, 63, 129, 16], 32, LINK_LOCAL),
    ([169, 254, 0, 0], 16, LINK_LOCAL),
    ([172, 16, 0, 0], 12, PRIVATE),
    ([192, 0, 0, 0], 24, RESERVED),
    ([192, 0, 2, 0], 24, RESERVED),
    ([192, 88, 99, 0], 24, RESERVED),
    ([192, 168, 0, 0], 16, PRIVATE),
    ([198, 18, 0, 0], 15, RESERVED),
    ([198, 51, 100, 0], 24, RESERVED),
    ([203, 0, 113, 0], 24, RESERVED),
    ([224, 0, 0, 0], 3, RESERVED),
];

/// Says what kind of address this is, or returns `None` for a public one.
pub(super) fn special(address: IpAddr) -> Option<&'static str> {
    match address {
        IpAddr::V4(address) => special_v4(address),
        IpAddr::V6(address) => special_v6(address),
    }
}

fn special_v4(address: Ipv4Addr) -> Option<&'static str> {
    let shares_prefix =
        |first: [u8; 4], length| (u32::from_be_bytes(first) ^ address.to_bits()).leading_zeros() >= length;
    SPECIAL.into_iter().find(|(first, length, _)| shares_prefix(*first, *length)).map(|(.., what)| what)
}

fn special_v6(address: Ipv6Addr) -> Option<&'static str> {
    let carried =
        |high: u16, low: u16| special_v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 0 | 1] => Some(LOOPBACK),
        // These lead to the IPv4 address inside them: mapped, NAT64 and 6to4.
        [0, 0, 0, 0, 0, 0xFFFF, high, low]
        | [0x64, 0xFF9B, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => carried(high, low),
        [0xFC00..=0xFDFF | 0xFEC0..=0xFEFF, ..] => Some(PRIVATE),
        [0xFE80..=0xFEBF, ..] => Some(LINK_LOCAL),
        [0x2001, 0..=0x1FF | 0xDB8, ..] | [0x3FFF, 0..=0xFFF, ..] => Some(RESERVED),
        [0x2000..=0x3FFF, ..] => None,
        _ => Some(RESERVED),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_range_ends_where_it_should() {
        let is_public = |text: &str| special(text.parse().unwrap()).is_none();
        let special = "0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.9.9.9 169.254.169.254 172.16.0.0 172.31.255.255 \
            192.168.0.1 198.19.255.255 224.0.0.1 255.255.255.255 :: ::1 ::7f00:1 ::ffff:10.0.0.1 64:ff9b::a9fe:a9fe \
            64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1";
        let public = "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 192.169.0.0 \
            198.20.0.0 223.255.255.255 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808:: 2001:200::1 2606:4700::1111";
        assert_eq!(special.split_whitespace().find(|address| is_public(address)), None);
        assert_eq!(public.split_whitespace().find(|address| !is_public(address)), None);
    }
}
