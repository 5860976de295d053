//! A user's project, built by cargo against a driver that runs nothing.

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};
use xshell::{Cmd, Shell, cmd};

/// All tests share one folder, so that impel is built once.
static FOLDER: Mutex<()> = Mutex::new(());

pub struct Project {
    pub sh: Shell,
    _lock: MutexGuard<'static, ()>,
}

fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/builds")
}

impl Project {
    pub fn open() -> Self {
        let project = Self { sh: Shell::new().unwrap(), _lock: FOLDER.lock().unwrap_or_else(PoisonError::into_inner) };
        let sh = &project.sh;
        sh.change_dir(sh.create_dir(Path::new(env!("CARGO_TARGET_TMPDIR")).join("builds")).unwrap());
        sh.remove_path("src/bin").unwrap();
        project.copy(&sources().join("project"), "".as_ref());
        // Dependencies then have the versions that the workspace has already fetched.
        sh.copy_file(sources().join("../../../../Cargo.lock"), "Cargo.lock").unwrap();

        let driver = sh.current_dir().join("cuda");
        if project.write("driver.rs", &sh.read_file(sources().join("driver.rs")).unwrap()) {
            sh.create_dir(driver.join("lib64")).unwrap();
            let rustc =
                cmd!(sh, "rustc --edition=2024 --crate-type=cdylib -Clink-arg=-Wl,-soname,libcuda.so.1 driver.rs");
            rustc.arg("-o").arg(driver.join("lib64/libcuda.so.1")).run().unwrap();
            sh.copy_file(driver.join("lib64/libcuda.so.1"), driver.join("lib64/libcuda.so")).unwrap();
        }
        sh.set_var("LIBRARY_PATH", driver.join("lib64"));
        sh.set_var("LD_LIBRARY_PATH", driver.join("lib64"));
        sh.set_var("CARGO_TARGET_DIR", "target");
        sh.set_var("CARGO_TERM_COLOR", "never");
        let toolkit = ["CUDA_LIBRARY_PATH", "CUDA_PATH", "CUDA_HOME", "CUDA_ROOT"];
        for variable in
            toolkit.into_iter().chain(["IMPEL_ALLOW_LARGE_KERNELS", "IMPEL_ARCH", "IMPEL_DUMP_PTX", "RUSTFLAGS"])
        {
            sh.set_var(variable, "");
        }
        project
    }

    fn copy(&self, from: &Path, to: &Path) {
        let impel = sources().join("../../../impel").canonicalize().unwrap();
        for path in self.sh.read_dir(from).unwrap() {
            let name = path.file_name().unwrap();
            if path.is_dir() {
                self.copy(&path, &to.join(name));
            } else if name == "manifest.toml" {
                // Under its real name, cargo would take the folder for another package.
                let manifest = self.sh.read_file(&path).unwrap().replace("IMPEL", impel.to_str().unwrap());
                self.write(to.join("Cargo.toml"), &manifest);
            } else {
                self.write(to.join(name), &self.sh.read_file(&path).unwrap());
            }
        }
    }

    /// Writes a file unless it already holds `text`, and says whether it did.
    pub fn write(&self, path: impl AsRef<Path>, text: &str) -> bool {
        let differs = self.sh.read_file(&path).ok().is_none_or(|old| old != text);
        if differs {
            self.sh.write_file(path, text).unwrap();
        }
        differs
    }

    /// Adds a binary.
    pub fn add(&self, name: &str, source: &str) {
        self.write(format!("src/bin/{name}.rs"), source);
    }

    pub fn cargo(&self, arguments: &str) -> Cmd<'_> {
        cmd!(self.sh, "cargo").args(arguments.split(' ')).quiet().ignore_status()
    }

    /// Runs cargo, which must succeed without a warning, and returns what it wrote to standard output.
    #[track_caller]
    pub fn succeed(&self, arguments: &str) -> String {
        let output = self.cargo(arguments).output().unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(output.status.success() && !errors.contains("warning"), "cargo {arguments}:\n{out}\n{errors}");
        out
    }

    /// Runs cargo, which must fail, and returns its errors.
    #[track_caller]
    pub fn fail(&self, arguments: &str) -> String {
        let output = self.cargo(arguments).output().unwrap();
        assert!(!output.status.success(), "cargo {arguments} succeeded");
        String::from_utf8(output.stderr).unwrap()
    }
}
