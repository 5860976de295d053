//! Runs the current rustc command once more, for the crate's unoptimised bitcode.
//!
//! `-C metadata` and every `cfg` stay as they are, so that closures, type ids and layouts agree between the two passes.

use crate::{Errors, Result, dependencies::Dependencies, failed, threads::JOB_SERVER};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

/// Set in every rustc that impel starts.
const CHILD: &str = "IMPEL_CHILD_RUSTC";

/// The options of rustc that take a value and that the second pass must see or drop.
const OPTIONS: &[&str] = &[
    "-C",
    "-L",
    "-o",
    "--cap-lints",
    "--codegen",
    "--color",
    "--crate-name",
    "--emit",
    "--error-format",
    "--extern",
    "--json",
    "--out-dir",
];

/// The codegen options that the second pass replaces, or that would put host-only code into kernels.
const DROPPED: &[&str] = &[
    "codegen-units",
    "debug-assertions",
    "debuginfo",
    "dwarf-version",
    "embed-bitcode",
    "incremental",
    "linker-plugin-lto",
    "lto",
    "opt-level",
    "overflow-checks",
    "profile-generate",
    "profile-use",
    "save-temps",
    "split-debuginfo",
    "instrument-coverage",
];

/// A rustc command line.
#[derive(Debug, Default)]
pub struct Invocation {
    /// What the second pass takes over unchanged.
    kept: Vec<String>,
    crate_name: String,
    extra_filename: String,
    out_dir: PathBuf,
    emit: Vec<String>,
    dependencies: Dependencies,
    optimised: bool,
    debug_assertions: Option<bool>,
    overflow_checks: Option<bool>,
    reports_json: bool,
    /// Cargo silences the crates that are not the user's own.
    is_silenced: bool,
}

/// The running compiler, to be started again.
pub fn command() -> Result<Command> {
    let mut command = Command::new(env::current_exe().map_err(|error| format!("impel cannot find rustc: {error}"))?);
    // These may name descriptors that are not open, at which rustc would warn.
    command.env(CHILD, "1").env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS").env_remove("MFLAGS");
    if let Some(server) = &*JOB_SERVER {
        server.configure(&mut command);
    }
    Ok(command)
}

/// The folder of the standard library.
pub fn library_folder() -> Option<PathBuf> {
    let output = command().ok()?.arg("--print=target-libdir").output().ok()?;
    Some(String::from_utf8(output.stdout).ok()?.trim_end().into())
}

/// rustdoc takes the same arguments as rustc, and the file of either may have any name.
fn is_rustdoc() -> Result<bool> {
    let output = command()?.arg("--version").output().map_err(|error| format!("impel cannot run rustc: {error}"))?;
    Ok(output.stdout.starts_with(b"rustdoc"))
}

impl Invocation {
    /// The command of this process, if it is a compiler that makes machine code.
    pub fn current() -> Result<Option<Self>> {
        if env::var_os(CHILD).is_some() {
            return Ok(None);
        }
        let mut arguments = Vec::new();
        for argument in env::args().skip(1) {
            match argument.strip_prefix('@').map(Path::new) {
                Some(file) => {
                    arguments.extend(fs::read_to_string(file).map_err(failed("read", file))?.lines().map(String::from));
                }
                None => arguments.push(argument),
            }
        }
        let invocation = Self::parse(arguments);
        Ok((invocation.has_source() && invocation.makes_code() && !is_rustdoc()?).then_some(invocation))
    }

    fn parse(arguments: impl IntoIterator<Item = String>) -> Self {
        let mut invocation = Self::default();
        let mut arguments = arguments.into_iter();
        while let Some(argument) = arguments.next() {
            let (option, attached) = match argument.split_once('=') {
                _ if ["-C", "-L", "-o"].iter().any(|short| argument.starts_with(short)) => {
                    (&argument[..2], Some(&argument[2..]).filter(|value| !value.is_empty()))
                }
                Some((option, value)) => (option, Some(value)),
                None => (argument.as_str(), None),
            };
            if OPTIONS.contains(&option) {
                let value = attached.map(String::from).or_else(|| arguments.next()).unwrap_or_default();
                invocation.take_option(option, value);
            } else if option == "-O" {
                invocation.optimised = true;
            } else if option != "-g" {
                invocation.kept.push(argument);
            }
        }
        invocation
    }

    fn take_option(&mut self, option: &str, value: String) {
        match option {
            "-C" | "--codegen" => self.take_codegen_option(&value),
            "--emit" => self.emit.extend(value.split(',').map(String::from)),
            "--error-format" => self.reports_json = value == "json",
            "--cap-lints" => self.is_silenced |= value == "allow",
            "--out-dir" => self.out_dir = value.into(),
            "-o" => self.out_dir = Path::new(&value).with_file_name(""),
            "--crate-name" => {
                self.kept.push(format!("--crate-name={value}"));
                self.crate_name = value;
            }
            "-L" => {
                self.kept.push(format!("-L{value}"));
                self.dependencies.folders.extend(value.strip_prefix("dependency=").map(String::from));
            }
            "--extern" => {
                self.kept.push(format!("--extern={value}"));
                self.dependencies.direct.extend(value.split_once('=').map(|(_, path)| path.into()));
            }
            _ => {}
        }
    }

    fn take_codegen_option(&mut self, option: &str) {
        let (key, value) = option.split_once('=').unwrap_or((option, "yes"));
        let key = key.replace('_', "-");
        let enabled = matches!(value, "y" | "yes" | "on" | "true");
        match key.as_str() {
            "opt-level" => self.optimised = value != "0",
            "debug-assertions" => self.debug_assertions = Some(enabled),
            "overflow-checks" => self.overflow_checks = Some(enabled),
            "extra-filename" => self.extra_filename = value.into(),
            _ => {}
        }
        if !DROPPED.contains(&key.as_str()) {
            self.kept.push(format!("-C{option}"));
        }
    }

    /// An editor's server for macros is given none.
    fn has_source(&self) -> bool {
        self.kept.iter().any(|argument| argument == "-" || Path::new(argument).is_file())
    }

    fn makes_code(&self) -> bool {
        self.emit.is_empty() || self.emit.iter().any(|kind| kind.starts_with("link") || kind.starts_with("obj"))
    }

    /// Where this crate's build may keep files.
    pub fn folder(&self) -> PathBuf {
        self.out_dir.join(format!("{}{}.impel", self.crate_name, self.extra_filename))
    }

    /// The other crates, or none if cargo has started this one before they have their code.
    pub fn dependencies(&self) -> Dependencies {
        let direct = &self.dependencies.direct;
        let mut described = direct.iter().filter_map(|path| path.strip_suffix(".rmeta"));
        let finished = described.all(|stem| direct.contains(&format!("{stem}.rlib")));
        if finished { self.dependencies.clone() } else { Dependencies::default() }
    }

    /// What makes the second pass mean the same as the first, whatever the profile.
    ///
    /// It always claims to optimise, or rustc would leave generic code to other crates and omit what it knows about
    /// references. `-C debug-assertions` would add checks for undefined behaviour, so only its `cfg` is kept.
    fn profile(&self) -> Vec<String> {
        let debug_assertions = self.debug_assertions.unwrap_or(!self.optimised);
        let overflow_checks = self.overflow_checks.unwrap_or(debug_assertions);
        let mut options = vec![
            "-Copt-level=3".into(),
            "-Cdebug-assertions=off".into(),
            format!("-Coverflow-checks={overflow_checks}"),
        ];
        options.extend(debug_assertions.then(|| "--cfg=debug_assertions".into()));
        options
    }

    /// Writes a warning as this compiler would. A stable macro could only set off a lint, which a crate may deny.
    pub fn warn(&self, message: &str) {
        if self.is_silenced {
            return;
        }
        let rendered = format!("warning: {}\n\n", message.replace('\n', "\n         "));
        if self.reports_json {
            let diagnostic = serde_json::json!({
                "$message_type": "diagnostic", "level": "warning", "message": message, "rendered": rendered,
                "code": null, "spans": [], "children": [],
            });
            eprintln!("{diagnostic}");
        } else {
            eprint!("{rendered}");
        }
    }

    /// Writes the crate's bitcode to `path`.
    pub fn emit_bitcode(&self, path: &Path, debug_information: bool) -> Result<(), Errors> {
        if self.kept.iter().any(|argument| argument == "-") {
            return Err(String::from(
                "impel cannot compile kernels from standard input, which is how rustdoc passes a doctest that \
                        it does not merge with the others: use edition 2024, and leave out `standalone_crate` and \
                        crate attributes",
            )
            .into());
        }
        let mut rustc = command()?;
        rustc.args(&self.kept).args(self.profile());
        rustc.args(["-Cno-prepopulate-passes", "-Ccodegen-units=1", "--cap-lints=allow", "--error-format=short"]);
        rustc.args(debug_information.then_some("-Cdebuginfo=full"));
        rustc.arg("--emit=llvm-bc").arg("-o").arg(path);
        let output = rustc.output().map_err(|error| format!("impel cannot run rustc: {error}"))?;
        let errors = String::from_utf8_lossy(&output.stderr);
        let message = format!("rustc failed when impel ran it again for the GPU ({}):\n{errors}", output.status);
        match output.status.code() {
            Some(0) => Ok(()),
            Some(1) => Err(Errors::UnlessReported(message)),
            _ => Err(message.into()),
        }
    }
}
