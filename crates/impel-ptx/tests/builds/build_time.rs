//! How much longer a rebuild takes with the `gpu` feature than without it.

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

/// For each 20 pipelines, `gpu` may add 3 s after an edit to a closure and 1.5 s after another, on two idle cores.
fn benchmark(profile: &str, pipelines: usize) {
    let project = Project::open();
    let host = measure(&project, pipelines, &format!("--profile={profile} --no-default-features"));
    let cuda = measure(&project, pipelines, &format!("--profile={profile}"));
    let extra = [0, 1, 2].map(|build| [0, 1].map(|clock| cuda[build][clock] - host[build][clock]));
    let rows = ["first build", "edit to a closure", "other edit"].into_iter().zip(host).zip(extra);
    let mut table = format!("{pipelines} pipelines in {profile}: seconds without `gpu`, and what it adds\n");
    for ((build, [clock, processor]), [more_clock, more_processor]) in rows {
        writeln!(
            table,
            "{build:>18}: clock {clock:.1} {more_clock:+.1}, processor {processor:.1} {more_processor:+.1}"
        )
        .unwrap();
    }
    print!("{table}");
    let scale = pipelines as f64 / 20.0;
    assert!(extra[1][0] <= 3.0 * scale && extra[2][0] <= 1.5 * scale, "a rebuild is too slow");
}

#[test]
#[ignore = "a benchmark"]
fn twenty_in_dev() {
    benchmark("dev", 20);
}

#[test]
#[ignore = "a benchmark"]
fn twenty_in_release() {
    benchmark("release", 20);
}

#[test]
#[ignore = "a benchmark"]
fn two_hundred_in_dev() {
    benchmark("dev", 200);
}
