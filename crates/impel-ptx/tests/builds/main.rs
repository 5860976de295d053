//! `kernels!()` in a user's project, under cargo. Needs neither a GPU nor the CUDA toolkit.
//!
//! The ignored tests each build impel anew. Run them with `-- --ignored --nocapture`, and under each toolchain.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod first_use;
mod project;
mod toolchain;

use expect_test::expect_file;
use project::Project;
use std::{collections::BTreeMap, path::Path};

/// Runs the binary, the unit test, the integration test and both doctests.
fn run_everything(project: &Project, options: &str) {
    assert_eq!(project.succeed(&format!("run {options}")), "launched\n");
    let tests = project.succeed(&format!("test {options}"));
    assert_eq!(tests.matches("... ok").count(), 4, "{tests}");
}

#[test]
fn every_kind_of_crate_launches_its_own_closures() {
    run_everything(&Project::open(), "--profile=dev");
}

/// A line of an error without what varies between toolchains: frames of `std`, columns, and the form of a closure's name.
fn stable_part(line: &str) -> Option<String> {
    let line = if line.contains("` at src/") {
        line.rsplit_once(':')?.0
    } else {
        ["error: a", "in ", "help:"].iter().any(|start| line.trim_start().starts_with(start)).then_some(line)?
    };
    Some(match line.split_once("{closure#") {
        Some((start, rest)) => format!("{start}{{{{closure}}}}{}\n", rest.split_once('}')?.1),
        None => format!("{line}\n"),
    })
}

#[test]
fn what_a_gpu_cannot_do_is_a_build_error() {
    let project = Project::open();
    project.add("refused", include_str!("programs/refused.rs"));
    let errors = project.fail("build --bin=refused");
    let lines: String = errors.lines().filter_map(stable_part).collect();
    let mut messages: Vec<_> = lines.split("error: ").collect();
    messages.sort();
    expect_file!["programs/refused.txt"].assert_eq(&messages.join("error: "));

    // A check makes no kernels, so it is quick and finds none of these.
    project.succeed("check --bin=refused");
}

#[test]
fn an_address_on_the_host_is_found_on_every_route() {
    let (project, source) = (Project::open(), include_str!("programs/host_pointers.rs"));
    project.add("routes", source);
    let errors = project.fail("build --bin=routes");
    let lines: Vec<_> = (1..).zip(source.lines()).filter(|(_, line)| line.contains("// refused")).collect();
    for (number, line) in &lines {
        assert!(errors.contains(&format!("routes.rs:{number}:")), "{line}\n{errors}");
    }
    assert_eq!(errors.matches("follow a reference into the host's memory").count(), lines.len(), "{errors}");
}

#[test]
fn a_very_large_kernel_is_a_warning_that_no_lint_denies() {
    let project = Project::open();
    // A table is the quickest way to much PTX.
    project.add(
        "large",
        "#![forbid(warnings)] impel::kernels!(); static TABLE: [u8; 300_000] = [123; 300_000];
        fn main() { project::launch(|x| TABLE[x as usize].into()).unwrap(); }",
    );
    let output = project.cargo("build --bin=large").output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && errors.contains("generated 1 warning"), "{errors}");
    assert!(errors.contains("MB of PTX") && errors.contains("`large::main::{{closure}}`"), "{errors}");

    project.sh.set_var("IMPEL_ALLOW_LARGE_KERNELS", "1");
    project.succeed("build --bin=large");
}

#[test]
fn float_functions_need_the_toolkit() {
    let project = Project::open();
    project.add("sine", "impel::kernels!(); fn main() { project::launch(|x| (x as f32).sin().to_bits()).unwrap(); }");
    if ["/usr/local/cuda/nvvm", "/opt/cuda/nvvm"].iter().any(|folder| Path::new(folder).exists()) {
        project.succeed("run --bin=sine");
    } else {
        let errors = project.fail("build --bin=sine");
        assert!(
            errors.contains("compute `sinf` without the CUDA toolkit") && errors.contains("sine.rs:1:63"),
            "{errors}"
        );
    }
}

#[test]
fn a_crate_without_the_macro_gets_an_error_that_names_it() {
    let project = Project::open();
    project.add("forgetful", "fn main() { println!(\"{}\", project::launch(|x| x).unwrap_err()) }");
    let error = project.succeed("run --bin=forgetful");
    assert!(error.contains("add `impel::kernels!();` to the crate") && error.contains("forgetful::main"), "{error}");
}

/// impel has no `kernels!()`, so a function of its own that runs a pipeline must be generic or `#[inline]`.
#[test]
fn impel_leaves_every_kernel_to_the_crate_that_calls_it() {
    let messages = Project::open().succeed("build --lib --message-format=json");
    let makes_kernels = |name: &str| {
        let mut artifacts = messages.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        let library = artifacts.find(|artifact| artifact["target"]["name"] == name).unwrap();
        let bytes = std::fs::read(library["filenames"][0].as_str().unwrap()).unwrap();
        // A part of the symbol that each kernel has on the host.
        String::from_utf8_lossy(&bytes).contains("17instantiate_entry")
    };
    assert!(makes_kernels("project") && !makes_kernels("impel"));
}

/// Only the linker would drop them, after a dev build had spent as long on them as on the CPU's.
#[test]
fn the_host_compiles_no_entry() {
    let messages = Project::open().succeed("build --lib --message-format=json");
    let mut artifacts = messages.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let library = artifacts.find(|artifact| artifact["target"]["name"] == "project").unwrap();
    let bytes = std::fs::read(library["filenames"][0].as_str().unwrap()).unwrap();
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains("3gpu17instantiate_entry") && !text.contains("3gpu5entry"));
}

#[test]
fn a_type_error_is_reported_once() {
    let project = Project::open();
    project.add("mistyped", "impel::kernels!(); fn main() { _ = project::launch(|x| x == 1) }");
    let errors = project.fail("build --bin=mistyped");
    assert!(errors.contains("due to 1 previous error") && errors.matches("mismatched types").count() == 1, "{errors}");
}

#[test]
fn a_source_on_standard_input_is_refused() {
    let project = Project::open();
    let library = project.sh.read_file("src/lib.rs").unwrap();
    project.write("src/lib.rs", &library.replacen("//! ```\n//! impel", "//! ```standalone_crate\n//! impel", 1));
    let output = xshell::cmd!(project.sh, "cargo test --doc").quiet().ignore_status().ignore_stderr().read().unwrap();
    assert!(output.contains("impel cannot compile kernels from standard input"), "{output}");
}

#[test]
fn the_cache_changes_nothing_and_follows_edits() {
    let project = Project::open();
    let program = |number: u32| {
        format!(
            "impel::kernels!();
            fn main() {{
                project::expect({number}, |x| (100 / x) ^ {number});
                print!(\"{{}}\", project::launch(|x| x % (x - 7)).unwrap());
            }}"
        )
    };
    let build = |source: &str, dump: &str| {
        project.add("edited", source);
        project.sh.remove_path(dump).unwrap();
        let _dump = project.sh.push_env("IMPEL_DUMP_PTX", project.sh.current_dir().join(dump));
        project.succeed("run --bin=edited");
        let files = project.sh.read_dir(dump).unwrap().into_iter();
        files.map(|path| (path.file_name().unwrap().to_owned(), project.sh.read_file(path).unwrap())).collect()
    };
    let cached = || {
        let is_ours =
            |path: &Path| path.to_str().is_some_and(|path| path.contains("/edited-") && path.ends_with(".impel"));
        let folders = project.sh.read_dir("target/debug/deps").unwrap().into_iter().filter(|path| is_ours(path));
        let files = folders.flat_map(|folder| project.sh.read_dir(folder.join("kernels")).unwrap());
        files.map(|file| (file.metadata().unwrap().modified().unwrap(), file)).collect::<Vec<_>>()
    };

    let first: BTreeMap<_, _> = build(&program(500_001), "first");
    let before = cached();
    assert_eq!(build(&format!("\n\n{}", program(500_001)), "moved"), first);
    assert_eq!(cached(), before, "moving every line compiles nothing");
    assert_ne!(build(&program(500_002), "edited"), first);
    assert_eq!(cached().iter().filter(|file| !before.contains(file)).count(), 1, "an edit compiles one kernel");
    before.iter().for_each(|(_, file)| project.sh.remove_path(file).unwrap());
    assert_eq!(build(&program(500_001), "again"), first, "two builds give the same PTX");
}

/// Runs everything in release with one variable of cargo's set.
fn run_with(variable: &str, value: &str) -> Project {
    let project = Project::open();
    project.sh.set_var(variable, value);
    run_everything(&project, "--release");
    project
}

fn run_a_dependencys_opaque_function(project: &Project, options: &str) {
    project.add("opaque", "impel::kernels!(); fn main() { project::expect(900_001, helper::opaque) }");
    project.succeed(&format!("run --bin=opaque {options}"));
}

#[test]
#[ignore = "slow"]
fn release() {
    run_everything(&Project::open(), "--release");
}

#[test]
#[ignore = "slow"]
fn link_time_optimisation() {
    for kind in ["thin", "fat"] {
        run_a_dependencys_opaque_function(&run_with("CARGO_PROFILE_RELEASE_LTO", kind), "--release");
    }
}

#[test]
#[ignore = "slow"]
fn embedded_bitcode() {
    let project = Project::open();
    project.sh.set_var("RUSTFLAGS", "-Cembed-bitcode=yes");
    run_a_dependencys_opaque_function(&project, "--profile=dev");

    // The libraries with bitcode are still there, but are no part of this build.
    project.sh.set_var("RUSTFLAGS", "");
    assert!(project.fail("build --bin=opaque").contains("`helper::opaque`, whose body is not available"));
}

#[test]
#[ignore = "slow"]
fn panics_that_abort() {
    let project = Project::open();
    project.sh.set_var("CARGO_PROFILE_RELEASE_PANIC", "abort");
    assert_eq!(project.succeed("run --release"), "launched\n");
}

#[test]
#[ignore = "slow"]
fn native_processor_and_explicit_target() {
    let project = Project::open();
    project.sh.set_var("RUSTFLAGS", "-Ctarget-cpu=native");
    run_everything(&project, "--release --target=x86_64-unknown-linux-gnu");
}

#[test]
#[ignore = "slow"]
fn coverage() {
    let project = Project::open();
    project.sh.set_var("RUSTFLAGS", "-Cinstrument-coverage");
    project.sh.set_var("LLVM_PROFILE_FILE", "/dev/null");
    assert_eq!(project.succeed("run"), "launched\n");
}

#[test]
#[ignore = "slow"]
fn rustc_wrapper() {
    let project = Project::open();
    project.succeed("clean --package=project --release");
    drop(project);
    // Name another, such as sccache, in this variable.
    run_with("RUSTC_WRAPPER", &std::env::var("IMPEL_TEST_WRAPPER").unwrap_or("env".into()));
}

#[test]
#[ignore = "slow"]
fn clippy_and_rustdoc_are_quiet() {
    let project = Project::open();
    project.succeed("clippy --all-targets");
    project.succeed("doc --no-deps");
}
