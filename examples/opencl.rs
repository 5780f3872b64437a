//! Device time for real OpenCL kernels: `cargo run --release --features opencl --example opencl`.
//!
//! Launches return at once, so on the host all the time is in `download`, which waits. The GPU
//! column shows whose it is. Try `TIMETREE_REPORT=list,layers`.

#![allow(unsafe_code)]

#[path = "support/opencl.rs"]
mod support;

use std::process::ExitCode;

use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::Buffer;
use tracing::{info_span, instrument};

use crate::support::{Gpu, Result};

const LENGTH: usize = 1 << 20;
const STEPS: usize = 10;
const PASSES: usize = 4;

const SOURCE: &str = "
kernel void smooth(global const float *from, global float *to) {
    size_t i = get_global_id(0), n = get_global_size(0);
    to[i] = (from[(i + n - 1) % n] + 2 * from[i] + from[(i + 1) % n]) / 4;
}
kernel void react(global const float *from, global float *to) {
    float u = from[get_global_id(0)];
    to[get_global_id(0)] = u + 0.25f * u * (1 - u);
}";

fn main() -> ExitCode {
    let _guard = tracing_timetree::init();
    run().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Simulates a reaction that spreads along a ring, and checks it against the host.
fn run() -> Result<()> {
    let start: Vec<f32> = (0..LENGTH).map(|index| (index % 97) as f32 / 97.0).collect();
    let setup = info_span!("set up").entered();
    let gpu = Gpu::open()?;
    let (smooth, react) = (gpu.build(SOURCE, "", "smooth")?, gpu.build(SOURCE, "", "react")?);
    let mut buffers = [gpu.upload(&start)?, gpu.upload(&start)?];
    drop(setup);

    for _ in 0..STEPS {
        let _step = info_span!("step").entered();
        info_span!("diffuse")
            .in_scope(|| (0..PASSES).try_for_each(|_| launch(&gpu, &smooth, &mut buffers)))?;
        info_span!("react").in_scope(|| launch(&gpu, &react, &mut buffers))?;
    }
    let result = info_span!("download").in_scope(|| gpu.download(&buffers[0], LENGTH))?;

    let error = on_host(start).iter().zip(&result).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    println!("{}: largest difference from the host {error:e}", gpu.device.name()?);
    if error < 1e-4 { Ok(()) } else { Err("the device's result is wrong".into()) }
}

/// Runs a kernel from the first buffer to the second, and swaps them.
fn launch(gpu: &Gpu, kernel: &Kernel, buffers: &mut [Buffer<f32>; 2]) -> Result<()> {
    // SAFETY: both kernels take two buffers, and stay within the global size.
    let event = unsafe {
        ExecuteKernel::new(kernel)
            .set_arg(&buffers[0])
            .set_arg(&buffers[1])
            .set_global_work_size(LENGTH)
            .enqueue_nd_range(&gpu.queue)?
    };
    tracing_timetree::gpu::opencl::attach(&event);
    buffers.swap(0, 1);
    Ok(())
}

#[instrument(name = "check on the host", skip_all)]
fn on_host(mut ring: Vec<f32>) -> Vec<f32> {
    for _ in 0..STEPS {
        for _ in 0..PASSES {
            let smooth = |i| {
                (ring[(i + LENGTH - 1) % LENGTH] + 2.0 * ring[i] + ring[(i + 1) % LENGTH]) / 4.0
            };
            ring = (0..LENGTH).map(smooth).collect();
        }
        ring.iter_mut().for_each(|u| *u += 0.25 * *u * (1.0 - *u));
    }
    ring
}
