//! Reads the `Link` header, by which a server says that a reply is one page of several.

use reqwest::Response;
use reqwest::header::LINK;

/// Returns the address of the next page, as the server wrote it.
pub(crate) fn next_page(response: &Response) -> Option<String> {
    let mut headers = response.headers().get_all(LINK).iter();
    headers.find_map(|header| next(&String::from_utf8_lossy(header.as_bytes())).map(str::to_owned))
}

fn next(header: &str) -> Option<&str> {
    header.split('<').skip(1).find_map(|link| {
        let (address, parameters) = link.split_once('>')?;
        let mut pairs = parameters.split([';', ',']).filter_map(|pair| pair.split_once('='));
        let (_, relations) = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case("rel"))?;
        let mut relations = relations.split(['"', '\'', ' ', '\t']);
        relations.any(|relation| relation.eq_ignore_ascii_case("next")).then_some(address.trim())
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_next_page_is_found_among_other_links(
            address in "[a-z/?=,;&]{1,20}",
            relation in r#"rel=next|rel="next"|REL = "last Next"|title="a"; rel="next""#,
            before in r#"(</next>; rel="(prev|next-archive)", ){0,2}"#,
            after in r#"(, </z>; rel=last)?"#,
        ) {
            let header = format!("{before}<{address}>; {relation}{after}");
            prop_assert_eq!(next(&header), Some(&*address));
            let others = format!("{before}{after}");
            prop_assert_eq!(next(&others), None);
        }
    }
}
