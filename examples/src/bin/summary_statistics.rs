//! Count, extremes, mean, variance, skewness and kurtosis in one pass.
//!
//! Each item becomes the summary of itself, and an associative operator joins the summaries of neighbours.

use impel::{Result, prelude::*};
use impel_examples::{Example, unit};

impel::kernels!();

#[derive(Clone, Copy, Element)]
struct Summary {
    count: f64,
    min: f64,
    max: f64,
    mean: f64,
    /// The sums of the second, third and fourth powers of the distances from the mean.
    powers: [f64; 3],
}

impl Summary {
    fn of(x: f64) -> Self {
        Self { count: 1.0, min: x, max: x, mean: x, powers: [0.0; 3] }
    }

    /// The sums of the powers of the distances from another point, by the binomial theorem.
    fn powers_about(self, point: f64) -> [f64; 3] {
        let ([second, third, fourth], n, d) = (self.powers, self.count, self.mean - point);
        [
            second + n * d.powi(2),
            third + 3.0 * d * second + n * d.powi(3),
            fourth + 4.0 * d * third + 6.0 * d.powi(2) * second + n * d.powi(4),
        ]
    }

    fn join(self, other: Self) -> Self {
        let count = self.count + other.count;
        let mean = self.mean + (other.mean - self.mean) * other.count / count;
        let (left, right) = (self.powers_about(mean), other.powers_about(mean));
        let powers = [0, 1, 2].map(|k| left[k] + right[k]);
        Self { count, min: self.min.min(other.min), max: self.max.max(other.max), mean, powers }
    }
}

fn main() -> Result<()> {
    let example = Example::start()?;
    let (n, item) = (example.size(1 << 10, 1 << 22, 1u64 << 25), |i| 100.0 + unit(i) * unit(i));
    let x = example.device.range(0..n).map(item).collect()?;
    let (summary, time) = example.time(|| x.iter().map(Summary::of).reduce(Summary::join))?;
    let Summary { count, min, max, mean, powers } = summary.expect("there are items");

    let (items, is_close) = (|| (0..n).map(item), |a: f64, b: f64| (a / b - 1.0).abs() < 1e-8);
    assert_eq!((count, min, max), (n as f64, items().fold(f64::MAX, f64::min), items().fold(f64::MIN, f64::max)));
    assert!(is_close(mean, items().sum::<f64>() / count));
    let sums = items().map(|x| x - mean).fold([0.0; 3], |[a, b, c], d| [a + d * d, b + d.powi(3), c + d.powi(4)]);
    assert!(powers.into_iter().zip(sums).all(|(found, expected)| is_close(found, expected)), "{powers:?}, {sums:?}");

    let [variance, third, fourth] = powers.map(|sum| sum / count);
    let (skewness, kurtosis) = (third / variance.powf(1.5), fourth / variance.powi(2));
    let shape = format!("mean {mean:.4}, variance {variance:.4}, skewness {skewness:.4}, kurtosis {kurtosis:.4}");
    example.report(format!("{n} items in {min:.2}..={max:.2}: {shape}"), time);
    Ok(())
}
