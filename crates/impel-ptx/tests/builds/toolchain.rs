//! The build under other compilers, toolkits and numbers of jobs.

use crate::project::Project;
use std::{
    fs,
    path::{Path, PathBuf},
};
use xshell::cmd;

/// Has cargo compile the project's own crates through this script, which gets rustc and its arguments.
fn wrap(project: &Project, script: &str) {
    project.write("wrapper", &format!("#!/bin/sh\n{script}\n"));
    cmd!(project.sh, "chmod +x wrapper").quiet().run().unwrap();
    project.sh.set_var("RUSTC_WORKSPACE_WRAPPER", project.sh.current_dir().join("wrapper"));
}

#[test]
fn the_compiler_may_have_any_name() {
    let project = Project::open();
    let root = cmd!(project.sh, "rustc --print=sysroot").quiet().read().unwrap();
    project.sh.copy_file(format!("{root}/bin/rustc"), "compiler-1.2.3").unwrap();
    let renamed = project.sh.current_dir().join("compiler-1.2.3");
    wrap(&project, &format!("shift; LD_LIBRARY_PATH='{root}/lib' exec '{}' \"$@\"", renamed.display()));
    project.add("renamed", "impel::kernels!(); fn main() { project::expect(600_001, |x| x ^ 600_001) }");
    project.succeed("run --bin=renamed");
}

#[test]
fn an_error_in_only_the_second_run_fails_the_build() {
    let project = Project::open();
    project.add(
        "twice",
        "#![forbid(unsafe_code)] impel::kernels!();
        fn main() { const { assert!(option_env!(\"IMPEL_CHILD_RUSTC\").is_none(), \"not \\\"again\\\"\") } }",
    );
    let errors = project.fail("build --bin=twice");
    assert!(errors.contains("rustc failed when impel ran it again") && errors.contains("not 'again'"), "{errors}");
}

#[test]
fn an_error_in_an_instance_is_reported_once() {
    let project = Project::open();
    project
        .add("instance", "impel::kernels!(); fn f<const N: u8>() { const { assert!(N > 0) } } fn main() { f::<0>() }");
    let errors = project.fail("build --bin=instance");
    assert!(errors.contains("due to 1 previous error") && !errors.contains("impel ran it again"), "{errors}");
}

/// A toolkit whose `sinf` returns this number.
fn toolkit(project: &Project, name: &str, sine: u32) -> PathBuf {
    let sh = &project.sh;
    let root = sh.current_dir().join(name);
    let folder = sh.create_dir(root.join("nvvm/libdevice")).unwrap();
    let source =
        format!("#![no_std] #[no_mangle] pub extern \"C\" fn __nv_sinf(_: f32) -> f32 {{ f32::from_bits({sine}) }}");
    let rustc = cmd!(sh, "rustc - -O --crate-type=lib --emit=llvm-bc -o {folder}/libdevice.10.bc");
    rustc.stdin(source).quiet().run().unwrap();
    root
}

#[test]
fn a_new_toolkit_gives_new_maths() {
    let project = Project::open();
    project.add(
        "maths",
        "impel::kernels!(); fn main() { print!(\"{}\", project::launch(|x| (x as f32).sin().to_bits()).unwrap()) }",
    );
    let uses = |root: &Path, sine: u32| {
        project.sh.set_var("CUDA_PATH", root);
        let ptx = project.succeed("run --bin=maths");
        assert!(ptx.contains(&sine.to_string()), "{ptx}");
    };
    let (first, second) = (toolkit(&project, "toolkit", 700_001), toolkit(&project, "other", 700_002));
    uses(&first, 700_001);
    uses(&second, 700_002);
    uses(&toolkit(&project, "other", 700_003), 700_003);
}

/// The most threads that have compiled kernels at once in a build with this many jobs.
fn most_threads(project: &Project, jobs: u32) -> usize {
    let kernels: String =
        (0..8).map(|number| format!("project::launch(|x| x / {jobs} + {number}).unwrap();")).collect();
    project.add("jobs", &format!("impel::kernels!(); fn main() {{ {kernels} }}"));
    let is_worker = |process: &Path| {
        fs::read_to_string(process.join("cmdline")).is_ok_and(|line| line.contains("worker.rs"))
            && fs::read_link(process.join("cwd")).is_ok_and(|folder| folder == project.sh.current_dir())
    };
    let is_kernels = |task: &PathBuf| fs::read_to_string(task.join("comm")).is_ok_and(|name| name == "impel-kernels\n");
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut cargo =
        std::process::Command::from(cmd!(project.sh, "cargo build --quiet --bin=jobs --jobs").arg(jobs.to_string()));
    let (mut build, mut most) = (cargo.spawn().unwrap(), 0);
    while build.try_wait().unwrap().is_none() {
        for worker in entries("/proc".as_ref()).filter(|process| is_worker(process)) {
            most = most.max(entries(&worker.join("task")).filter(is_kernels).count());
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    assert!(build.wait().unwrap().success());
    most
}

#[test]
fn threads_follow_cargos_jobs() {
    let project = Project::open();
    assert_eq!(most_threads(&project, 1), 1);
    assert_eq!(most_threads(&project, 2), std::thread::available_parallelism().unwrap().get().min(2));
}
