//! Finds a `min`, `max`, `pattern` or `default` that cannot work, as far as the tokens show it. A
//! type is known only by its spelling, so an alias is left to `toolrack check`.

use quote::ToTokens;
use syn::{Expr, GenericArgument, PathArguments, Type};

use crate::errors::Errors;
use crate::parse::{self, Param};
use crate::validate::bare;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// With its least and its greatest value.
    Integer(f64, f64),
    Float,
    Bool,
    Text,
    Collection,
    Unknown,
}

pub(crate) fn check(param: &Param, errors: &mut Errors) {
    let (kind, is_optional) = kind_of(&param.ty);
    if let Some(regex) = &param.regex {
        if !matches!(kind, Kind::Text | Kind::Unknown) {
            errors.on(regex, "`pattern` applies only to text, so it would do nothing here: remove it");
        } else if let Some(flaw) = malformed(&regex.value()) {
            errors.on(regex, format!("this is not a regular expression: {flaw}"));
        }
    }
    for bound in param.min.iter().chain(&param.max) {
        let message = match kind {
            Kind::Bool => "a `bool` has no bounds, so this would do nothing: remove it".to_owned(),
            Kind::Integer(least, most) if !(least..=most).contains(&bound.value) => {
                format!("the parameter's type cannot hold {}: change the bound, or the type", bound.json)
            }
            Kind::Text | Kind::Collection if bound.json.parse::<u64>().is_err() => {
                "this bounds a length: write a whole number, zero or more".to_owned()
            }
            _ => continue,
        };
        return errors.on(&bound.source, message);
    }

    let min = param.min.as_ref().map_or(f64::NEG_INFINITY, |min| min.value);
    let max = param.max.as_ref().map_or(f64::INFINITY, |max| max.value);
    if let Some(max) = param.max.as_ref().filter(|_| min > max) {
        errors.on(&max.source, "`max` is below `min`, so no value fits: swap them");
    } else if let Some(default) = &param.default
        && measure(default, kind, is_optional).is_some_and(|size| !(min..=max).contains(&size))
    {
        errors.on(default, "this default is outside the parameter's own `min` and `max`: change one of them");
    }
}

/// What `min` and `max` would be compared with: a number itself, or a length.
fn measure(default: &Expr, kind: Kind, is_optional: bool) -> Option<f64> {
    if let Some(text) = parse::text(default) {
        return (kind == Kind::Text).then(|| text.value().chars().count() as f64);
    }
    let spelt = default.to_token_stream().to_string().replace(' ', "");
    let is_empty = ["Default::default()", "String::new()", "Vec::new()", "vec![]"]
        .iter()
        .any(|empty| spelt.trim_start_matches("::core::default::") == *empty);
    if is_empty && !is_optional && kind != Kind::Unknown {
        return Some(0.0);
    }
    parse::number(default).map(|number| number.value)
}

/// The kind of value that `ty` holds, and whether that is inside an `Option`.
fn kind_of(ty: &Type) -> (Kind, bool) {
    let last = match bare(ty) {
        Type::Reference(reference) => return kind_of(&reference.elem),
        Type::Slice(_) | Type::Array(_) => return (Kind::Collection, false),
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    };
    let Some(last) = last else { return (Kind::Unknown, false) };
    let name = last.ident.to_string();
    if let PathArguments::AngleBracketed(generics) = &last.arguments
        && let Some(GenericArgument::Type(inner)) = generics.args.first()
        && matches!(&*name, "Option" | "Box" | "Arc")
    {
        let (kind, is_optional) = kind_of(inner);
        return (kind, is_optional || name == "Option");
    }
    let kind = match &*name {
        "bool" => Kind::Bool,
        "f32" | "f64" => Kind::Float,
        "str" | "String" | "Path" | "PathBuf" => Kind::Text,
        "Vec" | "VecDeque" | "HashSet" | "BTreeSet" | "HashMap" | "BTreeMap" => Kind::Collection,
        other => integer(other).unwrap_or(Kind::Unknown),
    };
    (kind, false)
}

fn integer(name: &str) -> Option<Kind> {
    let bits = match name.strip_prefix(['u', 'i'])? {
        "size" => 64,
        bits => bits.parse().ok().filter(|bits| [8, 16, 32, 64, 128].contains(bits))?,
    };
    let count = 2_f64.powi(bits);
    let least = if name.starts_with('u') { 0.0 } else { -count / 2.0 };
    Some(Kind::Integer(least, least + count - 1.0))
}

/// What is wrong with `pattern` in every dialect of regular expression, with the fix.
fn malformed(pattern: &str) -> Option<&'static str> {
    let (mut groups, mut in_class, mut previous) = (0_usize, false, '|');
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' if chars.next().is_none() => return Some("it ends with a lone `\\`; double it"),
            ']' => in_class = false,
            _ if in_class => {}
            '[' => in_class = true,
            '(' => groups += 1,
            ')' if groups == 0 => return Some("a `)` closes nothing; remove it, or escape it"),
            ')' => groups -= 1,
            '*' | '+' if matches!(previous, '|' | '(') => {
                return Some("a `*` or `+` has nothing to repeat; write `.*` for any text");
            }
            _ => {}
        }
        previous = c;
    }
    if in_class {
        return Some("a `[` is never closed; close it, or escape it");
    }
    (groups > 0).then_some("a `(` is never closed; close it, or escape it")
}

#[cfg(test)]
mod tests {
    use proc_macro2::TokenStream;

    use super::*;

    fn complaint(parameter: &str) -> Option<String> {
        let mut errors = Errors::default();
        let item = format!("fn f({parameter}) {{}}").parse().ok()?;
        check(&parse::tool(TokenStream::new(), item, &mut errors)?.params[0], &mut errors);
        Some(errors.into_result().err().map(|error| error.to_string()).unwrap_or_default())
    }

    #[test]
    fn a_limit_that_cannot_work_is_an_error() {
        for (parameter, words) in [
            (r#"#[arg(pattern = "(")] a: String"#, "never closed"),
            (r#"#[arg(pattern = "*.rs")] a: Name"#, "nothing to repeat"),
            (r#"#[arg(pattern = "a")] a: Option<u32>"#, "only to text"),
            (r#"#[arg(pattern = "a")] a: &[String]"#, "only to text"),
            ("#[arg(min = 300)] a: u8", "cannot hold 300"),
            ("#[arg(min = -129)] a: i8", "cannot hold -129"),
            ("#[arg(min = 1)] a: bool", "no bounds"),
            ("#[arg(max = 1.5)] a: &str", "a whole number"),
            (r#"#[arg(default = "", min = 2)] a: String"#, "default is outside"),
            ("#[arg(default, min = 1)] a: Vec<u8>", "default is outside"),
        ] {
            assert!(complaint(parameter).is_some_and(|message| message.contains(words)), "{parameter}");
        }
    }

    #[test]
    fn a_limit_that_can_work_is_not() {
        for parameter in [
            r#"#[arg(pattern = r"^(?=a)[(*]\(+$")] a: &str"#,
            "#[arg(min = -128, max = 127)] a: i8",
            "#[arg(default, min = 1)] a: Option<u8>",
            r#"#[arg(default = "éé", max = 2)] a: String"#,
        ] {
            assert_eq!(complaint(parameter).as_deref(), Some(""), "{parameter}");
        }
    }
}
