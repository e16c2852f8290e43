//! The commands that change the shell itself, or hand it code for later.

use super::arg::{Arg, Kind, Options, listed};
use super::command::{as_text, is_declaration};
use super::walk::Walker;
use crate::Approval;

impl Walker<'_> {
    pub(super) fn builtin(&mut self, program: &str, args: &[Arg]) {
        let operands = || Options::default().leading(args, "");
        match program {
            "cd" | "pushd" | "popd" => match operands().first() {
                Some(folder) if folder.text != "-" && program != "popd" => self.enter(folder),
                None if program == "cd" => self.enter(&self.state.get("HOME").unwrap_or_else(Arg::unknown)),
                _ => self.state.folders = std::mem::take(&mut self.state.previous),
            },
            "eval" => self.shell_code(&as_text(operands())),
            "source" | "." if !args.is_empty() => self.shell(&args[..1]),
            "trap" => {
                if let Some(code) = operands().first() {
                    self.unordered(|walker| walker.in_child(|walker| walker.shell_code(code)));
                }
            }
            // The files may have changed in any way by the time that `sleep` ends.
            "sleep" => self.losses.is_uncertain = true,
            "alias" => {
                for (arg, (_, code)) in args.iter().filter_map(|arg| Some((arg, arg.text.split_once('=')?))) {
                    self.deferred(|walker| walker.shell_code(&arg.part(code)));
                }
            }
            "kill" => self.kill(args),
            "at" | "batch" => self.shell(&[]),
            "set" | "shift" => self.state.set_arguments(&[]),
            "read" | "unset" | "mapfile" | "readarray" | "getopts" | "let" | "test" | "[" | "printf" => {
                if program == "unset" {
                    self.state.forget_functions();
                }
                let is_text = program == "printf" && args.first().is_none_or(|first| !first.gives("-v"));
                for arg in args.iter().filter(|_| !is_text) {
                    self.subscripts(&arg.text);
                    self.state.forget(&arg.text);
                    if listed("read mapfile readarray printf", program) {
                        self.check_variable(&arg.text);
                    }
                }
            }
            _ if is_declaration(program) && program != "export" && args.iter().any(|arg| arg.gives("-n")) => {
                self.ask("makes one variable stand for another");
            }
            _ if is_declaration(program) => {
                for arg in args {
                    self.assign(arg);
                }
            }
            _ => {}
        }
    }

    /// Judges `kill`. As the first argument `-1` is a signal, and after that it means every process.
    fn kill(&mut self, args: &[Arg]) {
        if args.first().is_some_and(|first| listed("-0 -l -L", &first.text)) {
        } else if args.iter().skip(1).any(|arg| arg.text == "-1") {
            self.report(Approval::Deny, "signals every process");
        } else if args.last().is_some_and(|arg| listed("0 1", &arg.text)) {
            self.ask("signals its whole process group, or the process that all others depend on");
        } else if args.iter().any(|arg| arg.kind == Kind::Found) {
            self.ask("ends processes that it does not name by number");
        }
    }
}
