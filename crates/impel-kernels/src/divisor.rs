//! Division by a number that the host knows, which takes a GPU one multiplication instead of a long routine.

/// A divisor with its reciprocal, after Granlund and Montgomery.
#[derive(Clone, Copy)]
pub struct Divisor {
    divisor: usize,
    /// The low 64 bits of the reciprocal, which has 65.
    factor: u64,
    /// The bits that it is shifted by, in two steps: at most one, and the rest.
    shifts: [u32; 2],
}

impl Divisor {
    /// It panics for 0.
    pub fn new(divisor: usize) -> Self {
        let bits = (divisor as u128).next_power_of_two().ilog2();
        let factor = ((((1u128 << bits) - divisor as u128) << 64) / divisor as u128) as u64 + 1;
        Self { divisor, factor, shifts: [bits.min(1), bits.saturating_sub(1)] }
    }

    /// The number itself.
    #[inline(always)]
    pub fn get(&self) -> usize {
        self.divisor
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub fn divide(&self, number: usize) -> (usize, usize) {
        let high = ((u128::from(self.factor) * number as u128) >> 64) as usize;
        let quotient = (high + ((number - high) >> self.shifts[0])) >> self.shifts[1];
        (quotient, number - quotient * self.divisor)
    }
}

#[cfg(test)]
mod tests {
    use super::Divisor;

    #[test]
    fn it_divides_exactly() {
        let edges = || (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1, usize::MAX / (bit + 1)]);
        for divisor in edges().chain(1..100).filter(|&divisor| divisor > 0) {
            let multiple = usize::MAX / divisor * divisor;
            for number in edges().chain([divisor - 1, divisor, multiple - 1, multiple]) {
                assert_eq!(Divisor::new(divisor).divide(number), (number / divisor, number % divisor));
            }
        }
    }
}
