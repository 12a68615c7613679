//! The forward pass, compiled once for each instruction set and chosen at run time.
//!
//! There is one source for all of them. Everything under [`Network::states`] is `inline(always)`,
//! so that the compiler vectorises it with the instructions that its caller here enables.

use crate::network::Network;

/// Vector instructions that this CPU has.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet {
    name: &'static str,
    states: unsafe fn(&Network, &[u16], usize) -> Vec<f32>,
}

/// What every CPU of the target has: SSE2 on x86-64, and NEON, with twice the registers, on Arm.
const BASELINE: InstructionSet = InstructionSet {
    name: "baseline",
    states: Network::states::<{ if cfg!(target_arch = "aarch64") { 4 } else { 2 } }>,
};

impl InstructionSet {
    /// Every set that this CPU can run, slowest first.
    pub fn available() -> impl Iterator<Item = InstructionSet> {
        let detected = [
            Some(BASELINE),
            #[cfg(target_arch = "x86_64")]
            is_x86_feature_detected!("avx2").then_some(Self { name: "avx2", states: avx2 }),
            #[cfg(target_arch = "x86_64")]
            is_x86_feature_detected!("avx512f").then_some(Self { name: "avx512", states: avx512 }),
        ];
        detected.into_iter().flatten()
    }

    /// `baseline`, `avx2` or `avx512`.
    pub fn name(self) -> &'static str {
        self.name
    }

    pub(crate) fn fastest() -> InstructionSet {
        Self::available().last().unwrap_or(BASELINE)
    }

    #[expect(unsafe_code, reason = "the only way to call code built for a detected CPU feature")]
    pub(crate) fn run(self, network: &Network, tokens: &[u16], wanted: usize) -> Vec<f32> {
        // SAFETY: `states` is safe code that needs only its target feature, and `available`, the
        // only source of values other than the baseline, has found that feature on this CPU.
        unsafe { (self.states)(network, tokens, wanted) }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn avx2(network: &Network, tokens: &[u16], wanted: usize) -> Vec<f32> {
    network.states::<4>(tokens, wanted)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
fn avx512(network: &Network, tokens: &[u16], wanted: usize) -> Vec<f32> {
    network.states::<8>(tokens, wanted)
}
