//! Links the binary at a fixed address.
//!
//! The hook is a new process for each tool call, and relocating the binary's 100,000 pointers took
//! over a quarter of its time. Libraries, heap and stack are still placed at random.

fn main() {
    let has =
        |name, value| std::env::var(name).is_ok_and(|set| set.split(',').any(|one| one == value));
    let dynamic_glibc =
        has("CARGO_CFG_TARGET_ENV", "gnu") && !has("CARGO_CFG_TARGET_FEATURE", "crt-static");
    if has("CARGO_CFG_TARGET_OS", "linux") && dynamic_glibc {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
