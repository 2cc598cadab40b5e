//! Branch-free exponential and normal distribution functions, and the batches of points over which they vectorise.
//!
//! No operation is a fused multiply-add, so the results are bitwise identical on every processor.

use std::f64::consts::LOG2_E;

const LANE_COUNT: usize = 8;

/// One value for each SIMD lane.
pub(crate) type Lanes = [f64; LANE_COUNT];

/// Evaluates `value` for every lane.
#[inline(always)]
pub(crate) fn fill_lanes(value: impl Fn(usize) -> f64) -> Lanes {
    let mut lanes = [0.0; LANE_COUNT];
    for (lane, slot) in lanes.iter_mut().enumerate() {
        *slot = value(lane);
    }
    lanes
}

/// Adds `term` to every lane of `sum`.
#[inline(always)]
pub(crate) fn add_to_lanes(sum: &mut Lanes, term: impl Fn(usize) -> f64) {
    // With a constant length, the compiler unrolls this loop and then fails to vectorise it.
    for (lane, total) in sum[..std::hint::black_box(LANE_COUNT)].iter_mut().enumerate() {
        *total += term(lane);
    }
}

/// A list of points with `N` coordinates, stored in blocks so that a register loads one coordinate of several points.
#[derive(Debug, Clone, Default)]
pub(crate) struct PointBatch<const N: usize> {
    blocks: Vec<[Lanes; N]>,
    len: usize,
}

impl<const N: usize> PointBatch<N> {
    pub(crate) fn with_capacity(point_count: usize) -> Self {
        Self { blocks: Vec::with_capacity(point_count.div_ceil(LANE_COUNT)), len: 0 }
    }

    /// Adds a point and returns its index.
    #[inline]
    pub(crate) fn push(&mut self, point: [f64; N]) -> usize {
        let index = self.len;
        if index.is_multiple_of(LANE_COUNT) {
            self.blocks.push([[0.0; LANE_COUNT]; N]);
        }
        for (lanes, value) in self.blocks[index / LANE_COUNT].iter_mut().zip(point) {
            lanes[index % LANE_COUNT] = value;
        }
        self.len += 1;
        index
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> [f64; N] {
        get_point(&self.blocks[index / LANE_COUNT], index % LANE_COUNT)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = [f64; N]> + '_ {
        (0..self.len).map(
            #[inline(always)]
            |index| self.get(index),
        )
    }

    /// Applies `kernel` to each block of points, with the widest instructions that the processor has.
    /// They apply only to code that is marked `#[inline(always)]`, including the closure.
    #[inline(always)]
    pub(crate) fn map_lanes<const M: usize>(&self, kernel: impl Fn(&[Lanes; N]) -> [Lanes; M]) -> PointBatch<M> {
        let blocks = pulp::Arch::new().dispatch(BlockMapKernel { blocks: &self.blocks, kernel });
        PointBatch { blocks, len: self.len }
    }

    /// As [`map_lanes`](Self::map_lanes), for a kernel that takes one point and has no branches.
    #[inline(always)]
    pub(crate) fn map<const M: usize>(&self, kernel: impl Fn([f64; N]) -> [f64; M]) -> PointBatch<M> {
        self.map_lanes(
            #[inline(always)]
            |block| {
                let mut results = [[0.0; LANE_COUNT]; M];
                for lane in 0..LANE_COUNT {
                    let result = kernel(get_point(block, lane));
                    for (lanes, value) in results.iter_mut().zip(result) {
                        lanes[lane] = value;
                    }
                }
                results
            },
        )
    }
}

#[inline(always)]
fn get_point<const N: usize>(block: &[Lanes; N], lane: usize) -> [f64; N] {
    let mut point = [0.0; N];
    for coordinate in 0..N {
        point[coordinate] = block[coordinate][lane];
    }
    point
}

/// Maps `kernel` over `blocks`. It is a struct because a closure is called through a shim without wide instructions.
struct BlockMapKernel<'a, Block, Kernel> {
    blocks: &'a [Block],
    kernel: Kernel,
}

impl<Block, Mapped, Kernel: Fn(&Block) -> Mapped> pulp::WithSimd for BlockMapKernel<'_, Block, Kernel> {
    type Output = Vec<Mapped>;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) -> Vec<Mapped> {
        let mut mapped = Vec::with_capacity(self.blocks.len());
        for block in self.blocks {
            mapped.push((self.kernel)(block));
        }
        mapped
    }
}

/// Horner's rule on the even and the odd powers separately, which halves the chain of dependent operations.
#[inline(always)]
fn evaluate_polynomial<const PAIRS: usize>(coefficients: &[[f64; 2]; PAIRS], x: f64) -> f64 {
    let square = x * x;
    let [mut even, mut odd] = coefficients[PAIRS - 1];
    for pair in (0..PAIRS - 1).rev() {
        even = even * square + coefficients[pair][0];
        odd = odd * square + coefficients[pair][1];
    }
    even + x * odd
}

/// eˣ for x below 709. It is exactly 0 below −700, because subnormal numbers are slow.
#[inline(always)]
pub(crate) fn exp(x: f64) -> f64 {
    const TAYLOR_COEFFICIENTS: [[f64; 2]; 7] = {
        let mut terms = [[1.0; 2]; 7];
        let mut power = 2;
        while power < 14 {
            terms[power / 2][power % 2] = terms[(power - 1) / 2][(power - 1) % 2] / power as f64;
            power += 1;
        }
        terms
    };
    // Adding 1.5 × 2⁵² rounds to an integer and leaves it in the low bits.
    const ROUNDING_OFFSET: f64 = 6_755_399_441_055_744.0;
    // ln 2 in two parts, the first so short that its multiples are exact (Cody and Waite, 1980).
    const LN_2: [f64; 2] = [355.0 / 512.0, -2.121_944_400_546_905_8e-4];

    let clamped = if x < -700.0 { -700.0 } else { x };
    let shifted = clamped * LOG2_E + ROUNDING_OFFSET;
    let power = shifted - ROUNDING_OFFSET;
    let remainder = clamped - power * LN_2[0] - power * LN_2[1];
    let scale = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    evaluate_polynomial(&TAYLOR_COEFFICIENTS, remainder) * if x < -700.0 { 0.0 } else { scale }
}

/// The standard normal density φ(x).
#[inline(always)]
pub(crate) fn density(x: f64) -> f64 {
    0.398_942_280_401_432_7 * exp(-0.5 * x * x)
}

/// Mills' ratio Φ(−x)/φ(x) for a finite x ≥ 0.
#[inline(always)]
pub(crate) fn mills_ratio(x: f64) -> f64 {
    // The ratio times x + 5, interpolated at 22 Chebyshev nodes of (x − 5)/(x + 5). The error is 1e-15.
    const COEFFICIENTS: [[f64; 2]; 11] = [
        [1.9280810471531566, -1.6678665951889602],
        [1.241547061574112, -0.785911075546513],
        [0.41364471572283257, -0.17325473408858127],
        [0.052125502566804774, -0.00750328279751953],
        [-0.001999963221976319, 0.001365858972460602],
        [-0.00014882715858108018, -0.0001247347706242904],
        [4.1797125108612746e-05, 9.972185047784481e-06],
        [-6.911540871716396e-06, -8.312058543802341e-07],
        [1.0518405364537404e-06, 9.084093631967981e-08],
        [-1.4317350442869585e-07, -1.3040741682711164e-08],
        [1.2401133980442927e-08, 1.3515990755087705e-09],
    ];
    let inverse = 1.0 / (x + 5.0);
    evaluate_polynomial(&COEFFICIENTS, (x - 5.0) * inverse) * inverse
}

/// The standard normal distribution function Φ(x) for a finite x.
#[inline(always)]
pub(crate) fn cdf(x: f64) -> f64 {
    let tail = density(x) * mills_ratio(x.abs());
    if x < 0.0 { tail } else { 1.0 - tail }
}

/// Returns the standard normal probability between two finite bounds, and the derivatives of its logarithm with
/// respect to `lower` and `upper`. The derivatives stay accurate where the probability underflows.
#[inline(always)]
pub(crate) fn compute_interval_probability(lower: f64, upper: f64) -> [f64; 3] {
    // The interval is reflected if necessary, so that `far` is negative and at least as far from zero as `near`.
    let is_reflected = lower + upper > 0.0;
    let far = if is_reflected { -upper } else { lower };
    let near = if is_reflected { -lower } else { upper };
    let near_density = density(near);
    let density_ratio = exp(0.5 * (near - far) * (near + far));
    let near_tail = mills_ratio(near.abs());
    let far_tail = density_ratio * mills_ratio(-far);

    // Within one tail, the near bound's density is a common factor that is kept out.
    let spans_zero = near > 0.0;
    let mass = if spans_zero { 1.0 - near_density * (near_tail + far_tail) } else { near_tail - far_tail };
    let probability = mass * if spans_zero { 1.0 } else { near_density };
    let near_slope = (if spans_zero { near_density } else { 1.0 }) / mass;
    let far_slope = near_slope * density_ratio;
    [
        probability,
        -(if is_reflected { near_slope } else { far_slope }),
        if is_reflected { far_slope } else { near_slope },
    ]
}
