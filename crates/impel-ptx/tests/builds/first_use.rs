//! Machine code in the program, and kernels that are loaded early.

use crate::project::Project;
use std::{fs, os::unix::fs::PermissionsExt};

/// Its machine code is the name of the architecture, and then the PTX. It counts its runs in the file `assembled`.
const PTXAS: &str = r#"#!/bin/sh
[ "$1" = --version ] && exit
[ "$1" = --gpu-name=sm_999 ] && { echo "no such GPU" >&2; exit 1; }
{ echo "code for ${1#*=}"; cat "$2"; } > "$4"
echo >> "$(dirname "$0")/assembled"
"#;

#[test]
fn machine_code_is_embedded_for_the_gpus_that_are_named() {
    let project = Project::open();
    let program = |number: u32| {
        format!("impel::kernels!(); fn main() {{ print!(\"{{}}\", project::launch(|x| x ^ {number}).unwrap()) }}")
    };
    let (sh, toolkit) = (&project.sh, project.sh.current_dir().join("assembler"));
    project.write("assembler/bin/ptxas", PTXAS);
    fs::set_permissions(toolkit.join("bin/ptxas"), fs::Permissions::from_mode(0o755)).unwrap();
    sh.set_var("CUDA_HOME", &toolkit);
    let assembled = || sh.read_file("assembler/bin/assembled").map_or(0, |runs| runs.len());

    sh.set_var("IMPEL_ARCH", "sm_90, sm_86");
    project.add("ahead", &program(800_001));
    let code = project.succeed("run --bin=ahead");
    assert!(
        code.starts_with("code for sm_90\n") && code.contains("800001") && code.contains("griddepcontrol.wait"),
        "{code}"
    );
    let refused = project.cargo("run --bin=ahead").env("REFUSED", "code for").ignore_stderr().read().unwrap();
    assert!(!refused.contains("code for") && refused.contains("800001"), "{refused}");

    let before = assembled();
    project.add("ahead", &program(800_002));
    assert!(project.succeed("run --bin=ahead").contains("800002"));
    assert_eq!(assembled() - before, 2, "only the kernel that has changed, for each GPU");

    for (list, cause) in [("90", "must list architectures"), ("sm_999", "no such GPU")] {
        sh.set_var("IMPEL_ARCH", list);
        let errors = project.fail("build --lib");
        assert!(errors.contains("IMPEL_ARCH") && errors.contains(cause), "{errors}");
    }
}

#[test]
fn precompile_loads_each_kernel_once() {
    let project = Project::open();
    project.add(
        "early",
        "impel::kernels!();
        fn main() {
            let device = impel::Device::gpu(0).unwrap();
            device.precompile().unwrap();
            let loaded = project::loaded_modules();
            project::plain();
            project::expect(800_003, |x| x ^ 800_003);
            device.precompile().unwrap();
            assert!(loaded >= 2 && project::loaded_modules() == loaded);
        }",
    );
    project.succeed("run --bin=early");
}
