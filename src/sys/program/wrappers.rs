//! Programs that run another command, and where in their arguments it is.
//!
//! The judging of a model's commands, the lints of declared ones and the search for the configuration's
//! programs all go by this one table.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// The remaining arguments are a program and its arguments.
    Direct,
    /// They are too, and are run by the shell itself, so that a `cd` lasts.
    Builtin,
    /// They are too, and are run in a container.
    Contained,
    /// They are joined, and given to a shell.
    Text,
    /// They are joined, and given to a shell on another machine.
    RemoteText,
}

#[cfg_attr(not(feature = "terminal"), expect(dead_code, reason = "only a model's commands are read in full"))]
pub(crate) struct Wrapper {
    programs: &'static str,
    /// The words that must follow the program, each with its alternatives.
    pub(crate) subcommands: &'static [&'static str],
    /// The options that take a value.
    pub(crate) valued: &'static str,
    /// How many operands come before the command.
    pub(crate) skipped: usize,
    pub(crate) form: Form,
    /// The options whose value is itself shell code.
    pub(crate) code: &'static str,
    /// The options whose value is the folder to run in.
    pub(crate) folder: &'static str,
}

const fn wraps(programs: &'static str, valued: &'static str) -> Wrapper {
    Wrapper { programs, subcommands: &[], valued, skipped: 0, form: Form::Direct, code: "", folder: "" }
}

const fn under(
    programs: &'static str,
    subcommands: &'static [&'static str],
    valued: &'static str,
) -> Wrapper {
    Wrapper { subcommands, ..wraps(programs, valued) }
}

const fn container(programs: &'static str, subcommands: &'static [&'static str]) -> Wrapper {
    let valued = "-e -u -w -v -p -f -n -c -m -H -l --env --env-file --user --workdir --volume --publish --name \
        --network --mount --platform --entrypoint --file --namespace --container --context --memory --cpus \
        --label --gpus --profile --project-name --kubeconfig --restart --add-host --cap-add --device --shm-size";
    Wrapper { skipped: 1, form: Form::Contained, ..under(programs, subcommands, valued) }
}

const WRAPPERS: &[Wrapper] = &[
    Wrapper {
        form: Form::Builtin,
        ..wraps("command builtin time { ! if then elif else while until do", "-o -f")
    },
    wraps("nohup setsid busybox toybox unbuffer chronic caffeinate entr fakeroot valgrind xvfb-run", ""),
    wraps("proxychains torsocks eatmydata cross-env unshare setpriv firejail prlimit systemd-run", ""),
    wraps("exec", "-a"),
    wraps("nice ionice", "-n -c -p --adjustment --class"),
    wraps("stdbuf", "-i -o -e"),
    wraps("strace ltrace", "-o -e -p -s"),
    wraps("nsenter", "-t --target"),
    Wrapper {
        code: "-S --split-string",
        folder: "-C --chdir",
        ..wraps("env", "-u -C -S -a --unset --chdir --split-string")
    },
    Wrapper {
        folder: "-D --chdir",
        ..wraps("sudo doas pkexec run0", "-u -g -p -C -D -R -T -U -r -t --user --group --prompt --chdir")
    },
    Wrapper {
        skipped: 1,
        code: "-c --command",
        ..wraps("su script flock sg", "-c -s -w -E --command --shell")
    },
    Wrapper { code: "-c --command", ..wraps("runuser", "-c -u -g --command") },
    Wrapper { skipped: 1, ..wraps("timeout gtimeout", "-s -k --signal --kill-after") },
    Wrapper { skipped: 1, ..wraps("chroot taskset chrt gosu setarch", "") },
    Wrapper { code: "-c --call", ..wraps("npx bunx pnpx uvx", "-p -c --package --call --from --with") },
    Wrapper { code: "--run --command", ..wraps("nix-shell", "--run --command") },
    Wrapper { form: Form::Text, ..wraps("watch", "-n --interval") },
    Wrapper {
        skipped: 1,
        form: Form::RemoteText,
        ..wraps("ssh", "-b -c -D -E -e -F -i -J -L -l -m -O -o -p -R -S -W -w")
    },
    wraps("sshpass", "-p -f"),
    wraps("screen", "-S -c"),
    wraps("shx", ""),
    Wrapper {
        form: Form::Text,
        code: "-p --prepare",
        ..wraps("hyperfine", "-w -r -p --warmup --runs --prepare")
    },
    under(
        "uv poetry pipenv pdm hatch rye pipx conda mamba micromamba pixi",
        &["run"],
        "-n -p -e --name --with --python --project --directory --extra --group --package --env-file",
    ),
    Wrapper {
        code: "-c --call",
        ..under("npm pnpm yarn bundle asdf", &["exec dlx x"], "-c --call --package --filter")
    },
    Wrapper { skipped: 1, ..under("rustup direnv", &["run exec"], "") },
    Wrapper { form: Form::Text, ..under("git", &["submodule", "foreach"], "-C -c") },
    under("git", &["bisect", "run"], "-C -c"),
    Wrapper { form: Form::Text, ..under("tmux", &["new new-session new-window send-keys"], "-s -t -n -c") },
    container("docker podman nerdctl docker-compose kubectl oc", &["exec run"]),
    container("docker podman", &["compose container", "exec run"]),
];

/// The ways in which `program` can run another command.
pub(crate) fn of(program: &str) -> impl Iterator<Item = &'static Wrapper> {
    WRAPPERS.iter().filter(move |wrapper| wrapper.programs.split(' ').any(|name| name == program))
}

/// The way in which `program` runs another command, if it does so with these `words` among its arguments.
pub(crate) fn with<'a>(
    program: &str,
    words: impl Iterator<Item = &'a str> + Clone,
) -> Option<&'static Wrapper> {
    let is_given = |names: &&str| names.split(' ').any(|name| words.clone().any(|word| word == name));
    of(program).find(|wrapper| wrapper.subcommands.iter().all(is_given))
}

impl Wrapper {
    /// Whether it starts, on this machine, the program that one of its operands names.
    pub(crate) fn starts_an_operand(&self) -> bool {
        matches!(self.form, Form::Direct | Form::Builtin)
    }
}
