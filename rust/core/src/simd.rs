//! Run-time selection of the SIMD instruction set.
//!
//! Kernels are written once over [`fearless_simd::Simd`], with a fixed number of lanes and no
//! fused multiply-add, so all SIMD levels give bit-identical results.

/// An instruction set that this CPU supports.
#[derive(Clone, Copy, Debug)]
pub enum SimdLevel {
    /// Only the baseline instructions of the compilation target.
    Scalar(fearless_simd::Fallback),
    /// x86-64-v3.
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    /// AVX-512 as on Ice Lake, Zen 4 and later.
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    /// Arm's Advanced SIMD.
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
}

impl SimdLevel {
    /// Returns the SIMD levels that this CPU supports, slowest first.
    pub fn list_available() -> Vec<Self> {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        let cpu = fearless_simd::Level::new();
        let levels = [
            Some(Self::Scalar(fearless_simd::Fallback::new())),
            #[cfg(target_arch = "x86_64")]
            cpu.as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            cpu.as_avx512().map(Self::Avx512),
            #[cfg(target_arch = "aarch64")]
            cpu.as_neon().map(Self::Neon),
        ];
        levels.into_iter().flatten().collect()
    }

    /// Returns the SIMD level named by `BOSKY_SIMD=scalar|avx2|avx512|neon` if this CPU supports
    /// it, and otherwise the fastest one. The result is cached for each thread.
    pub fn get_default() -> Self {
        // A global cache would need a lock, which a forked child could inherit in its locked state.
        thread_local! {
            static DEFAULT: SimdLevel = {
                let requested = std::env::var("BOSKY_SIMD").unwrap_or_default();
                let levels = SimdLevel::list_available();
                let is_requested = |level: &&SimdLevel| level.name().eq_ignore_ascii_case(&requested);
                *levels.iter().find(is_requested).unwrap_or(&levels[levels.len() - 1])
            };
        }
        DEFAULT.with(|&level| level)
    }

    /// The name of this SIMD level in `BOSKY_SIMD`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Scalar(_) => "scalar",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
        }
    }
}

/// Compiles `$body` once per [`SimdLevel`] and runs the version for `$level`, with `$simd` bound to
/// its token. A function called from `$body` uses that instruction set only if it is marked
/// `#[inline(always)]`.
macro_rules! dispatch {
    ($level:expr, $simd:pat => $body:expr) => {
        match $level {
            $crate::simd::SimdLevel::Scalar(token) => $crate::simd::dispatch!(@ token, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::SimdLevel::Avx2(token) => $crate::simd::dispatch!(@ token, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::SimdLevel::Avx512(token) => $crate::simd::dispatch!(@ token, $simd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::SimdLevel::Neon(token) => $crate::simd::dispatch!(@ token, $simd, $body),
        }
    };
    (@ $token:ident, $simd:pat, $body:expr) => {
        fearless_simd::Simd::vectorize(
            $token,
            #[inline(always)]
            || {
                let $simd = $token;
                $body
            },
        )
    };
}
pub(crate) use dispatch;
