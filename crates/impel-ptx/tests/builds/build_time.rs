//! How much longer a rebuild takes with the `cuda` feature than without it.

use crate::project::Project;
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

/// The seconds of a first build, of one after an edit to a closure, and of one after an edit elsewhere.
fn measure(project: &Project, pipelines: usize, options: &str) -> [f64; 3] {
    project.succeed(&format!("build --lib {options}"));
    // A new name has nothing in any cache.
    let name = format!("timed_{pipelines}_{}", std::process::id());
    [(1000, 1), (1001, 1), (1001, 2)].map(|(closure, message)| {
        project.add(&name, &program(pipelines, closure, message));
        let start = Instant::now();
        project.succeed(&format!("build --bin={name} {options}"));
        start.elapsed().as_secs_f64()
    })
}

#[test]
#[ignore = "a benchmark"]
fn build_time() {
    let project = Project::open();
    println!(
        "| Profile | Pipelines | First build | After an edit to a closure | After another edit |\n|---|---|---|---|---|"
    );
    let mut misses = Vec::new();
    for (profile, pipelines) in [("dev", 20), ("release", 20), ("dev", 200), ("release", 200)] {
        let host = measure(&project, pipelines, &format!("--profile={profile} --no-default-features"));
        let cuda = measure(&project, pipelines, &format!("--profile={profile}"));
        let extra = [0, 1, 2].map(|build| cuda[build] - host[build]);
        let cells = [0, 1, 2].map(|build| format!("{:.1} s {:+.1} s", host[build], extra[build]));
        println!("| {profile} | {pipelines} | {} |", cells.join(" | "));
        let scale = pipelines as f64 / 20.0;
        if extra[1] > 3.0 * scale || extra[2] > 1.5 * scale {
            misses.push((profile, pipelines));
        }
    }
    assert!(
        misses.is_empty(),
        "over 3 s after an edit to a closure or 1.5 s after another, per 20 pipelines: {misses:?}"
    );
}
