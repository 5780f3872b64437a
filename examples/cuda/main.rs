//! A small layered model on two CUDA streams: `cargo run --release --features cuda --example cuda`.
//!
//! Two requests go through the model side by side, so their device times overlap.

#![allow(unsafe_code)]

use std::error::Error;
use std::ffi::{CString, c_void};
use std::process::ExitCode;
use std::ptr;
use std::time::Duration;

use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};
use tracing::info_span;
use tracing_timetree::Handle;
use tracing_timetree::gpu::cuda;
use tracing_timetree::report::View;

const WIDTH: usize = 2048;
const BLOCK: u32 = 128;
const LAYERS: usize = 3;
const ITERATIONS: usize = 20;

fn main() -> ExitCode {
    // SAFETY: this only tries to open the driver's library.
    if !unsafe { sys::is_culib_present() } {
        eprintln!("no CUDA driver was found, so there is nothing to run");
        return ExitCode::SUCCESS;
    }
    let context = match CudaContext::new(0) {
        Ok(context) => context,
        Err(error) => {
            eprintln!("the CUDA driver has no usable device: {:?}", error.0);
            return ExitCode::SUCCESS;
        }
    };
    let guard = tracing_timetree::builder().with_views([View::Pipeline, View::Layers]).init();
    if let Err(error) = run(&context, &guard.handle()) {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

struct Model {
    dense: sys::CUfunction,
    relu: sys::CUfunction,
    weights: sys::CUdeviceptr,
}

/// One request's input, and two vectors for its layers to work between.
type Vectors = [sys::CUdeviceptr; 3];

fn run(context: &std::sync::Arc<CudaContext>, timing: &Handle) -> Result<(), Box<dyn Error>> {
    let weights: Vec<f32> =
        (0..WIDTH * WIDTH).map(|index| ((index % 13) as f32 - 5.0) / WIDTH as f32).collect();
    let input: Vec<f32> = (0..WIDTH).map(|index| (index % 5) as f32).collect();
    let model = Model::load(&weights)?;
    let streams = [context.new_stream()?, context.new_stream()?];
    let vectors = || Ok::<_, DriverError>([upload(&input)?, upload(&input)?, upload(&input)?]);
    let requests = [vectors()?, vectors()?];
    context.synchronize()?;

    for iteration in 0..=ITERATIONS {
        for (stream, vectors) in streams.iter().zip(requests) {
            let _stream = cuda::scoped(stream.clone());
            model.forward(stream, vectors)?;
        }
        if iteration == 0 {
            // Throws the warm-up away.
            timing.wait_for_gpu(Duration::from_secs(10));
            timing.take();
        }
    }
    info_span!("synchronise").in_scope(|| context.synchronize())?;

    let _span = info_span!("check on the host").entered();
    let expected = (0..LAYERS).fold(input, |from, _| {
        let dense = |i| (0..WIDTH).map(|k| weights[k * WIDTH + i] * from[k]).sum::<f32>();
        (0..WIDTH).map(|i| dense(i).max(0.0)).collect()
    });
    for [_, _, output] in requests {
        let mut found = vec![0.0_f32; WIDTH];
        // SAFETY: the vector on the device has this length, and the device is idle.
        unsafe { result::memcpy_dtoh_sync(&mut found, output) }?;
        if !found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-2) {
            return Err("the device's result is wrong".into());
        }
    }
    println!("both streams agree with the host");
    Ok(())
}

impl Model {
    fn load(weights: &[f32]) -> Result<Self, Box<dyn Error>> {
        let ptx = CString::new(include_str!("layers.ptx"))?;
        // SAFETY: the text ends in a zero byte, and the module is never unloaded.
        unsafe {
            let module = result::module::load_data(ptx.as_ptr().cast())?;
            let [dense, relu] =
                [c"dense", c"relu"].map(|name| result::module::get_function(module, name.into()));
            Ok(Self { dense: dense?, relu: relu?, weights: upload(weights)? })
        }
    }

    fn forward(
        &self,
        stream: &CudaStream,
        [input, hidden, output]: Vectors,
    ) -> Result<(), DriverError> {
        let _span = info_span!("forward").entered();
        for layer in 0..LAYERS {
            let from = if layer == 0 { input } else { output };
            info_span!("dense", timing.gpu = true, timing.name = %format_args!("dense {layer}"))
                .in_scope(|| self.launch(self.dense, stream, from, hidden))?;
            info_span!("relu", timing.gpu = true, timing.name = %format_args!("relu {layer}"))
                .in_scope(|| self.launch(self.relu, stream, hidden, output))?;
        }
        Ok(())
    }

    fn launch(
        &self,
        kernel: sys::CUfunction,
        stream: &CudaStream,
        from: u64,
        to: u64,
    ) -> Result<(), DriverError> {
        fn argument<T>(value: &T) -> *mut c_void {
            ptr::from_ref(value).cast_mut().cast()
        }
        let width = WIDTH as u32;
        let mut arguments =
            [argument(&from), argument(&to), argument(&self.weights), argument(&width)];
        // SAFETY: these are the parameters of both kernels, and the grid covers a vector exactly.
        unsafe {
            result::launch_kernel(
                kernel,
                (width / BLOCK, 1, 1),
                (BLOCK, 1, 1),
                0,
                stream.cu_stream(),
                &mut arguments,
            )
        }
    }
}

/// The memory is freed with the context.
fn upload(data: &[f32]) -> Result<sys::CUdeviceptr, DriverError> {
    // SAFETY: the new memory is as large as `data`, and the copy has ended on return.
    unsafe {
        let memory = result::malloc_sync(size_of_val(data))?;
        result::memcpy_htod_sync(memory, data).map(|()| memory)
    }
}
