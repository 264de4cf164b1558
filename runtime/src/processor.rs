//! Whether this processor has the instructions that the code was compiled for.

use std::ffi::{CStr, CString, c_char};
use std::ptr;

/// Pairs the C compilers' macro for each extension with Rust's name for it.
macro_rules! extensions {
    ($is_detected:ident: $($name:ident $extension:tt)*) => {
        [$((stringify!($name), $extension, std::arch::$is_detected!($extension))),*]
    };
}

/// Those that compilers use without being asked by name. Code that never uses the others runs without them.
fn extensions() -> impl IntoIterator<Item = (&'static str, &'static str, bool)> {
    #[cfg(target_arch = "x86_64")]
    return extensions!(is_x86_feature_detected:
        __SSE3__ "sse3" __SSSE3__ "ssse3" __SSE4_1__ "sse4.1" __SSE4_2__ "sse4.2" __SSE4A__ "sse4a"
        __POPCNT__ "popcnt" __LZCNT__ "lzcnt" __MOVBE__ "movbe" __BMI__ "bmi1" __BMI2__ "bmi2" __TBM__ "tbm"
        __AVX__ "avx" __AVX2__ "avx2" __FMA__ "fma" __F16C__ "f16c" __GFNI__ "gfni"
        __AVX512F__ "avx512f" __AVX512VL__ "avx512vl" __AVX512BW__ "avx512bw" __AVX512DQ__ "avx512dq"
        __AVX512CD__ "avx512cd" __AVX512VBMI__ "avx512vbmi" __AVX512VBMI2__ "avx512vbmi2"
        __AVX512VPOPCNTDQ__ "avx512vpopcntdq" __AVX512FP16__ "avx512fp16");
    #[cfg(target_arch = "aarch64")]
    return extensions!(is_aarch64_feature_detected:
        __ARM_FEATURE_ATOMICS "lse" __ARM_FEATURE_DOTPROD "dotprod" __ARM_FEATURE_QRDMX "rdm"
        __ARM_FEATURE_SHA3 "sha3" __ARM_FEATURE_SVE "sve" __ARM_FEATURE_SVE2 "sve2");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    []
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_processor_problem(macros: *const c_char) -> *const c_char {
    // SAFETY: the caller passes a string.
    let macros = unsafe { CStr::from_ptr(macros) }.to_string_lossy();
    let is_needed = |name| macros.split(',').any(|needed| needed == name);
    let missing = extensions()
        .into_iter()
        .filter(|&(name, _, is_present)| !is_present && is_needed(name));
    let missing: Vec<_> = missing.map(|(_, extension, _)| extension).collect();
    if missing.is_empty() {
        return ptr::null();
    }
    let problem = format!(
        "this code was built for a processor with {}, which this one lacks: build it here, or with a --cpu that \
         both machines have",
        missing.join(", ")
    );
    CString::new(problem).expect("it holds no NUL").into_raw()
}
