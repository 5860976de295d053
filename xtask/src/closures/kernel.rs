//! Gives each seed a kernel, and writes the source of its pipeline and closures.

use super::{
    grammar::CERTAIN,
    types::{BOOL, Scalar, Type, weighted},
    writer::Writer,
};
use fastrand::Rng;
use std::{iter, ops::Range};

/// How a kernel holds its closures. It has a copy of each for every item in a lane's batch, and builds that slowly.
#[derive(Clone, Copy, PartialEq)]
enum Sharing {
    /// One small closure, which the optimiser can merge with impel's own code.
    Alone,
    /// A few under a `match`, in a pipeline whose items meet.
    Few,
    /// Many under a `match`, in `iter_mut`.
    Updates,
    /// Many under a `match`, in a `map`.
    Many,
}

/// How many kernels of each kind follow each other, and the closures in each. The pattern repeats.
const PATTERN: [(usize, Sharing, u64); 4] =
    [(12, Sharing::Alone, 1), (1, Sharing::Few, 18), (1, Sharing::Updates, 170), (4, Sharing::Many, 200)];
const PERIOD: u64 = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Pipeline {
    /// A `map` whose results `iter_mut` stores, which keeps to one item for each lane.
    Lanes,
    Map,
    Filter,
    Update,
    /// `min` or `max`.
    Extreme(&'static str),
    Reduce(&'static str),
    Scan(&'static str),
    Keyed(&'static str),
    Chunks(&'static str),
}

/// Exactly associative on any integer.
const OPERATORS: [(u32, &str); 7] = [
    (4, "a.max(b)"),
    (4, "a.min(b)"),
    (4, "a.wrapping_add(b)"),
    (1, "a.wrapping_mul(b)"),
    (2, "a ^ b"),
    (1, "a | b"),
    (1, "if b != 0 { b } else { a }"),
];

pub struct Kernel {
    pub seeds: Range<u64>,
    sharing: Sharing,
    pipeline: Pipeline,
    arguments: Vec<Type>,
    result: Type,
}

impl Kernel {
    /// The kernels that hold `seeds`. They are whole, since a closure's machine code depends on its neighbours.
    pub fn holding(seeds: Range<u64>) -> impl Iterator<Item = Self> {
        let pattern = PATTERN.into_iter().flat_map(|(count, sharing, len)| iter::repeat_n((sharing, len), count));
        let all = pattern.cycle().scan(seeds.start / PERIOD * PERIOD, |next, (sharing, len)| {
            *next += len;
            Some(Self::new(*next - len..*next, sharing))
        });
        all.skip_while(move |kernel| kernel.seeds.end <= seeds.start)
            .take_while(move |kernel| kernel.seeds.start < seeds.end)
    }

    fn new(seeds: Range<u64>, sharing: Sharing) -> Self {
        // Or it would draw the numbers of its first closure.
        let rng = &mut Rng::with_seed(!seeds.start);
        let (operator, extreme) = (weighted(rng, &OPERATORS), if rng.bool() { "min" } else { "max" });
        let any = [
            (7, Pipeline::Map),
            (4, Pipeline::Update),
            (2, Pipeline::Filter),
            (2, Pipeline::Extreme(extreme)),
            (2, Pipeline::Reduce(operator)),
            (2, Pipeline::Scan(operator)),
            (1, Pipeline::Keyed(operator)),
            (1, Pipeline::Chunks(operator)),
        ];
        let pipeline = match sharing {
            Sharing::Alone => weighted(rng, &any),
            Sharing::Few => weighted(rng, &any[2..]),
            Sharing::Updates => Pipeline::Update,
            Sharing::Many => Pipeline::Lanes,
        };
        let result = match pipeline {
            Pipeline::Lanes => Type::random(rng, 20),
            Pipeline::Map | Pipeline::Update => Type::random(rng, 60),
            Pipeline::Filter => Type::Scalar(BOOL),
            _ => Type::Scalar(if rng.u8(..3) == 0 { Scalar("i32") } else { Scalar::integer(rng) }),
        };
        let arguments = match sharing {
            Sharing::Alone | Sharing::Few => {
                let count = weighted(rng, &[(3, 1), (2, 2), (1, 3)]);
                let like_result = |rng: &mut Rng| result != Type::Scalar(BOOL) && rng.u8(..3) == 0;
                (0..count).map(|_| if like_result(rng) { result } else { Type::random(rng, 15) }).collect()
            }
            Sharing::Updates | Sharing::Many => {
                let scalars = [Scalar::integer(rng), Scalar::integer(rng), Scalar::float(rng)];
                scalars.into_iter().map(Type::Scalar).chain([Type::random(rng, 40)]).collect()
            }
        };
        Self { seeds, sharing, pipeline, arguments, result }
    }

    pub fn is_fused(&self) -> bool {
        !matches!(self.pipeline, Pipeline::Lanes | Pipeline::Map | Pipeline::Filter | Pipeline::Update)
    }

    /// The statement or expression that is a closure's body.
    pub fn body(&self, seed: u64) -> String {
        self.certain_body(seed).replace(CERTAIN, "")
    }

    fn certain_body(&self, seed: u64) -> String {
        let writer = Writer::new(seed, ('a'..).map(String::from).zip(self.arguments.iter().copied()).collect());
        let most = if self.sharing == Sharing::Many { 3 } else { 2 };
        match self.pipeline {
            Pipeline::Update => writer.update(self.result, most),
            _ if self.is_fused() => writer.operand_of_fold(self.result, most),
            _ => writer.result(self.result, most),
        }
    }

    fn item(&self) -> String {
        tuple(self.arguments.iter().map(Type::to_string))
    }

    /// A closure's parameters and its type of result.
    pub fn signature(&self) -> String {
        let names = tuple(('a'..).take(self.arguments.len()).map(String::from));
        match self.pipeline {
            Pipeline::Update => format!("(y: &mut {}, {names}: {})", self.result, self.item()),
            _ => format!("({names}: {}) -> {}", self.item(), self.result),
        }
    }

    /// The pipeline of `f` over the buffer `x`, under impel.
    pub fn on_device(&self) -> String {
        let mapped = "x.iter().map(f)";
        match self.pipeline {
            Pipeline::Lanes => format!("y.iter_mut().zip({mapped}).for_each(|(y, v)| *y = v)?"),
            Pipeline::Map => format!("{mapped}.collect()?"),
            Pipeline::Filter => "x.iter().filter(move |&x| f(x)).collect()?".into(),
            Pipeline::Update => "y.iter_mut().zip(&x).for_each(move |(y, x)| f(y, x))?".into(),
            Pipeline::Extreme(name) => format!("{mapped}.{name}()?"),
            Pipeline::Reduce(op) => format!("{mapped}.reduce(|a, b| {op})?"),
            Pipeline::Scan(op) => format!("{mapped}.inclusive_scan(|a, b| {op}).collect()?"),
            Pipeline::Keyed(op) => format!("keys.iter().zip({mapped}).reduce_by_key(|a, b| {op}).collect()?"),
            Pipeline::Chunks(op) => format!("{mapped}.chunks(37).reduce(|a, b| {op}).collect()?"),
        }
    }

    /// The same under `std`, as a `Vec`.
    fn on_host(&self) -> String {
        let mapped = "x.iter().map(|&x| f(x))";
        match self.pipeline {
            Pipeline::Lanes | Pipeline::Map => format!("{mapped}.collect()"),
            Pipeline::Filter => "x.iter().copied().filter(|&x| f(x)).collect()".into(),
            Pipeline::Update => "x.iter().map(|&(mut y, x)| { f(&mut y, x); y }).collect()".into(),
            Pipeline::Extreme(name) => format!("{mapped}.{name}().as_slice().to_vec()"),
            Pipeline::Reduce(op) => format!("{mapped}.reduce(|a, b| {op}).as_slice().to_vec()"),
            Pipeline::Scan(op) => {
                format!("{mapped}.scan(None, |s, b| {{ *s = Some(s.map_or(b, |a: Out| {op})); *s }}).collect()")
            }
            Pipeline::Keyed(op) => format!(
                "let mut x = {mapped}; keys(x.len()).chunk_by(|a, b| a == b)\
                 .map(|run| (run[0], x.by_ref().take(run.len()).reduce(|a, b| {op}).unwrap())).collect()"
            ),
            Pipeline::Chunks(op) => format!("x.chunks(37).map(|x| {mapped}.reduce(|a, b| {op}).unwrap()).collect()"),
        }
    }

    /// A module whose `check` is an `impel_closures::Check`.
    pub fn module(&self) -> String {
        let (Self { seeds, result, .. }, item, signature) = (self, self.item(), self.signature());
        let (mut functions, mut arms, mut twins) = (String::new(), String::new(), String::new());
        let updates = self.pipeline == Pipeline::Update;
        let (parameters, passed) = if updates { ("y: &mut Out, x: Item", "y, x") } else { ("x: Item", "x") };
        for seed in seeds.clone() {
            let body = self.certain_body(seed);
            functions += &format!("fn seed_{seed}{signature} {{ {} }}\n", body.replace(CERTAIN, ""));
            let pattern = if seed + 1 == seeds.end { "_".into() } else { seed.to_string() };
            arms += &format!("{pattern} => seed_{seed}({passed}),\n");
            if body.contains(CERTAIN) {
                functions += &format!("fn twin_{seed}{signature} {{ {body} }}\n");
                twins += &format!("{seed} => twin_{seed}({passed}),\n");
            }
        }

        let (input, output) = match self.pipeline {
            Pipeline::Update => ("(Out, Item)", "Out"),
            Pipeline::Filter => ("Item", "Item"),
            Pipeline::Keyed(_) => ("Item", "(u32, Out)"),
            _ => ("Item", "Out"),
        };
        let (on_host, on_device) = (self.on_host(), self.on_device());
        let upload = "let x = device.upload(x)?;";
        let on_device = match self.pipeline {
            Pipeline::Update => format!(
                "let mut y = device.upload(&Vec::from_iter(x.iter().map(|x| x.0)))?;
                let x = &Vec::from_iter(x.iter().map(|x| x.1)); {upload} {on_device}; y.to_vec()"
            ),
            Pipeline::Lanes => {
                format!("let mut y = device.upload(&filler::<Out>(x.len()))?; {upload} {on_device}; y.to_vec()")
            }
            Pipeline::Extreme(_) | Pipeline::Reduce(_) => format!("{upload} Ok({on_device}.as_slice().to_vec())"),
            Pipeline::Keyed(_) => format!("{upload} let keys = device.upload(&keys(x.len()))?; {on_device}.to_vec()"),
            _ => format!("{upload} {on_device}.to_vec()"),
        };
        let (returned, unpack) = if updates { ("()", "let (mut y, x) = x; let y = &mut y;") } else { ("Out", "") };
        let f = format!("let f = move |{parameters}| choose(seed, {passed});");
        let long = matches!(self.sharing, Sharing::Alone | Sharing::Few);
        let per_item = !self.is_fused() && self.pipeline != Pipeline::Filter;
        format!(
            "mod kernel_{start} {{
            use super::*;
            type Item = {item};
            type Out = {result};
            {functions}
            fn choose(seed: u64, {parameters}) -> {returned} {{ match seed {{ {arms} }} }}
            pub fn check(device: &Device, report: &mut dyn FnMut(u64, Verdict)) {{
                let kernel = Kernel::<{input}, {output}> {{
                    seeds: {seeds:?},
                    long: {long},
                    per_item: {per_item},
                    screen: |seed, x| {{ {unpack} match seed {{ {twins} _ => choose(seed, {passed}) }}; }},
                    host: |seed, x| {{ {f} {on_host} }},
                    device: |seed, device, x| {{ {f} {on_device} }},
                }};
                kernel.check(device, report)
            }}
            }}\n",
            start = seeds.start
        )
    }
}

fn tuple(members: impl Iterator<Item = String>) -> String {
    match &Vec::from_iter(members)[..] {
        [only] => only.clone(),
        members => format!("({})", members.join(", ")),
    }
}

/// The source of a program that checks `kernels`.
pub fn program(kernels: &[Kernel]) -> String {
    let modules: String = kernels.iter().map(Kernel::module).collect();
    let checks: String = kernels.iter().map(|kernel| format!("kernel_{}::check, ", kernel.seeds.start)).collect();
    format!(
        "#![allow(warnings, arithmetic_overflow, unconditional_panic)]
        use impel::prelude::*;
        use impel_closures::{{Either::*, *}};
        impel::kernels!();
        fn main() -> Result<(), Box<dyn std::error::Error>> {{ impel_closures::main(&[{checks}]) }}
        {modules}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_seed_has_one_kernel_and_one_source_whatever_else_is_asked_for() {
        let kernels = Vec::from_iter(Kernel::holding(0..3 * PERIOD));
        assert!(kernels.iter().flat_map(|kernel| kernel.seeds.clone()).eq(0..3 * PERIOD));
        for kernel in kernels {
            let last = kernel.seeds.end - 1;
            assert_eq!(Vec::from_iter(Kernel::holding(last..last + 1).map(|found| found.module())), [kernel.module()]);
        }
    }
}
