//! One spelling for all keys that Python holds equal, such as `1`, `1.0` and `Decimal("1.00")`.

use std::borrow::Cow;

use crate::message_pack::{self, Spoilt, Token, between, put};

const DECIMAL: u8 = 1; // as in `kernel/packing.py`

/// For MessagePack values. They unpack to something equal.
pub fn canonical(packed: &[u8]) -> Result<Cow<'_, [u8]>, Spoilt> {
    let (mut spelt, mut copied_to, mut rest) = (Vec::new(), packed, packed);
    while !rest.is_empty() {
        let start = rest;
        let token = message_pack::token(&mut rest)?;
        if let Some(other) = respelt(token, between(start, rest)) {
            spelt.extend(between(copied_to, start));
            spelt.extend(other);
            copied_to = rest;
        }
    }
    if spelt.is_empty() {
        return Ok(packed.into());
    }
    spelt.extend(copied_to);
    Ok(spelt.into())
}

fn respelt(token: Token, bytes: &[u8]) -> Option<Vec<u8>> {
    match token {
        Token::Boolean(truth) => Some(whole(truth.into())),
        Token::Real(real) if real.fract() == 0.0 => i64::try_from(real as i128).ok().map(whole),
        Token::Unusual => decimal(decimal_text(bytes)?),
        _ => None,
    }
}

fn whole(number: i64) -> Vec<u8> {
    let mut packed = Vec::new();
    put(&mut packed, Token::Whole(number));
    packed
}

fn decimal_text(mut extension: &[u8]) -> Option<&str> {
    let kind = rmp::decode::read_ext_meta(&mut extension).ok()?.typeid;
    str::from_utf8(extension).ok().filter(|_| kind == DECIMAL as i8)
}

fn decimal(text: &str) -> Option<Vec<u8>> {
    let (number, exponent) = text.split_once('E').unwrap_or((text, "0"));
    let (sign, number) = number.strip_prefix('-').map_or(("", number), |positive| ("-", positive));
    let (before, after) = number.split_once('.').unwrap_or((number, ""));
    let all_digits = [before, after].concat();
    let digits = all_digits.trim_matches('0');
    if digits.is_empty() {
        return Some(whole(0));
    }
    let zeros = all_digits.len() - all_digits.trim_end_matches('0').len();
    let exponent = exponent.parse::<i64>().ok()?.checked_add(zeros as i64 - after.len() as i64)?;
    if (0..=i64::MAX.ilog10().into()).contains(&exponent)
        && let Ok(number) = format!("{sign}{digits}{}", "0".repeat(exponent as usize)).parse()
    {
        return Some(whole(number));
    }
    let (shortest, mut packed) = (format!("{sign}{digits}E{exponent}"), Vec::new());
    rmp::encode::write_ext_meta(&mut packed, shortest.len() as u32, DECIMAL as i8).ok()?;
    packed.extend(shortest.bytes());
    Some(packed)
}
