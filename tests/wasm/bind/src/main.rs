//! `bind MODULE FOLDER` writes the JavaScript through which Node loads a WebAssembly module.

use std::error::Error;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [module, folder] = &arguments[..] else { return Err("usage: bind MODULE FOLDER".into()) };
    Ok(Bindgen::new().input_path(module).nodejs(true)?.generate(folder)?)
}
