//! The functions on IP addresses and CIDRs.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Answer, Argument, Call, Scalar, boolean, boxed, failure, integer};

pub(super) const NAMES: &str = "isIP ip ip.isCanonical family isUnspecified isLoopback isLinkLocalMulticast \
    isLinkLocalUnicast isGlobalUnicast isCIDR cidr prefixLength masked containsIP containsCIDR";

/// The most that the server charges to compare two networks.
const CONTAINMENT_COST: usize = 7;

pub(super) fn call<'v>(call: &Call<'_, 'v>) -> Option<Answer<'v>> {
    use Argument::Text;
    Some(match (call.name, call.arguments) {
        ("isIP", [Text(text)]) => boolean(ip(text).is_some()),
        ("isCIDR", [Text(text)]) => boolean(cidr(text).is_some()),
        ("ip", [Text(text)]) => ip(text).map(Scalar::Ip).map_or_else(failure, boxed),
        ("cidr", [Text(text)]) => cidr(text).map_or_else(failure, |(address, bits)| boxed(Scalar::Cidr(address, bits))),
        ("ip.isCanonical", [Text(text)]) => {
            call.charge(text.len() / 10 + 1)?;
            ip(text).map_or_else(failure, |it| boolean(it.to_string() == *text))
        }
        ("family", [Argument::Scalar(Scalar::Ip(address))]) => integer(if address.is_ipv4() { 4 } else { 6 }),
        (name, [Argument::Scalar(Scalar::Ip(address))]) => boolean(is_of_class(name, *address)?),
        ("ip", [Argument::Scalar(Scalar::Cidr(address, _))]) => boxed(Scalar::Ip(*address)),
        ("prefixLength", [Argument::Scalar(Scalar::Cidr(_, bits))]) => integer((*bits).into()),
        ("masked", [Argument::Scalar(Scalar::Cidr(address, bits))]) => {
            boxed(Scalar::Cidr(masked(*address, *bits), *bits))
        }
        (name, [Argument::Scalar(Scalar::Cidr(network, bits)), inner]) => {
            call.charge(CONTAINMENT_COST)?;
            let inner = match (name, inner) {
                ("containsIP", Argument::Scalar(Scalar::Ip(address))) => Some((*address, width(*address))),
                ("containsIP", Text(text)) => ip(text).map(|address| (address, width(address))),
                ("containsCIDR", Argument::Scalar(Scalar::Cidr(address, bits))) => Some((*address, *bits)),
                ("containsCIDR", Text(text)) => cidr(text),
                _ => return None,
            };
            let Some((address, inner_bits)) = inner else { return Some(failure()) };
            let start = masked(*network, *bits);
            let is_inside = *bits <= inner_bits && masked(address, *bits) == start;
            // Until a patch of 1.32, a network is inside another only if both start at the same address.
            if name == "containsCIDR" && is_inside && address != start {
                return None;
            }
            boolean(is_inside)
        }
        _ => return None,
    })
}

/// An IPv4 address in the form of IPv6 is not allowed.
fn ip(text: &str) -> Option<IpAddr> {
    text.parse::<IpAddr>().ok().filter(|ip| ip.to_canonical() == *ip)
}

fn cidr(text: &str) -> Option<(IpAddr, u8)> {
    let (address, prefix) = text.split_once('/')?;
    let (address, bits) = (ip(address)?, prefix.parse::<u8>().ok()?);
    (bits <= width(address) && bits.to_string() == prefix).then_some((address, bits))
}

fn width(address: IpAddr) -> u8 {
    if address.is_ipv4() { 32 } else { 128 }
}

fn masked(address: IpAddr, bits: u8) -> IpAddr {
    match address {
        IpAddr::V4(it) => Ipv4Addr::from_bits(it.to_bits() & !u32::MAX.unbounded_shr(bits.into())).into(),
        IpAddr::V6(it) => Ipv6Addr::from_bits(it.to_bits() & !u128::MAX.unbounded_shr(bits.into())).into(),
    }
}

fn is_of_class(name: &str, address: IpAddr) -> Option<bool> {
    let (is_link_unicast, is_link_multicast) = match address {
        IpAddr::V4(it) => (it.is_link_local(), it.octets().starts_with(&[224, 0, 0])),
        IpAddr::V6(it) => (it.is_unicast_link_local(), it.segments()[0] & 0xff0f == 0xff02),
    };
    Some(match name {
        "isUnspecified" => address.is_unspecified(),
        "isLoopback" => address.is_loopback(),
        "isLinkLocalUnicast" => is_link_unicast,
        "isLinkLocalMulticast" => is_link_multicast,
        // Private addresses count as global.
        "isGlobalUnicast" => {
            let is_for_many = address.is_multicast() || address == Ipv4Addr::BROADCAST;
            !(is_for_many || address.is_unspecified() || address.is_loopback() || is_link_unicast)
        }
        _ => return None,
    })
}
