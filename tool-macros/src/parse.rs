//! Reads the macros' input into plain data.

use std::time::Duration;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, FnArg, Ident, Lit, LitStr, Meta, Pat, Signature, Token, Type, UnOp, Visibility};

use crate::errors::{Errors, way_out};

/// A function under `#[tool]`.
pub(crate) struct Tool {
    /// The function, less the attributes that only this macro understands.
    pub(crate) function: Function,
    pub(crate) options: Options,
    /// Its parameters, without `self`.
    pub(crate) params: Vec<Param>,
}

/// A function whose body is passed on unread: it is most of the tokens, and may be half typed.
pub(crate) struct Function {
    pub(crate) attrs: Vec<Attribute>,
    pub(crate) vis: Visibility,
    pub(crate) sig: Signature,
    pub(crate) body: TokenTree,
}

/// What `#[tool(..)]` says. An `Ident` is the option's own name, kept to be blamed.
#[derive(Default)]
pub(crate) struct Options {
    pub(crate) name: Option<LitStr>,
    pub(crate) description: Option<LitStr>,
    pub(crate) toolset: Option<LitStr>,
    pub(crate) requires_env: Vec<LitStr>,
    pub(crate) requires_bin: Vec<LitStr>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) max_output: Option<usize>,
    pub(crate) max_concurrency: Option<usize>,
    pub(crate) rate_limit: Option<(usize, Duration)>,
    /// The variant of `Approval`.
    pub(crate) approval: Option<Ident>,
    /// `read_only` and the like, which are methods of the same name.
    pub(crate) flags: Vec<Ident>,
    /// `check`, `assess` and the like, whose value goes to the method of the same name.
    pub(crate) functions: Vec<(Ident, Expr)>,
}

pub(crate) struct Param {
    pub(crate) pattern: Pat,
    pub(crate) ty: Type,
    pub(crate) docs: Vec<Expr>,
    /// Its first `#[arg]`, if it has one.
    pub(crate) attribute: Option<Attribute>,
    pub(crate) name: Option<LitStr>,
    pub(crate) alias: Option<LitStr>,
    pub(crate) default: Option<Expr>,
    pub(crate) min: Option<Number>,
    pub(crate) max: Option<Number>,
    pub(crate) regex: Option<LitStr>,
    pub(crate) flatten: Option<Ident>,
    pub(crate) reads: Option<Ident>,
    pub(crate) writes: Option<Ident>,
}

/// A literal number, as JSON writes it.
pub(crate) struct Number {
    pub(crate) json: String,
    pub(crate) value: f64,
    pub(crate) source: Expr,
}

/// The input of `registry!`.
pub(crate) struct Registry {
    /// Whether it has the private mark `#[__builtin]`, which only toolrack's own registry is given.
    pub(crate) is_builtin: bool,
    pub(crate) attrs: Vec<Attribute>,
    pub(crate) vis: Visibility,
    pub(crate) name: Ident,
    pub(crate) listed: Option<Vec<syn::Path>>,
    pub(crate) tools_yaml: Option<LitStr>,
    pub(crate) toolsets_yaml: Option<LitStr>,
}

impl Tool {
    pub(crate) fn name(&self) -> String {
        self.options.name.as_ref().map_or_else(|| self.function.sig.ident.unraw().to_string(), LitStr::value)
    }
}

impl Param {
    /// Its key in the arguments, if it has a name.
    pub(crate) fn key(&self) -> Option<String> {
        match (&self.name, &self.pattern) {
            (Some(name), _) => Some(name.value()),
            (None, Pat::Ident(pattern)) => Some(pattern.ident.unraw().to_string()),
            _ => None,
        }
    }
}

pub(crate) fn tool(options: TokenStream, item: TokenStream, errors: &mut Errors) -> Option<Tool> {
    let Ok(mut function) = syn::parse2::<Function>(item) else {
        errors.at(proc_macro2::Span::call_site(), "`#[tool]` goes on a function or a method that has a body");
        return None;
    };
    let options = self::options(options, errors);
    let typed = function.sig.inputs.iter_mut().filter_map(|input| match input {
        FnArg::Typed(typed) => Some(typed),
        FnArg::Receiver(_) => None,
    });
    let params = typed.map(|typed| param(typed, errors)).collect();
    Some(Tool { function, options, params })
}

/// The parser of `#[tool(..)]`, for the attribute and for the scan alike.
pub(crate) fn options(tokens: TokenStream, errors: &mut Errors) -> Options {
    const KNOWN: &[&str] = &[
        "name",
        "description",
        "toolset",
        "requires_env",
        "requires_bin",
        "check",
        "timeout",
        "max_output",
        "approval",
        "assess",
        "lint",
        "brief",
        "read_only",
        "parallel",
        "effects",
        "max_concurrency",
        "rate_limit",
        "finish_on_cancel",
        "defer",
        "untrusted",
        "stateful",
        "title",
        "idempotent",
        "destructive",
        "calls_tools",
        "unsupported",
    ];
    let mut options = Options::default();
    each_entry(tokens, KNOWN, errors, |entry| {
        match entry.key.to_string().as_str() {
            "name" => options.name = Some(entry.text("\"get_weather\"")?),
            "description" => options.description = Some(entry.text("\"What it does.\"")?),
            "toolset" => options.toolset = Some(entry.text("\"weather\"")?),
            "requires_env" => options.requires_env = entry.texts("[\"API_KEY\"]")?,
            "requires_bin" => options.requires_bin = entry.texts("[\"git\"]")?,
            "timeout" => options.timeout = Some(entry.duration()?),
            "max_output" => options.max_output = Some(entry.count("bytes", "20_000")?),
            "max_concurrency" => options.max_concurrency = Some(entry.count("calls", "4")?),
            "rate_limit" => options.rate_limit = Some(entry.rate()?),
            "approval" => options.approval = Some(entry.approval()?),
            "read_only" | "parallel" | "finish_on_cancel" | "defer" | "untrusted" | "stateful"
            | "calls_tools" => options.flags.push(entry.flag()?),
            "title" => {
                let title = entry.text("\"Refund an order\"")?;
                options.functions.push((entry.key.clone(), syn::parse_quote!(#title)))
            }
            "idempotent" | "destructive" => options
                .functions
                .push((entry.key.clone(), entry.value.clone().unwrap_or(syn::parse_quote!(true)))),
            "unsupported" => {
                options.functions.push((entry.key.clone(), entry.value("[(\"key\", \"why not\")]")?.clone()))
            }
            _ => options.functions.push((entry.key.clone(), entry.value("my_function")?.clone())),
        }
        Ok(())
    });
    options
}

fn param(typed: &mut syn::PatType, errors: &mut Errors) -> Param {
    const KNOWN: &[&str] =
        &["default", "min", "max", "pattern", "name", "alias", "flatten", "reads", "writes"];
    let is_ours = |attr: &mut Attribute| attr.path().is_ident("doc") || attr.path().is_ident("arg");
    let ours: Vec<_> = typed.attrs.extract_if(.., is_ours).collect();
    if let Some(cfg) = typed.attrs.iter().find(|attr| attr.path().is_ident("cfg")) {
        errors.on(cfg, "a tool's parameter cannot have `#[cfg]`: put it on the whole function");
    }
    let mut param = Param {
        pattern: (*typed.pat).clone(),
        ty: (*typed.ty).clone(),
        docs: docs(&ours),
        attribute: None,
        name: None,
        alias: None,
        default: None,
        min: None,
        max: None,
        regex: None,
        flatten: None,
        reads: None,
        writes: None,
    };
    let mut entries = TokenStream::new();
    for attr in ours.into_iter().filter(|attr| attr.path().is_ident("arg")) {
        match &attr.meta {
            Meta::List(list) => entries.extend([list.tokens.clone(), quote::quote!(,)]),
            _ => errors.on(&attr, "write the options in brackets, as in `#[arg(default = 3)]`"),
        }
        param.attribute.get_or_insert(attr);
    }
    each_entry(entries, KNOWN, errors, |entry| {
        match entry.key.to_string().as_str() {
            "default" => {
                let usual =
                    || syn::parse_quote_spanned!(entry.key.span()=> ::core::default::Default::default());
                param.default = Some(entry.value.clone().unwrap_or_else(usual));
            }
            "min" => param.min = Some(entry.number()?),
            "max" => param.max = Some(entry.number()?),
            "pattern" => param.regex = Some(entry.text("\"^[a-z]+$\"")?),
            "name" => param.name = Some(entry.text("\"type\"")?),
            "alias" => param.alias = Some(entry.text("\"title\"")?),
            "flatten" => param.flatten = Some(entry.flag()?),
            "reads" => param.reads = Some(entry.flag()?),
            _ => param.writes = Some(entry.flag()?),
        }
        Ok(())
    });
    param
}

/// The lines of a doc comment.
pub(crate) fn docs(attrs: &[Attribute]) -> Vec<Expr> {
    let pairs = attrs.iter().filter_map(|attr| attr.meta.require_name_value().ok());
    pairs.filter(|pair| pair.path.is_ident("doc")).map(|pair| pair.value.clone()).collect()
}

/// The literal that `expr` is, also when a `macro_rules!` has passed it on.
pub(crate) fn literal(expr: &Expr) -> Option<&Lit> {
    match expr {
        Expr::Lit(expr) => Some(&expr.lit),
        Expr::Group(group) => literal(&group.expr),
        _ => None,
    }
}

pub(crate) fn number(expr: &Expr) -> Option<Number> {
    let (sign, digits) = match expr {
        Expr::Group(group) => return number(&group.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => ("-", &*unary.expr),
        _ => ("", expr),
    };
    let json = match literal(digits)? {
        Lit::Int(int) => format!("{sign}{}", int.base10_digits()),
        Lit::Float(float) => {
            format!("{sign}{:?}", float.base10_parse::<f64>().ok().filter(|n| n.is_finite())?)
        }
        _ => return None,
    };
    Some(Number { value: json.parse().ok()?, json, source: expr.clone() })
}

/// `key` or `key = value`.
struct Entry {
    key: Ident,
    value: Option<Expr>,
}

/// Gives `read` each entry whose key is known and new, and keeps every error.
fn each_entry(
    tokens: TokenStream,
    known: &[&str],
    errors: &mut Errors,
    mut read: impl FnMut(&Entry) -> syn::Result<()>,
) {
    let all = |input: ParseStream<'_>| {
        let mut entries = Vec::new();
        loop {
            while input.parse::<Option<Token![,]>>()?.is_some() {}
            if input.is_empty() {
                return Ok(entries);
            }
            let key = Ident::parse_any(input)
                .map_err(|_| input.error("expected an option: `key` or `key = value`"))?;
            let value = input.parse::<Option<Token![=]>>()?.map(|_| input.parse()).transpose()?;
            if !input.is_empty() && !input.peek(Token![,]) {
                return Err(
                    input.error("write an option as `key` or `key = value`, with commas between options")
                );
            }
            entries.push(Entry { key, value });
        }
    };
    let entries = errors.keep(syn::parse::Parser::parse2(all, tokens)).unwrap_or_default();
    for (index, entry) in entries.iter().enumerate() {
        let key = entry.key.to_string();
        if !known.contains(&key.as_str()) {
            errors
                .on(&entry.key, format!("unknown option `{key}`: {}", way_out(&key, known.iter().copied())));
        } else if entries[..index].iter().any(|earlier| earlier.key == key) {
            errors.on(&entry.key, format!("`{key}` is given twice: remove one"));
        } else {
            errors.keep(read(entry));
        }
    }
}

impl Entry {
    fn wrong(&self, what: &str, example: &str) -> syn::Error {
        let message = format!("`{0}` takes {what}, as in `{0} = {example}`", self.key);
        let guilty =
            self.value.as_ref().map_or_else(|| self.key.to_token_stream(), ToTokens::to_token_stream);
        syn::Error::new_spanned(guilty, message)
    }

    fn value(&self, example: &str) -> syn::Result<&Expr> {
        self.value.as_ref().ok_or_else(|| self.wrong("a value", example))
    }

    fn flag(&self) -> syn::Result<Ident> {
        match &self.value {
            None => Ok(self.key.clone()),
            Some(value) => {
                Err(syn::Error::new_spanned(value, format!("`{}` takes no value: write it alone", self.key)))
            }
        }
    }

    fn text(&self, example: &str) -> syn::Result<LitStr> {
        self.value.as_ref().and_then(text).ok_or_else(|| self.wrong("a string", example))
    }

    fn texts(&self, example: &str) -> syn::Result<Vec<LitStr>> {
        let texts = match &self.value {
            Some(Expr::Array(array)) => array.elems.iter().map(text).collect(),
            _ => None,
        };
        texts.ok_or_else(|| self.wrong("a list of strings", example))
    }

    fn number(&self) -> syn::Result<Number> {
        self.value.as_ref().and_then(number).ok_or_else(|| self.wrong("a literal number", "10"))
    }

    fn count(&self, what: &str, example: &str) -> syn::Result<usize> {
        let count = self.number().ok().and_then(|number| number.json.parse().ok());
        count
            .filter(|&count| count > 0)
            .ok_or_else(|| self.wrong(&format!("a number of {what} above zero"), example))
    }

    fn duration(&self) -> syn::Result<Duration> {
        let duration = self.text("").ok().and_then(|text| humantime::parse_duration(&text.value()).ok());
        duration
            .filter(|time| !time.is_zero())
            .ok_or_else(|| self.wrong("a time above zero, with its unit", "\"30s\""))
    }

    fn rate(&self) -> syn::Result<(usize, Duration)> {
        let rate = self.text("").ok().map(|text| text.value()).and_then(|text| {
            let (calls, period) = text.split_once('/')?;
            let period = [period.to_owned(), format!("1{period}")]
                .iter()
                .find_map(|text| humantime::parse_duration(text).ok())?;
            Some((calls.trim().parse().ok()?, period))
        });
        rate.filter(|(calls, period)| *calls > 0 && !period.is_zero())
            .ok_or_else(|| self.wrong("calls and a period", "\"10/min\""))
    }

    fn approval(&self) -> syn::Result<Ident> {
        let word = self.value.as_ref().map(|value| value.to_token_stream().to_string());
        let variant = match word.as_deref().map(|word| word.trim_matches('"')) {
            Some("allow") => "Allow",
            Some("ask") => "Ask",
            Some("deny") => "Deny",
            _ => return Err(self.wrong("`allow`, `ask` or `deny`", "ask")),
        };
        Ok(Ident::new(variant, self.key.span()))
    }
}

pub(crate) fn text(expr: &Expr) -> Option<LitStr> {
    match literal(expr)? {
        Lit::Str(text) => Some(text.clone()),
        _ => None,
    }
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let (attrs, vis, sig) = (input.call(Attribute::parse_outer)?, input.parse()?, input.parse()?);
        match input.parse()? {
            body @ TokenTree::Group(_) => Ok(Self { attrs, vis, sig, body }),
            _ => Err(input.error("expected a body")),
        }
    }
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { attrs, vis, sig, body } = self;
        tokens.extend(quote::quote!(#(#attrs)* #vis #sig #body));
    }
}

impl Parse for Registry {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let all = input.call(Attribute::parse_outer)?;
        let (marks, attrs): (Vec<_>, _) = all.into_iter().partition(|attr| attr.path().is_ident("__builtin"));
        let is_builtin = !marks.is_empty();
        let vis = input.parse()?;
        let name =
            input.parse().map_err(|_| input.error("name the registry, as in `registry!(pub Tools)`"))?;
        let mut registry =
            Self { attrs, is_builtin, vis, name, listed: None, tools_yaml: None, toolsets_yaml: None };
        if input.parse::<Option<Token![=]>>()?.is_some() {
            let list;
            syn::bracketed!(list in input);
            registry.listed =
                Some(Punctuated::<_, Token![,]>::parse_terminated(&list)?.into_iter().collect());
        }
        let mut errors = Errors::default();
        each_entry(input.parse()?, &["tools", "toolsets"], &mut errors, |entry| {
            match entry.key.to_string().as_str() {
                "tools" => registry.tools_yaml = Some(entry.text("\"tools.yaml\"")?),
                _ => registry.toolsets_yaml = Some(entry.text("\"toolsets.yaml\"")?),
            }
            Ok(())
        });
        errors.into_result().map(|()| registry)
    }
}
