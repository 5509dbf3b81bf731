//! Generates the messages of the provider plugin protocol.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = protox::compile(["provider.proto", "schema.proto"], ["proto"])?;
    Ok(tonic_prost_build::configure().bytes(".").btree_map(".").compile_fds(files)?)
}
