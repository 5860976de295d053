//! Judges results by benches/targets.csv and benches/limits.csv.

use super::{
    results::{self, Results},
    widths,
};
use anyhow::Result;
use serde::Deserialize;

/// impel must be `ratio` times as fast as `peer`. The peer `best` is the fastest of them.
#[derive(Deserialize)]
struct Target {
    case: String,
    peer: String,
    ratio: f64,
}

/// A case may cost `most` times as much as the cheapest of `references`, which are other cases of impel's. Both may
/// name a [range](covers) of cases.
#[derive(Deserialize)]
struct Limit {
    case: String,
    references: String,
    most: f64,
    cost: Cost,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Cost {
    TimePerByte,
    Time,
    /// Has no references: `most` is the time itself.
    Milliseconds,
}

pub struct Goals {
    targets: Vec<Target>,
    limits: Vec<Limit>,
}

#[derive(Debug, PartialEq)]
pub struct Verdict {
    /// `None` if what the case is compared with was not measured.
    pub holds: Option<bool>,
    pub text: String,
}

impl Goals {
    /// They are built in, so that a bundle needs no other file.
    pub fn of_project() -> Result<Self> {
        Self::parse(include_str!("../../../benches/targets.csv"), include_str!("../../../benches/limits.csv"))
    }

    fn parse(targets: &str, limits: &str) -> Result<Self> {
        Ok(Self { targets: results::parse(targets)?, limits: results::parse(limits)? })
    }

    pub fn judge(&self, results: &Results, case: &str) -> Vec<Verdict> {
        let targets = self.targets.iter().filter(|target| target.case == case).map(|target| target.judge(results));
        let limits = self.limits.iter().filter(|limit| covers(&limit.case, case));
        targets.chain(limits.map(|limit| limit.judge(results, case))).collect()
    }
}

/// Whether `names` is the name of the case, or a range that holds it, such as `sum_8..` or `sum_1..=32` for `sum_16`.
fn covers(names: &str, case: &str) -> bool {
    let is_within = || {
        let (first, last) = names.split_once("..")?;
        let ((stem, least), (own_stem, number)) = (widths::numbered(first)?, widths::numbered(case)?);
        let most = if last.is_empty() { u64::MAX } else { last.strip_prefix('=')?.parse().ok()? };
        Some(stem == own_stem && (least..=most).contains(&number))
    };
    names == case || is_within() == Some(true)
}

impl Target {
    fn judge(&self, results: &Results) -> Verdict {
        let Self { case, peer, ratio: wanted } = self;
        let theirs = match peer.as_str() {
            "best" => results.cases.iter().find(|it| it.name == *case).and_then(|case| results.fastest(case, "")),
            _ => results.row(case, peer),
        };
        let Some((ours, theirs)) = results.row(case, "impel").zip(theirs) else {
            return Verdict { holds: None, text: format!("needs {peer}") };
        };
        let ratio = theirs.median_us / ours.median_us;
        let text = format!("{ratio:.3}x {}, wants {wanted:.2}", theirs.implementation);
        Verdict { holds: Some(ratio >= *wanted), text }
    }
}

impl Limit {
    fn judge(&self, results: &Results, case: &str) -> Verdict {
        let cost = |names: &str| {
            let named = results.cases.iter().filter(|case| covers(names, &case.name));
            let rows = named.filter_map(|case| Some((case, results.row(&case.name, "impel")?)));
            let costs = rows.map(|(case, row)| match self.cost {
                Cost::TimePerByte => row.median_us / case.bytes as f64,
                Cost::Time => row.median_us,
                Cost::Milliseconds => row.median_us / 1000.0,
            });
            costs.reduce(f64::min)
        };
        let references: Option<Vec<f64>> = self.references.split_whitespace().map(cost).collect();
        let Some((own, references)) = cost(case).zip(references) else {
            return Verdict { holds: None, text: format!("needs {}", self.references) };
        };
        let ratio = own / references.into_iter().reduce(f64::min).unwrap_or(1.0);
        let unit = match self.cost {
            Cost::TimePerByte => "x the time per byte",
            Cost::Time => "x the time",
            Cost::Milliseconds => " ms",
        };
        Verdict { holds: Some(ratio <= self.most), text: format!("{ratio:.2}{unit}, limit {}", self.most) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(targets: &str, limits: &str) -> Vec<(Option<bool>, String)> {
        let rows = "case,impl,n,median_us,checksum\na,impel,1,100,0\na,thrust,1,130,0\na,cub,1,110,0\na,limit,1,90,\n\
            b,impel,1,60,0\nc,impel,1,80,0";
        let cases = "case,group,bytes,device\na,g,1000,d\nb,g,500,d\nc,g,1000,d";
        let results =
            Results { rows: results::parse(rows).unwrap(), cases: results::parse(cases).unwrap(), baseline: None };
        let goals =
            Goals::parse(&format!("case,peer,ratio\n{targets}"), &format!("case,references,most,cost\n{limits}"));
        goals.unwrap().judge(&results, "a").into_iter().map(|verdict| (verdict.holds, verdict.text)).collect()
    }

    #[test]
    fn a_target_compares_with_its_peer() {
        let expected = [
            (Some(true), "1.100x cub, wants 1.05".into()),
            (Some(false), "1.100x cub, wants 1.15".into()),
            (None, "needs hand".into()),
            (Some(true), "1.100x cub, wants 1.00".into()),
            (Some(true), "0.900x limit, wants 0.80".into()),
        ];
        assert_eq!(judge("a,cub,1.05\na,cub,1.15\na,hand,1\na,best,1\na,limit,0.8\nb,cub,1", ""), expected);
    }

    #[test]
    fn a_limit_compares_with_its_cheapest_reference() {
        let expected = [
            (Some(true), "0.83x the time per byte, limit 1.1".into()),
            (Some(false), "1.25x the time per byte, limit 1.1".into()),
            (Some(true), "1.67x the time, limit 2".into()),
            (Some(true), "0.10 ms, limit 100".into()),
            (None, "needs b z".into()),
        ];
        let limits = "a,b,1.1,time_per_byte\na,b c,1.1,time_per_byte\na,b,2,time\na,,100,milliseconds\na,b z,2,time";
        assert_eq!(judge("", limits), expected);
    }

    #[test]
    fn a_range_covers_the_numbers_of_one_stem() {
        let covered = |names| ["a_1", "a_8", "a_9", "a_b_8", "b_8", "a"].map(|case| u8::from(covers(names, case)));
        assert_eq!(covered("a_8"), [0, 1, 0, 0, 0, 0]);
        assert_eq!(covered("a_8.."), [0, 1, 1, 0, 0, 0]);
        assert_eq!(covered("a_1..=8"), [1, 1, 0, 0, 0, 0]);
    }

    #[test]
    fn the_projects_goals_are_well_formed() {
        let goals = Goals::of_project().unwrap();
        assert!(goals.limits.iter().all(|limit| limit.references.is_empty() == (limit.cost == Cost::Milliseconds)));
    }
}
