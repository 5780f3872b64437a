//! Tunes a tiled matrix product: `cargo run --release --features opencl --example tuning`.
//!
//! Try `TIMETREE_REPORT=tuning,order=cost` to see how the cost model's ranking did.

#![allow(unsafe_code)]

#[path = "support/opencl.rs"]
mod support;

use std::process::ExitCode;

use opencl3::event::Event;
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::Buffer;
use tracing::info_span;
use tracing_timetree::gpu::{self, DeviceLimits, Launch};
use tracing_timetree::report::View;

use crate::support::{Gpu, Result};

const SIZES: [usize; 2] = [100, 256];
/// The side of a tile, and how many of its rows each thread works out.
const SHAPES: [(usize, usize); 7] = [(4, 1), (8, 1), (16, 1), (16, 4), (32, 4), (64, 8), (128, 1)];
const RUNS: usize = 5;

const SOURCE: &str = "
kernel void product(int n, global const float *a, global const float *b, global float *c) {
    local float left[TILE][TILE], right[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1) * ROWS;
    int column = get_group_id(0) * TILE + x, row = get_group_id(1) * TILE + y;
    float sum[ROWS] = {0};
    for (int start = 0; start < n; start += TILE) {
        for (int r = 0; r < ROWS; r++) {
            left[y + r][x] = row + r < n && start + x < n ? a[(row + r) * n + start + x] : 0;
            right[y + r][x] = start + y + r < n && column < n ? b[(start + y + r) * n + column] : 0;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++)
            for (int r = 0; r < ROWS; r++) sum[r] += left[y + r][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int r = 0; r < ROWS; r++)
        if (row + r < n && column < n) c[(row + r) * n + column] = sum[r];
}";

fn main() -> ExitCode {
    let _guard = tracing_timetree::builder().with_views([View::Tuning]).init();
    let result =
        Gpu::open().and_then(|gpu| SIZES.into_iter().try_for_each(|size| tune(&gpu, size)));
    result.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

struct Candidate {
    tile: usize,
    rows: usize,
    shared: usize,
    /// Absent if it cannot run on the device.
    fit: Option<gpu::Occupancy>,
    tile_efficiency: f64,
}

impl Candidate {
    fn new(size: usize, (tile, rows): (usize, usize), limits: &DeviceLimits) -> Self {
        let shared = 2 * tile * tile * size_of::<f32>();
        let launch = Launch::new(size.div_ceil(tile).pow(2) as u64, (tile * tile / rows) as u32);
        let fit = launch.with_shared_bytes(shared as u32).occupancy(limits);
        Self {
            tile,
            rows,
            shared,
            fit,
            tile_efficiency: gpu::tile_efficiency([size as u64; 2], [tile as u64; 2]),
        }
    }

    /// A simple model: loads for each product, over the share of the work that is not padding.
    fn cost(&self) -> Option<f64> {
        let loads = 1.0 + 1.0 / self.rows as f64 + 8.0 / self.tile as f64;
        Some(loads / (self.tile_efficiency * self.fit?.wave_efficiency))
    }
}

fn tune(gpu: &Gpu, size: usize) -> Result<()> {
    // Small whole numbers, whose sums are exact in any order.
    let [a, b] = [3, 5]
        .map(|step| (0..size * size).map(|index| (index * step % 7) as f32).collect::<Vec<_>>());
    let cell = |index: usize| {
        (0..size).map(|k| a[index / size * size + k] * b[k * size + index % size]).sum()
    };
    let expected: Vec<f32> = (0..size * size).map(cell).collect();

    let limits = limits(gpu)?;
    let candidates = SHAPES.map(|shape| Candidate::new(size, shape, &limits));
    let least_cost = candidates.iter().filter_map(Candidate::cost).reduce(f64::min);
    for candidate in &candidates {
        let span = || {
            info_span!(
                "product",
                timing.tune = %format_args!("{size}×{size}"),
                timing.pick = candidate.cost() == least_cost,
                tile = candidate.tile,
                rows = candidate.rows,
                shared = candidate.shared,
                waves = candidate.fit.map(|fit| display(format!("{:.1}", fit.waves))),
                tile_eff = %format_args!("{:.2}", candidate.tile_efficiency),
                cost = candidate.cost().map(|cost| display(format!("{cost:.2}"))),
            )
        };
        if candidate.fit.is_none() {
            // A candidate that is never entered is listed as infeasible.
            drop(span());
            continue;
        }
        let kernel = gpu.build(
            SOURCE,
            &format!("-D TILE={} -D ROWS={}", candidate.tile, candidate.rows),
            "product",
        )?;
        let buffers = [gpu.upload(&a)?, gpu.upload(&b)?, gpu.upload(&vec![0.0; size * size])?];
        // The first run is a warm-up, outside any span.
        launch(gpu, &kernel, candidate, size, &buffers)?;
        if gpu.download(&buffers[2], size * size)? != expected {
            return Err(format!("the product is wrong with tiles of {}", candidate.tile).into());
        }
        for _ in 0..RUNS {
            let _run = span().entered();
            gpu::opencl::attach(&launch(gpu, &kernel, candidate, size, &buffers)?);
        }
        gpu.queue.finish()?;
    }
    Ok(())
}

fn launch(
    gpu: &Gpu,
    kernel: &Kernel,
    candidate: &Candidate,
    size: usize,
    buffers: &[Buffer<f32>; 3],
) -> Result<Event> {
    let Candidate { tile, rows, .. } = *candidate;
    let padded = size.next_multiple_of(tile);
    let mut launch = ExecuteKernel::new(kernel);
    launch
        .set_global_work_sizes(&[padded, padded / rows])
        .set_local_work_sizes(&[tile, tile / rows]);
    // SAFETY: these are the kernel's arguments, and it checks each index against the size.
    Ok(unsafe {
        launch
            .set_arg(&(size as i32))
            .set_arg(&buffers[0])
            .set_arg(&buffers[1])
            .set_arg(&buffers[2]);
        launch.enqueue_nd_range(&gpu.queue)?
    })
}

/// OpenCL does not tell how many groups a compute unit runs at once, so this assumes one.
fn limits(gpu: &Gpu) -> Result<DeviceLimits> {
    let threads = gpu.device.max_work_group_size()? as u32;
    Ok(DeviceLimits {
        multiprocessors: gpu.device.max_compute_units()?,
        warp_size: 1,
        threads_per_block: threads,
        threads_per_multiprocessor: threads,
        blocks_per_multiprocessor: 1,
        shared_bytes_per_multiprocessor: gpu.device.local_mem_size()? as u32,
    })
}
