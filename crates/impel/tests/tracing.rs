//! The spans of the `tracing` feature.

use impel::prelude::*;
use impel_emulator::{Emulator, Options};
use std::sync::{
    Arc,
    mpsc::{Sender, channel},
};
use tracing::{
    Subscriber,
    field::Field,
    span::{Attributes, Id},
};
use tracing_subscriber::{Layer, layer::Context, prelude::*};

/// Sends each new span as its name and its fields.
struct Spans(Sender<String>);

impl<S: Subscriber> Layer<S> for Spans {
    fn on_new_span(&self, span: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        let mut line = span.metadata().name().to_owned();
        span.record(&mut |field: &Field, value: &dyn std::fmt::Debug| line += &format!(" {field}={value:?}"));
        self.0.send(line).expect("the test is listening");
    }
}

#[test]
fn each_pass_and_each_sort_is_a_span_with_its_kernel_and_size() -> impel::Result<()> {
    let (sender, spans) = channel();
    let _subscribed = tracing::subscriber::set_default(tracing_subscriber::registry().with(Spans(sender)));

    let mut x = Device::cpu().range(0..1000).map(i32::wrapping_neg).collect()?;
    x.sort()?;

    let [pass, sort] = <[String; 2]>::try_from(Vec::from_iter(spans.try_iter())).expect("there are two spans");
    assert!(
        pass.starts_with("pass kernel=") && pass.contains("wrapping_neg") && pass.ends_with(" size=1000"),
        "{pass}"
    );
    assert_eq!(sort, r#"sort kernel="rayon" size=1000"#);
    Ok(())
}

#[test]
fn each_wait_says_why() -> impel::Result<()> {
    let device = Device::__emulated(Arc::new(Emulator::new(Options::default())));
    let x = device.upload(&[1u32, 2, 3])?;
    let (sender, spans) = channel();
    let _subscribed = tracing::subscriber::set_default(tracing_subscriber::registry().with(Spans(sender)));

    x.iter().reduce(u32::max)?;
    x.iter().for_each(|v| assert!(v > 0))?;
    x.to_vec()?;

    let reasons = spans.try_iter().filter_map(|span| Some(span.strip_prefix("wait reason=")?.replace('"', "")));
    assert_eq!(Vec::from_iter(reasons), ["the result of a reduction", "a kernel that can fail", "a download"]);
    Ok(())
}
