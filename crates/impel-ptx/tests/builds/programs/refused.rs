use project::launch;
use std::{
    cell::Cell,
    sync::{
        OnceLock,
        atomic::{AtomicU32, Ordering},
    },
};

impel::kernels!();

static mut MUTABLE: u32 = 0;
static COUNTER: AtomicU32 = AtomicU32::new(0);
static ONCE: OnceLock<u32> = OnceLock::new();
thread_local!(static LOCAL: Cell<u32> = const { Cell::new(1) });

unsafe extern "C" {
    safe fn rand() -> u32;
}

fn fibonacci(n: u32) -> u32 {
    if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

fn numbers(n: u32) -> Vec<u32> {
    (0..n).collect()
}

fn main() {
    _ = launch(|x| numbers(x)[1]);
    _ = launch(|x| x.to_string().len() as u32);
    _ = launch(|x| {
        println!("{x}");
        x
    });
    _ = launch(|x| x ^ unsafe { MUTABLE });
    _ = launch(|x| COUNTER.fetch_add(x, Ordering::Relaxed));
    _ = launch(|x| *ONCE.get_or_init(|| x));
    _ = launch(|x| x ^ LOCAL.get());
    _ = launch(|x| helper::TABLE[x as usize]);
    _ = launch(|x| x ^ std::process::id());
    _ = launch(|x| fibonacci(x) + 1);
    _ = launch(|x| helper::opaque(x));
    _ = launch(|x| x ^ rand());
    _ = launch(|x| x ^ unsafe { std::arch::x86_64::_rdtsc() } as u32);
    _ = launch(|mut x| {
        unsafe { std::arch::asm!("inc {0:e}", inout(reg) x) };
        x
    });
    _ = launch(|x| x ^ std::panic::Location::caller().line());

    let number: &'static u32 = &5;
    _ = launch(move |x| x ^ *number);
    _ = launch(move |x| *if x > 1 { number } else { &7 });
    let text = "text";
    _ = launch(move |x| text.as_bytes()[x as usize].into());
    let numbers = [&1, &2, &3];
    _ = launch(move |x| {
        let mut numbers = numbers;
        numbers.swap(0, x as usize);
        *numbers[1]
    });
    let pointer: fn(u32) -> u32 = u32::reverse_bits;
    _ = launch(move |x| pointer(x));
    let object: &'static (dyn Fn(u32) -> u32 + Sync) = &|x| x;
    _ = launch(move |x| object(x));
    let large = [1; 2000];
    _ = launch(move |x| large[x as usize]);
    _ = launch(|x| std::panic::catch_unwind(|| 100 / x).unwrap_or(0));
    _ = launch(|x| (0..x).fold(&PING, |node, _| node.next).value);
    _ = launch(|x| LOOPS[x as usize].next.value);
    _ = launch(|x| {
        let mut huge = [0; 150_000];
        huge[x as usize] = 1;
        huge[x as usize / 2]
    });
}

struct Node {
    value: u32,
    next: &'static Node,
}

static PING: Node = Node { value: 1, next: &PONG };
static PONG: Node = Node { value: 2, next: &Node { value: 3, next: &PING } };
static LOOPS: [Node; 2] = [Node { value: 1, next: &LOOPS[1] }, Node { value: 2, next: &LOOPS[0] }];
