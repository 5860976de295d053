//! The files that a run of the benchmarks leaves.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use std::{fs, path::Path};

/// A [`Row`] for each implementation of each case.
pub const RESULTS: &str = "results.csv";
/// Each [`Case`] that impel ran.
pub const CASES: &str = "cases.csv";
/// What the peers said, which includes their GPU and their versions.
pub const BASELINE: &str = "baseline.txt";

/// The baseline's case that measures the speed of memory.
pub const COPY: &str = "memcpy";
const COPY_BYTES_PER_ITEM: f64 = 8.0;
/// No implementation, but the time in which that copy moves as many bytes as a job must.
const LIMIT: &str = "limit";

#[derive(Clone, Deserialize)]
pub struct Row {
    pub case: String,
    #[serde(rename = "impl")]
    pub implementation: String,
    pub n: u64,
    pub median_us: f64,
    pub checksum: String,
}

#[derive(Clone, Deserialize)]
pub struct Case {
    #[serde(rename = "case")]
    pub name: String,
    pub group: String,
    /// What any implementation must read and write, or 0 where memory is not the limit.
    pub bytes: u64,
    pub device: String,
}

pub struct Results {
    pub rows: Vec<Row>,
    pub cases: Vec<Case>,
    pub baseline: Option<String>,
}

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<Vec<T>> {
    Ok(csv::Reader::from_reader(text.as_bytes()).deserialize().collect::<Result<_, _>>()?)
}

impl Row {
    /// Whether two implementations did the same job. Float sums may differ in their last bits, and a row may have no
    /// checksum.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let are_floats = self.checksum.contains('.') || other.checksum.contains('.');
        let same = match (self.checksum.parse::<f64>(), other.checksum.parse::<f64>()) {
            (Ok(a), Ok(b)) if are_floats => (a - b).abs() <= 1e-5 * a.abs().max(b.abs()),
            _ => self.checksum == other.checksum || self.checksum.is_empty() || other.checksum.is_empty(),
        };
        same && self.n == other.n
    }
}

impl Case {
    pub fn is_on_cpu(&self) -> bool {
        self.group.starts_with("cpu")
    }
}

impl Results {
    pub fn read(folder: &Path) -> Result<Self> {
        fn rows_of<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
            let read = || parse(&fs::read_to_string(path)?);
            read().with_context(|| format!("cannot read {}", path.display()))
        }
        let said = fs::read_to_string(folder.join(BASELINE)).unwrap_or_default();
        let versions = said.lines().filter(|line| line.contains(", CCCL ") || line.starts_with("PyTorch "));
        let baseline = versions.map(String::from).reduce(|all, next| format!("{all}, {next}"));
        let results = Self { rows: rows_of(&folder.join(RESULTS))?, cases: rows_of(&folder.join(CASES))?, baseline };
        ensure!(!results.cases.is_empty(), "no case was measured");
        Ok(results)
    }

    /// The same run, as if it had only some of its cases.
    pub fn only(&self, is_kept: impl Fn(&Case) -> bool) -> Self {
        let cases = self.cases.iter().filter(|case| is_kept(case)).cloned().collect();
        Self { rows: self.rows.clone(), cases, baseline: self.baseline.clone() }
    }

    pub fn row(&self, case: &str, implementation: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.case == case && row.implementation == implementation)
    }

    /// Each case with impel's row.
    pub fn measured(&self) -> impl Iterator<Item = (&Case, &Row)> {
        self.cases.iter().filter_map(|case| Some((case, self.row(&case.name, "impel")?)))
    }

    /// The other implementations of a case.
    pub fn peers(&self, case: &Case) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.case == case.name && !["impel", LIMIT].contains(&row.implementation.as_str()))
    }

    /// The fastest peer among those whose name starts so.
    pub fn fastest(&self, case: &Case, prefix: &str) -> Option<&Row> {
        let peers = self.peers(case).filter(|peer| peer.implementation.starts_with(prefix));
        peers.min_by(|a, b| a.median_us.total_cmp(&b.median_us))
    }

    /// The bytes that a plain copy reads and writes in a microsecond.
    pub fn copy_speed(&self) -> Option<f64> {
        self.row(COPY, "cuda").map(|copy| copy.n as f64 * COPY_BYTES_PER_ITEM / copy.median_us)
    }

    /// The microseconds of [`LIMIT`], where the GPU's memory limits the case.
    pub fn limit(&self, case: &Case) -> Option<f64> {
        self.copy_speed().filter(|_| case.bytes > 0 && !case.is_on_cpu()).map(|speed| case.bytes as f64 / speed)
    }

    /// Those times, as lines for [`RESULTS`].
    pub fn limit_rows(&self) -> String {
        let line =
            |(case, ours): (&Case, &Row)| Some(format!("{},{LIMIT},{},{:.2},\n", case.name, ours.n, self.limit(case)?));
        self.measured().filter_map(line).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_agree_exactly_and_floats_closely() {
        let row = |n, checksum: &str| Row {
            case: String::new(),
            implementation: String::new(),
            n,
            median_us: 1.0,
            checksum: checksum.into(),
        };
        assert!(row(1, "9314796424589273986").agrees_with(&row(1, "9314796424589273986")));
        assert!(!row(1, "9314796424589273986").agrees_with(&row(1, "9314796424589273987")));
        assert!(!row(1, "7").agrees_with(&row(2, "7")));
        assert!(row(1, "7").agrees_with(&row(1, "")));
        assert!(row(1, "134215400.000000").agrees_with(&row(1, "134215410.0")));
        assert!(!row(1, "134215400.000000").agrees_with(&row(1, "134225400.0")));
    }

    #[test]
    fn a_limit_follows_the_copy_and_is_no_peer() {
        let rows = "case,impl,n,median_us,checksum\nmemcpy,cuda,100,8,0\na,impel,7,30,0\nb,impel,7,30,0\n";
        let read = |rows: &str| Results {
            rows: parse(rows).unwrap(),
            cases: parse("case,group,bytes,device\na,g,2000,d\nb,g,0,d").unwrap(),
            baseline: None,
        };
        let limits = read(rows).limit_rows();
        assert_eq!(limits, "a,limit,7,20.00,\n");
        let results = read(&format!("{rows}{limits}"));
        assert!(results.row("a", LIMIT).is_some() && results.peers(&results.cases[0]).next().is_none());
    }
}
