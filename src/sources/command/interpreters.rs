//! Finds a parameter in a place where a command would run it: as the program, or as code.
//!
//! It knows the common shells and interpreters, and is a guard against a slip, not a proof.

use super::Word;
use crate::Code;
use crate::sources::binder::Binder;
use crate::sources::slot::Slot;
use crate::sources::template::Part;
use crate::sys::program::wrappers::{self, Wrapper};
use crate::sys::program::{SHELLS, base_name};

/// How an interpreter reads its arguments.
#[derive(Clone, Copy)]
struct Syntax {
    /// The short options that bring code.
    code: &'static str,
    /// The long options that bring code, in lower case.
    long_code: &'static [&'static str],
    /// The short options that take some other value.
    valued: &'static str,
    long_valued: &'static [&'static str],
    /// The short options that name the code, so that no operand does.
    source: &'static str,
    operands: Operands,
}

/// What the arguments that are not options mean.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Operands {
    /// A script's file and its own arguments, unless an option brought the code.
    Script,
    /// A script's file and its arguments, or else code, if an option has said that the first operand is.
    Shell,
    /// The first is code, unless an option brought it.
    Code,
    /// All but so many are joined into code.
    JoinedAfter(usize),
    /// Nothing that runs, and options may follow them.
    Data,
}

fn syntax(program: &str) -> Option<Syntax> {
    let script = Syntax {
        code: "",
        long_code: &[],
        valued: "",
        long_valued: &[],
        source: "",
        operands: Operands::Script,
    };
    let data = Syntax { operands: Operands::Data, ..script };
    Some(match program {
        "fish" | "nu" => Syntax { code: "cC", long_code: &["--command", "--commands"], ..script },
        // The last name is what `${SHELL}` gives.
        _ if SHELLS.contains(&program) || program == "shell" => Syntax {
            code: "c",
            valued: "oO",
            long_valued: &["--rcfile", "--init-file"],
            operands: Operands::Shell,
            ..script
        },
        "python" | "pypy" | "ipython" => Syntax { code: "c", valued: "WX", source: "m", ..script },
        "node" | "nodejs" | "bun" | "tsx" | "ts-node" => Syntax {
            code: "ep",
            long_code: &["--eval", "--print"],
            valued: "rC",
            long_valued: &["--require", "--import", "--input-type", "--env-file"],
            ..script
        },
        "deno" => Syntax { long_code: &["eval"], ..script },
        "perl" => Syntax { code: "eE", valued: "IMm", ..script },
        "ruby" => Syntax { code: "e", valued: "CEIr", ..script },
        "php" => Syntax { code: "rBRE", valued: "cd", source: "f", ..script },
        "lua" | "luajit" | "rscript" | "osascript" => Syntax { code: "e", valued: "l", ..script },
        "julia" => Syntax { code: "eE", long_code: &["--eval", "--print"], ..script },
        "pwsh" | "powershell" => Syntax { long_code: &["-c", "-command"], ..data },
        "su" | "runuser" | "flock" | "script" => Syntax { code: "c", long_code: &["--command"], ..data },
        "nix-shell" => Syntax { long_code: &["--run", "--command"], ..data },
        "npx" => Syntax { code: "c", long_code: &["--call"], valued: "p", ..script },
        "env" => Syntax { code: "S", long_code: &["--split-string"], valued: "uC", ..script },
        "awk" | "gawk" | "mawk" => {
            Syntax { code: "e", valued: "Fv", source: "f", operands: Operands::Code, ..script }
        }
        "sed" | "gsed" => Syntax {
            code: "e",
            long_code: &["--expression"],
            source: "f",
            operands: Operands::Code,
            ..script
        },
        // `-o` can set a `ProxyCommand`.
        "ssh" => Syntax {
            code: "o",
            valued: "BbcDEeFIiJLlmOPpQRSWw",
            operands: Operands::JoinedAfter(1),
            ..script
        },
        "watch" => {
            Syntax { valued: "n", long_valued: &["--interval"], operands: Operands::JoinedAfter(0), ..script }
        }
        _ => return None,
    })
}

/// `words` is the whole command, and starts with the program.
pub(super) fn check(words: &[&Word], binder: &mut Binder<'_>) {
    if words.iter().all(|word| word.template.slots().next().is_none()) {
        return;
    }
    if let Some((word, slot)) = chosen_program(words) {
        let message = format!("`{}` would let a model choose the program", slot.name);
        binder.flag(Code::InvalidTemplate, &word.at, message, "write the program out, in one tool for each");
    }
    let wraps = runs_another(words);
    let mut flagged = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let program = program_name(word);
        let Some(syntax) = syntax(&program) else { continue };
        // `sh -c` means one thing wherever it stands, but the `ssh` of `grep ssh FILE` runs nothing.
        if index > 0 && !wraps && !matches!(syntax.operands, Operands::Script | Operands::Shell) {
            continue;
        }
        for code in syntax.code_in(&words[index + 1..]) {
            // sed has no way to take a value but in its script, where a number is harmless.
            let slot = code.template.slots().find(|slot| slot.may_be_text() || !program.ends_with("sed"));
            if let Some(slot) = slot.filter(|_| !flagged.contains(&&code.at)) {
                flagged.push(&code.at);
                let message = format!("`{}` is put inside text that `{program}` runs as code", slot.name);
                binder.flag(Code::ShellInjection, &code.at, message, syntax.help(&slot.name));
            }
        }
    }
}

fn runs_another(words: &[&Word]) -> bool {
    let first = words.first().map(|word| program_name(word)).unwrap_or_default();
    ["find", "xargs"].contains(&&*first) || wrapper_of(words).is_some()
}

/// Lists each word that may name a program, with the words after it. Behind a wrapper, any word may.
pub(super) fn programs_in<'a, 'w>(words: &'a [&'w Word]) -> impl Iterator<Item = (String, &'a [&'w Word])> {
    let count = if runs_another(words) { words.len() } else { 1 };
    words.iter().enumerate().take(count).map(|(index, word)| (program_name(word), &words[index + 1..]))
}

/// Returns the shell or interpreter that would run the command's stdin, since no argument gives it code.
pub(super) fn running_input(words: &[&Word]) -> Option<String> {
    let found = programs_in(words).find(|(program, arguments)| {
        let is_wrapper = wrappers::of(program).next().is_some() && program != "ssh";
        !is_wrapper && syntax(program).is_some_and(|syntax| syntax.runs_input(arguments))
    });
    found.map(|(program, _)| program)
}

/// The parameter that is the program, also behind the likes of `env` and `timeout`.
fn chosen_program<'a>(words: &[&'a Word]) -> Option<(&'a Word, &'a Slot)> {
    let (&program, rest) = words.split_first()?;
    if let Some(slot) = program.template.slots().next() {
        return Some((program, slot));
    }
    let name = program_name(program);
    // The operand that `timeout` takes first is a number, and is passed over below.
    let is_next = |wrapper: &Wrapper| {
        wrapper.starts_an_operand()
            && wrapper.subcommands.is_empty()
            && (wrapper.skipped == 0 || name.ends_with("timeout"))
    };
    if name != "xargs" && !wrapper_of(words).is_some_and(is_next) {
        return None;
    }
    let is_option = |word: &Word| word.template.start().starts_with('-');
    let is_setting = |word: &Word| {
        let start = word.template.start();
        start.contains('=')
            || start.starts_with(|c: char| c.is_ascii_digit())
            || word.template.slots().next().is_some_and(|slot| start.is_empty() && !slot.may_be_text())
    };
    let may_take_value = |word: &Word| is_option(word) && !matches!(word.template.start(), "--" | "-i");
    let mut pairs = words.iter().zip(rest);
    let launched =
        pairs.position(|(before, word)| !is_option(word) && !is_setting(word) && !may_take_value(before))?;
    // A word that was taken for an option's value may have been the program.
    let is_certain = |word: &&Word| is_option(word) || is_setting(word);
    if rest[..launched].iter().all(is_certain) { chosen_program(&rest[launched..]) } else { None }
}

/// How the command `words` runs another, if it does.
fn wrapper_of(words: &[&Word]) -> Option<&'static Wrapper> {
    let (program, rest) = words.split_first()?;
    wrappers::with(&program_name(program), rest.iter().filter_map(|word| word.template.literal()))
}

/// The name without its folder and version. For `${PYTHON}`, the variable's is the best guess.
pub(super) fn program_name(word: &Word) -> String {
    let path = match word.template.parts.last() {
        Some(
            Part::Text(text) | Part::Variable { default: Some(text), .. } | Part::Variable { name: text, .. },
        ) => text,
        Some(Part::Parameter(_)) | None => "",
    };
    base_name(path)
}

/// What one argument of an interpreter is.
enum Role {
    /// An option that brings code, in itself or in the next argument.
    Code {
        is_attached: bool,
    },
    /// An option that names the code's file or module.
    Source,
    /// An option whose value is the next argument.
    Valued,
    Switch,
    Operand,
}

impl Syntax {
    fn role(&self, word: &Word) -> Role {
        let start = word.template.start();
        let is_whole = word.template.literal().is_some();
        let name = start.split('=').next().unwrap_or(start).to_ascii_lowercase();
        if self.long_code.contains(&&*name) {
            return Role::Code { is_attached: start.contains('=') };
        }
        if start.starts_with("--") {
            return if self.long_valued.contains(&start) { Role::Valued } else { Role::Switch };
        }
        let Some(letters) = start.strip_prefix(['-', '+']) else { return Role::Operand };
        for (index, letter) in letters.char_indices().take_while(|(_, letter)| letter.is_ascii_alphanumeric())
        {
            let rest = &letters[index + 1..];
            if self.code.contains(letter) {
                return Role::Code {
                    is_attached: !is_whole || !rest.bytes().all(|b| b.is_ascii_alphabetic()),
                };
            } else if self.source.contains(letter) {
                return Role::Source;
            } else if self.valued.contains(letter) {
                return if is_whole && rest.is_empty() { Role::Valued } else { Role::Switch };
            }
        }
        Role::Switch
    }

    /// Returns the arguments that the interpreter runs as code.
    fn code_in<'a>(&self, words: &[&'a Word]) -> Vec<&'a Word> {
        let mut code = Vec::new();
        let mut by_option = false;
        let mut words = words.iter().copied();
        while let Some(word) = words.next() {
            match (self.role(word), self.operands) {
                (Role::Code { is_attached }, Operands::Shell) => {
                    by_option = true;
                    code.push(word);
                    // In `-co pipefail`, the next argument is not yet the code.
                    if !is_attached && word.template.start().ends_with(['o', 'O']) {
                        words.next();
                    }
                }
                (Role::Code { is_attached }, _) => {
                    by_option = true;
                    if is_attached {
                        code.push(word);
                    } else {
                        code.extend(words.find(|next| !next.template.literal().is_some_and(is_long_option)));
                    }
                    // PowerShell joins all that follows.
                    if self.long_code.contains(&"-command") {
                        code.extend(&mut words);
                    }
                }
                (Role::Valued, _) => drop(words.next()),
                (Role::Switch, _) | (Role::Operand, Operands::Data) => {}
                (Role::Source, _) | (Role::Operand, Operands::Script) => break,
                (Role::Operand, Operands::JoinedAfter(skipped)) => {
                    code.extend(std::iter::once(word).chain(&mut words).skip(skipped));
                }
                (Role::Operand, operands) => {
                    code.extend(Some(word).filter(|_| by_option == (operands == Operands::Shell)));
                    break;
                }
            }
        }
        code
    }

    fn runs_input(&self, words: &[&Word]) -> bool {
        let mut operands_before_code = match self.operands {
            Operands::Code => return false,
            Operands::JoinedAfter(count) => count,
            Operands::Script | Operands::Shell | Operands::Data => 0,
        };
        let mut words = words.iter();
        while let Some(word) = words.next() {
            match (word.template.literal(), self.role(word)) {
                (Some("-" | "/dev/stdin"), _) => return true,
                (Some("-s"), _) if self.operands == Operands::Shell => return true,
                (_, Role::Code { is_attached: false }) if operands_before_code > 0 => drop(words.next()),
                (_, Role::Operand) if operands_before_code > 0 => operands_before_code -= 1,
                (_, Role::Code { .. } | Role::Source | Role::Operand) => return false,
                (_, Role::Valued) => drop(words.next()),
                (_, Role::Switch) => {}
            }
        }
        true
    }

    fn help(&self, name: &str) -> String {
        match self.operands {
            Operands::Shell => {
                format!("pass it as an argument: `[sh, -c, 'echo \"$1\"', sh, \"{{{{ {name} }}}}\"]`")
            }
            Operands::JoinedAfter(_) => "have the program read it from the JSON on stdin".into(),
            _ => "pass it as a separate argument or in `env`, or read it from the JSON on stdin".into(),
        }
    }
}

fn is_long_option(text: &str) -> bool {
    text.starts_with("--")
}
