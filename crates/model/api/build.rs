//! Generates the messages from `proto/`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = [
        "function.proto",
        "inspector.proto",
        "render.proto",
        "secret_store.proto",
    ];
    prost_build::Config::new()
        // Sorted maps make the encoding of a request, and so its tag, the same every time.
        .btree_map(["."])
        .extern_path(".google.protobuf.Struct", "crate::protocol::Struct")
        .compile_fds(protox::compile(files, ["proto"])?)?;
    Ok(())
}
