//! A command's arguments after expansion, and the usual ways of reading options from them.

/// Stands for text that is only known when the command runs.
pub(super) const UNKNOWN: char = '\u{fffd}';

/// Stands for a number or a plain word that is only known when the command runs, such as a date.
pub(super) const PLACEHOLDER: &str = "4242";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Arg {
    pub(super) text: String,
    pub(super) kind: Kind,
}

/// How much the text says of the value. A vaguer kind compares as greater.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    #[default]
    Literal,
    /// The last path component comes from a variable whose value is known.
    Substituted,
    /// The text is a pattern, which stands for the names that match it.
    Glob,
    /// Names that `find` or `xargs` supplies. The text says only where they are.
    Found,
}

impl Arg {
    pub(super) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: Kind::Literal }
    }

    pub(super) fn unknown() -> Self {
        Self::new(UNKNOWN)
    }

    /// A part of this argument, such as the value in `--out=value`.
    pub(super) fn part(&self, text: &str) -> Self {
        Self { text: text.to_owned(), kind: self.kind }
    }

    pub(super) fn has_unknown(&self) -> bool {
        self.text.contains(UNKNOWN)
    }

    pub(super) fn is_computed(&self) -> bool {
        self.has_unknown() || self.kind >= Kind::Glob
    }

    /// Whether the program gets exactly this text.
    pub(super) fn is_exact(&self) -> bool {
        !self.is_computed() && !self.text.contains(PLACEHOLDER)
    }

    pub(super) fn is_option(&self) -> bool {
        self.text.len() > 1 && self.text.starts_with('-')
    }

    /// The program that this names, without its folder, and in lower case as some disks ignore case.
    pub(super) fn program(&self) -> String {
        self.text.rsplit('/').next().unwrap_or_default().to_ascii_lowercase()
    }

    /// Whether this gives `option`: `-f` also in `-rf`, and `--force` also as `--forc` or `--force=x`.
    pub(super) fn gives(&self, option: &str) -> bool {
        let name = self.text.split('=').next().unwrap_or_default();
        match option.strip_prefix('-') {
            Some(long) if long.starts_with('-') => {
                self.text == option || name.len() > 2 && option.starts_with(name) && !option.contains('=')
            }
            Some(letter) if letter.len() == 1 => {
                let letters = name.strip_prefix('-').unwrap_or_default();
                let mut runs = letters.split(|c: char| !c.is_ascii_alphanumeric());
                runs.next().is_some_and(|run| run.contains(letter))
            }
            _ => name == option,
        }
    }
}

/// Whether `word` is among the space-separated `list`.
pub(super) fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}

pub(super) fn joined(args: &[Arg]) -> String {
    args.iter().map(|arg| arg.text.as_str()).collect::<Vec<_>>().join(" ")
}

/// Arguments sorted as getopt would.
#[derive(Default)]
pub(super) struct Options {
    flags: Vec<Arg>,
    values: Vec<(String, Arg)>,
    pub(super) operands: Vec<Arg>,
}

impl Options {
    /// Reads options anywhere before `--`. The options in `valued` take a value.
    pub(super) fn read(mut args: &[Arg], valued: &str) -> Self {
        let mut options = Self::default();
        while let Some((first, rest)) = args.split_first() {
            if first.text == "--" {
                options.operands.extend_from_slice(rest);
                break;
            } else if first.is_option() {
                args = options.take(first, rest, valued);
            } else {
                options.operands.push(first.clone());
                args = rest;
            }
        }
        options
    }

    /// Reads the options at the start of `args`, and returns the rest.
    pub(super) fn leading<'a>(&mut self, mut args: &'a [Arg], valued: &str) -> &'a [Arg] {
        while let Some((first, rest)) = args.split_first().filter(|(first, _)| first.is_option()) {
            if first.text == "--" {
                return rest;
            }
            args = self.take(first, rest, valued);
        }
        args
    }

    fn take<'a>(&mut self, option: &Arg, rest: &'a [Arg], valued: &str) -> &'a [Arg] {
        let text = option.text.as_str();
        let (name, attached) = if text.starts_with("--") || listed(valued, text) {
            self.flags.push(option.clone());
            text.split_once('=').map_or((text.to_owned(), None), |(name, value)| (name.into(), Some(value)))
        } else {
            let letter = text.char_indices().skip(1).take(16).find(|(_, c)| listed(valued, &format!("-{c}")));
            let (flags, value) = text.split_at(letter.map_or(text.len(), |(at, c)| at + c.len_utf8()));
            self.flags.push(option.part(flags));
            let Some((_, letter)) = letter else { return rest };
            (format!("-{letter}"), Some(value).filter(|value| !value.is_empty()))
        };
        match (attached, rest.split_first()) {
            (Some(value), _) => self.values.push((name, option.part(value))),
            (None, Some((value, rest))) if listed(valued, &name) => {
                self.values.push((name, value.clone()));
                return rest;
            }
            _ => {}
        }
        rest
    }

    pub(super) fn has(&self, options: &str) -> bool {
        options.split_ascii_whitespace().any(|option| self.flags.iter().any(|flag| flag.gives(option)))
    }

    /// Whether every option is among `options`, and spelt in full.
    pub(super) fn has_only(&self, options: &str) -> bool {
        self.flags.iter().all(|flag| match flag.text.strip_prefix('-') {
            Some(letters) if !letters.starts_with('-') => {
                letters.chars().all(|letter| listed(options, &format!("-{letter}")))
            }
            _ => listed(options, flag.text.split('=').next().unwrap_or_default()),
        })
    }

    pub(super) fn values<'a>(&'a self, options: &'a str) -> impl Iterator<Item = &'a Arg> {
        self.values.iter().filter(move |(name, _)| listed(options, name)).map(|(_, value)| value)
    }
}
