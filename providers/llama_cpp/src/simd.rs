//! The SIMD instructions that llama.cpp was built with, and those that this CPU has.

const REBUILD: &str =
    "`RUSTFLAGS='-C target-cpu=native' cargo install --locked --path providers/llama_cpp`";

/// Why this build cannot run here, if it cannot.
pub(crate) fn obstacle() -> Option<String> {
    let lacking = extensions().into_iter().filter(|it| it.is_built && !it.is_present);
    let names = Vec::from_iter(lacking.map(|it| it.name));
    (!names.is_empty()).then(|| {
        format!(
            "this build of `llama_cpp` needs a CPU with {}, and this one lacks that. The wheel is \
             for x86-64-v3. For an older CPU, build it there with {REBUILD}",
            names.join(", ")
        )
    })
}

/// A warning, if this build is several times slower than it could be on this CPU.
pub(crate) fn slowness() -> Option<String> {
    let is_unused = |it: &Extension| it.name == "AVX2" && it.is_present && !it.is_built;
    extensions().iter().any(is_unused).then(|| {
        "It was built without this CPU's SIMD, and is several times slower for that. Install it with \
         `pip install ./providers/llama_cpp`."
            .to_owned()
    })
}

struct Extension {
    name: &'static str,
    is_built: bool,
    is_present: bool,
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "llama-cpp-2 does not wrap these")]
fn extensions() -> Vec<Extension> {
    use std::arch::is_x86_feature_detected as has;

    use llama_cpp_sys_2 as ggml;

    // SAFETY: each of these functions returns a constant.
    let all = unsafe {
        [
            ("AVX", ggml::ggml_cpu_has_avx(), has!("avx")),
            ("AVX2", ggml::ggml_cpu_has_avx2(), has!("avx2")),
            ("AVX-512", ggml::ggml_cpu_has_avx512(), has!("avx512f")),
            ("BMI2", ggml::ggml_cpu_has_bmi2(), has!("bmi2")),
            ("F16C", ggml::ggml_cpu_has_f16c(), has!("f16c")),
            ("FMA", ggml::ggml_cpu_has_fma(), has!("fma")),
        ]
    };
    all.map(|(name, built, is_present)| Extension { name, is_built: built != 0, is_present }).into()
}

#[cfg(not(target_arch = "x86_64"))]
fn extensions() -> Vec<Extension> {
    Vec::new()
}
