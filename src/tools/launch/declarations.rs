//! Reads what bash prints for `export -p`.

use std::ffi::OsString;

use crate::sys::path::os_string;

/// Reads what follows a backslash.
type Escape = fn(&mut &[u8]) -> Option<u8>;

/// Each variable that a program would inherit, with its value. Arrays are not inherited.
pub(super) fn exported(mut listing: &[u8]) -> impl Iterator<Item = (OsString, OsString)> {
    std::iter::from_fn(move || {
        // A line is `declare -x NAME=VALUE`, or in POSIX mode `export NAME=VALUE`.
        let end = listing.iter().position(|byte| b"=\n".contains(byte))?;
        let head = &listing[..end];
        let has_value = listing[end] == b'=';
        listing = &listing[end + 1..];
        let value = has_value.then(|| unquote(&mut listing));
        let mut words = head.rsplit(|&byte| byte == b' ');
        let name = words.next()?;
        let is_array =
            words.any(|word| word.starts_with(b"-") && word.iter().any(|flag| b"aA".contains(flag)));
        Some(value.filter(|_| !is_array).map(|value| (os_string(name.into()), os_string(value))))
    })
    .flatten()
}

/// Takes a value, and the line end after it, from the start of `rest`.
fn unquote(rest: &mut &[u8]) -> Vec<u8> {
    let mut value = Vec::new();
    while let Some(byte) = next(rest).filter(|&byte| byte != b'\n') {
        let (closing, escaped): (u8, Escape) = match byte {
            b'"' => (b'"', next),
            b'$' if rest.first() == Some(&b'\'') => (next(rest).unwrap_or_default(), ansi_escape),
            _ => {
                value.push(byte);
                continue;
            }
        };
        while let Some(byte) = next(rest).filter(|&byte| byte != closing) {
            value.extend(if byte == b'\\' { escaped(rest) } else { Some(byte) });
        }
    }
    // No real variable holds a zero byte, and no program could be started with one.
    value.retain(|&byte| byte != 0);
    value
}

/// What follows a backslash inside `$'…'`.
fn ansi_escape(rest: &mut &[u8]) -> Option<u8> {
    let digits = rest.iter().take(3).take_while(|digit| (b'0'..=b'7').contains(digit)).count();
    if digits > 0 {
        let octal = rest.split_off(..digits)?;
        return Some(octal.iter().fold(0_u8, |byte, digit| byte.wrapping_mul(8) + (digit - b'0')));
    }
    Some(match next(rest)? {
        b'a' => 0x07,
        b'b' => 0x08,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 0x0B,
        b'f' => 0x0C,
        b'r' => b'\r',
        b'e' | b'E' => 0x1B,
        other => other,
    })
}

fn next(rest: &mut &[u8]) -> Option<u8> {
    rest.split_off_first().copied()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn arrays_and_names_without_a_value_are_passed_over() {
        let listing = b"declare -ax LIST=([0]=\"a\nb\")\ndeclare -x BARE\nexport OLD=\"two\nlines\"\ndeclare -irx N=\"1\"\n";
        let found: Vec<_> = exported(listing).collect();
        assert_eq!(found, [("OLD".into(), "two\nlines".into()), ("N".into(), "1".into())]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, ..crate::seeded() })]

        #[test]
        fn any_value_comes_back_from_bash_as_it_went_in(
            bytes in prop_oneof![
                prop::collection::vec(2_u8..=255, 0..12),
                "[a$`\"'\\\\ =\n\té漢]{0,12}".prop_map(String::into_bytes),
            ].prop_filter("bash has its own use for this byte", |bytes| !bytes.contains(&0x7F)),
            locale in prop::sample::select(vec!["C", "C.UTF-8"]),
        ) {
            let value = os_string(bytes);
            let mut bash = std::process::Command::new("bash");
            bash.args(["-c", "export -p"]).env_clear().env("LC_ALL", locale).env("VALUE", &value);
            let listing = bash.output().unwrap().stdout;
            prop_assert_eq!(exported(&listing).find(|(name, _)| name == "VALUE"), Some(("VALUE".into(), value)));
        }

        #[test]
        fn no_listing_causes_a_panic(listing in "(declare -x |A|=|\\$'|'|\"|\\\\|777|\n){0,16}") {
            prop_assert!(exported(listing.as_bytes()).count() <= listing.matches('=').count());
        }
    }
}
