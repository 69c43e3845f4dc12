//! Checks that the committed header equals the output of cbindgen.

use std::path::Path;

#[test]
fn header_matches_cbindgen_output() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let bindings = cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_root_or_default(root))
        .with_src(root.join("src/lib.rs"))
        .generate()
        .unwrap();
    let path = root.join("include/bosky.h");
    if std::env::var_os("BOSKY_WRITE_HEADER").is_some() {
        bindings.write_to_file(&path);
    }
    let mut expected = Vec::new();
    bindings.write(&mut expected);
    assert!(
        std::fs::read(path).unwrap() == expected,
        "include/bosky.h is out of date; run `make header`"
    );
}
