//! What `#[tool]` puts beside a function.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident, ReturnType, Type};

use super::Names;
use crate::parse::{self, Options, Param, Tool};
use crate::scan::{Place, looked_up};
use crate::validate::{bare, mentions};

pub(crate) fn tool(tool: &Tool, place: Place) -> TokenStream {
    let function = &tool.function;
    let (spec, body) = (spec(tool), call(tool, place));
    let companions = companions(tool, place, &spec, &body);
    quote!(#function #companions)
}

/// The same items for a tool that has a mistake, so that the mistake is reported alone.
pub(crate) fn stand_in(tool: &Tool, place: Place) -> TokenStream {
    let function = &tool.function;
    let (spec, body) = (quote!(::toolrack::__private::Spec::BROKEN), quote!(::core::unreachable!()));
    let companions = (place != Place::Trait).then(|| companions(tool, place, &spec, &body));
    quote!(#function #companions)
}

fn companions(tool: &Tool, place: Place, spec: &TokenStream, body: &TokenStream) -> TokenStream {
    let ident = &tool.function.sig.ident;
    let Names { spec: spec_name, call, blame } = Names::of(ident);
    let guilty = tool.options.name.as_ref().map_or(ident.span(), syn::LitStr::span);
    let complaint = quote_spanned!(guilty=> ::core::compile_error! { $message });
    let blame = (place == Place::Module).then(|| {
        quote! {
            macro_rules! #blame { ($message:literal) => { #complaint } }
            #[allow(unused_imports)]
            pub(crate) use #blame;
        }
    });
    let input = Ident::new("__toolrack_input", Span::call_site());
    // On the function's name, so that a future that is not `Send` is blamed on its own tool.
    let call = quote_spanned! {ident.span()=>
        pub(crate) fn #call<'__toolrack>(#input: &'__toolrack ::toolrack::__private::Input<'__toolrack>)
        -> impl ::core::future::Future<Output = ::toolrack::__private::Handled> + ::core::marker::Send + '__toolrack {
            async move { #body }
        }
    };
    quote! {
        #[doc(hidden)]
        #[allow(non_upper_case_globals)]
        pub(crate) const #spec_name: ::toolrack::__private::Spec = #spec;
        #[doc(hidden)]
        #[allow(non_snake_case, deprecated, clippy::all, clippy::pedantic, clippy::nursery)]
        #call
        #blame
    }
}

fn spec(tool: &Tool) -> TokenStream {
    let sig = &tool.function.sig;
    let name = tool.name();
    let description = match &tool.options.description {
        Some(description) => description.to_token_stream(),
        None => doc_text(&parse::docs(&tool.function.attrs)),
    };
    let at = sig.ident.span().unwrap();
    let (line, column) = (literal(at.line()), literal(at.column()));
    let receiver = sig.receiver().map(|_| {
        let slot = receiver_slot();
        quote!(::toolrack::__private::Param::new("self", "", #slot.role()),)
    });
    let params = tool.params.iter().map(param_spec);
    let output = match &sig.output {
        ReturnType::Type(_, ty) if !["impl", "!"].iter().any(|word| mentions(ty.to_token_stream(), word)) => {
            let ty = without_lifetimes(ty.to_token_stream());
            quote!(|| {
                use ::toolrack::__private::select::*;
                (&&&(&::toolrack::__private::Peek::<#ty>::TYPE).value()).schema()
            })
        }
        _ => quote!(::toolrack::__private::no_schema),
    };
    let options = options(&tool.options);
    quote! {
        ::toolrack::__private::Spec {
            name: #name,
            description: #description,
            module: ::core::module_path!(),
            file: ::core::file!(),
            line: #line,
            column: #column,
            params: &[#receiver #(#params),*],
            output: #output,
            options: #options,
        }
    }
}

fn literal(number: usize) -> proc_macro2::Literal {
    proc_macro2::Literal::usize_unsuffixed(number)
}

/// A doc comment as one string, less the indentation that all its lines share.
fn doc_text(lines: &[Expr]) -> TokenStream {
    let Some(texts) = lines.iter().map(|line| Some(parse::text(line)?.value())).collect::<Option<Vec<_>>>()
    else {
        return quote!(::core::concat!(#(#lines, "\n"),*).trim_ascii());
    };
    let joined = texts.iter().map(|text| without_stars(text)).collect::<Vec<_>>().join("\n");
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let shared = joined.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let lines: Vec<_> =
        joined.lines().map(|line| line.get(shared..).unwrap_or_default().trim_end()).collect();
    unwrapped(&lines).trim().to_token_stream()
}

/// The text of a `/** block */` comment, less the column of stars down its side, if it has one.
fn without_stars(text: &str) -> String {
    let Some((first, rest)) = text.split_once('\n') else { return text.to_owned() };
    let lines = rest.lines().map(str::trim_start);
    let bare = lines.map(|line| if line.is_empty() { Some(line) } else { line.strip_prefix('*') });
    bare.collect::<Option<Vec<_>>>()
        .map_or_else(|| text.to_owned(), |bare| format!("{first}\n{}", bare.join("\n")))
}

/// Joins the lines of each paragraph, which were broken only to fit the source.
fn unwrapped(lines: &[&str]) -> String {
    let (mut text, mut in_code, mut is_open) = (String::new(), false, false);
    for line in lines {
        let is_fence = line.starts_with("```");
        let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_item = ["- ", "* "].iter().any(|mark| line.starts_with(mark)) || unnumbered.starts_with(". ");
        let is_prose = !in_code && !is_fence && !line.is_empty() && !line.starts_with([' ', '#', '|', '>']);
        text.push(if is_open && is_prose && !is_item { ' ' } else { '\n' });
        text.push_str(line);
        (in_code, is_open) = (in_code != is_fence, is_prose);
    }
    text
}

/// The function's own lifetimes have no name outside it.
fn without_lifetimes(tokens: TokenStream) -> TokenStream {
    let mut after_quote = false;
    let change = |token| {
        let is_quote = matches!(&token, TokenTree::Punct(mark) if mark.as_char() == '\'');
        match (token, std::mem::replace(&mut after_quote, is_quote)) {
            (TokenTree::Ident(name), true) => Ident::new("static", name.span()).into(),
            (TokenTree::Group(old), _) => {
                let mut new = Group::new(old.delimiter(), without_lifetimes(old.stream()));
                new.set_span(old.span());
                new.into()
            }
            (token, _) => token,
        }
    };
    tokens.into_iter().map(change).collect()
}

fn options(options: &Options) -> TokenStream {
    let mut calls = Vec::new();
    calls.extend(options.toolset.iter().map(|name| quote!(.toolset(#name))));
    for (method, names) in
        [(quote!(requires_env), &options.requires_env), (quote!(requires_bin), &options.requires_bin)]
    {
        calls.extend((!names.is_empty()).then(|| quote!(.#method([#(#names),*]))));
    }
    calls.extend(options.timeout.map(|time| {
        let (seconds, nanos) = (time.as_secs(), time.subsec_nanos());
        quote!(.timeout(::core::time::Duration::new(#seconds, #nanos)))
    }));
    calls.extend(options.max_output.map(|bytes| quote!(.max_output(#bytes))));
    calls.extend(options.max_concurrency.map(|count| quote!(.max_concurrency(#count))));
    calls.extend(options.rate_limit.map(|(count, period)| {
        let (seconds, nanos) = (period.as_secs(), period.subsec_nanos());
        quote!(.rate_limit(#count, ::core::time::Duration::new(#seconds, #nanos)))
    }));
    calls.extend(options.approval.iter().map(|variant| quote!(.approval(::toolrack::Approval::#variant))));
    calls.extend(options.flags.iter().map(|flag| quote!(.#flag())));
    calls.extend(options.functions.iter().map(|(method, function)| quote!(.#method(#function))));
    let guards = options.functions.iter().filter(|(method, _)| method == "assess" || method == "effects");
    let mut keys = Vec::new();
    for (method, function) in guards {
        let guard = method.to_string();
        keys.extend(looked_up(function).iter().map(|key| quote!((#guard, #key))));
    }
    match (calls.is_empty(), keys.is_empty()) {
        (true, _) => quote!(::core::convert::identity),
        (false, true) => quote!(|tool| tool #(#calls)*),
        (false, false) => quote!(|tool| ::toolrack::__private::looking_up(tool #(#calls)*, &[#(#keys),*])),
    }
}

fn receiver_slot() -> TokenStream {
    quote!(<::toolrack::State<Self> as ::toolrack::__private::Parameter>::SLOT)
}

/// The type that a parameter borrows, if it is a reference.
fn borrowed(param: &Param) -> Option<&Type> {
    if let Type::Reference(reference) = bare(&param.ty) { Some(&reference.elem) } else { None }
}

/// An item of `Lend`, placed on the type, since the compiler blames the whole path.
fn lent(ty: &Type, item: &str) -> TokenStream {
    let item = Ident::new(item, ty.span());
    quote_spanned!(ty.span()=> <#ty as ::toolrack::__private::Lend>::#item)
}

/// Written the same wherever it is needed, so that the compiler reports an unfit type once.
fn slot(param: &Param) -> TokenStream {
    match borrowed(param) {
        Some(ty) => lent(ty, "SLOT"),
        None => {
            let ty = &param.ty;
            quote!(<#ty as ::toolrack::__private::Parameter>::SLOT)
        }
    }
}

/// A closure that makes the parameter's default. A string literal serves for any owned text.
fn default(param: &Param) -> Option<TokenStream> {
    param.default.as_ref().map(|value| match parse::text(value) {
        Some(text) => quote_spanned!(text.span()=> || ::core::convert::From::from(#text)),
        None => quote!(|| #value),
    })
}

fn param_spec(param: &Param) -> TokenStream {
    let (key, doc, slot) = (param.key().unwrap_or_default(), doc_text(&param.docs), slot(param));
    let plain = quote!(::toolrack::__private::Param::new(#key, #doc, #slot.role()));
    if param.attribute.is_none() {
        return plain;
    }
    let flatten = param.flatten.is_some();
    let default = default(param).map(|default| {
        quote!(default: ::core::option::Option::Some(|| {
            use ::toolrack::__private::select::*;
            let value = #slot.or(#default);
            (&::toolrack::__private::Peek::of(&value)).json(&value)
        }),)
    });
    let access =
        param.writes.as_ref().map(|_| quote!(Writes)).or_else(|| param.reads.as_ref().map(|_| quote!(Reads)));
    let access = access
        .map(|access| quote!(access: ::core::option::Option::Some(::toolrack::__private::Access::#access),));
    let alias = param.alias.as_ref().map(|alias| quote!(alias: ::core::option::Option::Some(#alias),));
    let limits = limits(param);
    quote!(::toolrack::__private::Param { flatten: #flatten, limits: #limits, #alias #default #access ..#plain })
}

/// The bounds and the pattern as a JSON object, or nothing.
fn limits(param: &Param) -> String {
    let bounds = [("min", &param.min), ("max", &param.max)];
    let mut entries: Vec<_> =
        bounds.iter().filter_map(|(key, n)| Some(format!("\"{key}\":{}", n.as_ref()?.json))).collect();
    if let Some(regex) = &param.regex {
        let escape = |c: char| {
            if matches!(c, '"' | '\\' | '\0'..' ') { format!("\\u{:04x}", c as u32) } else { c.into() }
        };
        entries.push(format!("\"pattern\":\"{}\"", regex.value().chars().map(escape).collect::<String>()));
    }
    if entries.is_empty() { String::new() } else { format!("{{{}}}", entries.join(",")) }
}

/// The body of the future: decode, call, and convert what comes back.
fn call(tool: &Tool, place: Place) -> TokenStream {
    let sig = &tool.function.sig;
    let (ident, spec) = (&sig.ident, Names::of(&sig.ident).spec);
    let owner = (place == Place::Impl).then(|| quote!(Self::));
    // Prefixed, so that they hide no tool called `ctx` or `value`.
    let [ctx, value] = ["ctx", "value"].map(|name| format_ident!("__toolrack_{name}"));

    let (mut slots, mut takes, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
    let count = tool.params.len() + usize::from(sig.receiver().is_some());
    let names: Vec<_> = (0..count).map(|index| format_ident!("__toolrack_{index}")).collect();
    let mut unused = names.iter();
    if let Some(name) = sig.receiver().and_then(|_| unused.next()) {
        slots.push(receiver_slot());
        takes.push(quote!(#name.take(__toolrack_input)?));
        arguments.push(quote!(&#name));
    }
    for (param, name) in tool.params.iter().zip(unused) {
        slots.push(slot(param));
        takes.push(
            default(param)
                .map_or_else(|| quote!(#name.take(__toolrack_input)?), |default| quote!(#name.or(#default))),
        );
        arguments.push(match borrowed(param) {
            Some(ty) => {
                let lend = lent(ty, "LEND");
                quote!(#lend(&#name, #ctx))
            }
            None => quote!(#name),
        });
    }

    let returned = match &sig.output {
        ReturnType::Type(_, ty) => ty.span(),
        ReturnType::Default => ident.span(),
    };
    let blamed = Ident::new(&value.to_string(), Span::call_site().located_at(returned));
    let wait = sig.asyncness.map(|_| quote!(.await));
    let run = quote! {
        use ::toolrack::__private::select::*;
        let #value = #owner #ident(#(#arguments),*) #wait;
        let #value = (&::toolrack::__private::Peek::of(&#value)).wrapping().open(#blamed)?;
        (&::toolrack::__private::Peek::of(&#value)).form().output(#blamed)
    };
    let run = match sig.asyncness {
        Some(_) => quote!(let #ctx = __toolrack_input.ctx; #run),
        None => {
            quote!(::toolrack::__private::blocking(__toolrack_input.ctx, ::std::boxed::Box::new(move |#ctx| { #run })).await)
        }
    };
    quote! {
        let (#(#names,)*) = {
            #(let mut #names = #slots;)*
            ::toolrack::__private::decode(__toolrack_input, #owner #spec.params, &mut [#(&mut #names),*])?;
            (#(#takes,)*)
        };
        #run
    }
}
