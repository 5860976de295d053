//! How long a user's build takes without the `gpu` feature, and what that adds.
//!
//! Arguments such as `release:20` name a profile and a number of pipelines. Without any, it times those of the manual.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/builds/project.rs"]
mod project;

use project::Project;
use std::{fmt::Write, time::Instant};

/// The kinds of pipeline, in turn. `N` stands for a number that differs between them.
const PIPELINES: [&str; 4] = [
    "x.iter().map(|v| v ^ N).collect()?.len()",
    "x.iter().map(|v| v ^ N).max()?.is_some()",
    "x.iter().filter(|&v| v > N).collect()?.len()",
    "x.iter().inclusive_scan(|a, b| a.max(b).max(N)).collect()?.len()",
];

/// `closure` is a number in the first closure, and `message` one outside all of them.
fn program(pipelines: usize, closure: usize, message: usize) -> String {
    let (mut functions, mut calls) = (String::new(), String::new());
    for index in 0..pipelines {
        let number = if index == 0 { closure } else { index };
        let pipeline = PIPELINES[index % PIPELINES.len()].replace('N', &number.to_string());
        writeln!(functions, "fn f{index}(x: &DeviceVec<u32>) -> impel::Result<()> {{").unwrap();
        writeln!(functions, "    println!(\"{{}}\", {pipeline});\n    Ok(())\n}}").unwrap();
        writeln!(calls, "    f{index}(&x)?;").unwrap();
    }
    format!(
        "use impel::prelude::*;\nimpel::kernels!();\n{functions}fn main() -> impel::Result<()> {{\n    \
         let x = Device::best()?.upload(&[{message}u32])?;\n{calls}    Ok(())\n}}\n"
    )
}

/// The processor time of all children so far, which other programs disturb less than they do the clock.
fn processor_seconds() -> f64 {
    let status = std::fs::read_to_string("/proc/self/stat").unwrap();
    let fields = status.rsplit_once(") ").unwrap().1.split(' ');
    fields.skip(13).take(2).map(|hundredths| hundredths.parse::<f64>().unwrap() / 100.0).sum()
}

/// The seconds on the clock and on the processors: of a first build, after an edit to a closure, and after another.
fn measure(project: &Project, pipelines: usize, options: &str) -> [[f64; 2]; 3] {
    project.succeed(&format!("build --lib {options}"));
    // A new name has nothing in any cache.
    let name = format!("timed_{pipelines}_{}", std::process::id());
    [(1000, 1), (1001, 1), (1001, 2)].map(|(closure, message)| {
        project.add(&name, &program(pipelines, closure, message));
        let (start, spent) = (Instant::now(), processor_seconds());
        project.succeed(&format!("build --bin={name} {options}"));
        [start.elapsed().as_secs_f64(), processor_seconds() - spent]
    })
}

fn report(profile: &str, pipelines: usize) {
    let project = Project::open();
    let host = measure(&project, pipelines, &format!("--profile={profile} --no-default-features"));
    let gpu = measure(&project, pipelines, &format!("--profile={profile}"));
    println!("{pipelines} pipelines in {profile}: seconds without `gpu`, and what it adds");
    for (index, build) in ["first build", "edit to a closure", "other edit"].into_iter().enumerate() {
        let [clock, processor] =
            [0, 1].map(|kind| format!("{:.1} {:+.1}", host[index][kind], gpu[index][kind] - host[index][kind]));
        println!("{build:>18}: clock {clock}, processor {processor}");
    }
}

fn main() {
    // Cargo passes `--bench`.
    let mut cases: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if cases.is_empty() {
        cases = ["dev:20", "release:20", "dev:200"].map(String::from).into();
    }
    for case in cases {
        let parts = case.split_once(':').and_then(|(profile, count)| Some((profile, count.parse().ok()?)));
        let (profile, pipelines) = parts.unwrap_or_else(|| panic!("`{case}` is not of the form `release:20`"));
        report(profile, pipelines);
    }
}
