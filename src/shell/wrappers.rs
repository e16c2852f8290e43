//! Programs that run another command, and where in their arguments it is.

use super::arg::{Arg, Options, listed};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// The remaining arguments are a program and its arguments.
    Direct,
    /// The same, run by the shell itself, so that a `cd` lasts.
    Builtin,
    /// The same, in a container.
    Contained,
    /// They are joined, and given to a shell.
    Text,
    /// The same, on another machine.
    RemoteText,
}

pub(super) struct Wrapper {
    programs: &'static str,
    /// The words that must follow the program, each with its alternatives.
    subcommands: &'static [&'static str],
    /// The options that take a value.
    valued: &'static str,
    /// How many operands come before the command.
    skipped: usize,
    pub(super) form: Form,
    /// The options whose value is itself shell code.
    pub(super) code: &'static str,
    /// The options whose value is the folder to run in.
    pub(super) folder: &'static str,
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

/// A wrapper, its own options, and the command that it runs.
pub(super) fn unwrap<'a>(program: &str, args: &'a [Arg]) -> Option<(&'static Wrapper, Options, &'a [Arg])> {
    WRAPPERS.iter().filter(|wrapper| listed(wrapper.programs, program)).find_map(|wrapper| {
        let mut options = Options::default();
        let mut rest = options.leading(args, wrapper.valued);
        for names in wrapper.subcommands {
            let (_, after) = rest.split_first().filter(|(word, _)| listed(names, &word.text))?;
            rest = options.leading(after, wrapper.valued);
        }
        // A lone `-` is an option of `env` and `su`.
        let dashes = usize::from(rest.first().is_some_and(|word| word.text == "-"));
        for _ in 0..dashes + wrapper.skipped {
            rest = options.leading(rest.get(1..).unwrap_or_default(), wrapper.valued);
        }
        Some((wrapper, options, rest))
    })
}
