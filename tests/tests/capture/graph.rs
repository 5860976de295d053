//! Captures a device's stream as other code would, on the emulator and on the GPU.

use impel::{Device, Result};
use impel_emulator::Options;
use impel_tests::{Target, emulated, is_chosen};
use std::sync::Mutex;

/// Replays what was captured, and ends the graph when dropped.
pub type Graph = Box<dyn Fn()>;

/// Captures what the calls queue.
pub type Capture<'a> = &'a dyn Fn(&mut dyn FnMut() -> Result<()>) -> Result<Graph>;

/// Runs the body on each device whose stream can be captured.
pub fn with_capture(body: impl Fn(&Target, Capture) -> Result<()>) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    if is_chosen("emulator") {
        let (device, emulator) = emulated(Options::default());
        let capture = |calls: &mut dyn FnMut() -> Result<()>| {
            let (mut outcome, emulator) = (Ok(()), emulator.clone());
            let graph = emulator.capture(|| outcome = calls());
            outcome.map(|()| Box::new(move || emulator.replay(&graph)) as Graph)
        };
        body(&device, &capture).unwrap();
    }
    impel_tests::on_hardware(
        |device| if device.is_gpu() { body(device, &|calls| on_gpu(device, calls)) } else { Ok(()) },
    );
}

#[cfg(not(feature = "cuda"))]
fn on_gpu(_: &Device, _: &mut dyn FnMut() -> Result<()>) -> Result<Graph> {
    unreachable!("there is no GPU without the `cuda` feature")
}

/// It uses the strictest mode, and destroys the graph as soon as that is instantiated, as PyTorch does.
#[cfg(feature = "cuda")]
fn on_gpu(device: &Device, calls: &mut dyn FnMut() -> Result<()>) -> Result<Graph> {
    use cust::sys::*;
    use std::ptr::null_mut;

    struct Executable(CUgraphExec, CUstream);
    impl Drop for Executable {
        fn drop(&mut self) {
            // SAFETY: this is its last use.
            assert_eq!(unsafe { cuGraphExecDestroy(self.0) }, CUresult::CUDA_SUCCESS);
        }
    }

    let (stream, mut graph) = (device.cu_stream().unwrap().cast(), null_mut());
    let (mut executable, ok) = (Executable(null_mut(), stream), CUresult::CUDA_SUCCESS);
    // SAFETY: each call writes at most one handle, and the tests keep their buffers for as long as their graphs.
    unsafe {
        assert_eq!(cuCtxSetCurrent(device.cu_context().unwrap().cast()), ok);
        assert_eq!(cuStreamBeginCapture_v2(stream, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL), ok);
        let outcome = calls();
        assert_eq!(cuStreamEndCapture(stream, &mut graph), ok, "after {outcome:?}");
        assert_eq!(cuGraphInstantiateWithFlags(&mut executable.0, graph, 0), ok);
        assert_eq!(cuGraphDestroy(graph), ok);
        let launch = |executable: &Executable| cuGraphLaunch(executable.0, executable.1);
        outcome.map(|()| Box::new(move || assert_eq!(launch(&executable), ok)) as Graph)
    }
}
