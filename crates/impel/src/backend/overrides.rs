//! Tile shapes from `IMPEL_TUNE`, such as `warps=8,rounds=16,pause=1500`, and the sorts' thresholds, for the benchmarks' sweep.

use impel_kernels::tuning::{MAX_WARPS, Tile, expand::Teams, sort::Thresholds};

#[derive(Default)]
pub struct Overrides {
    warps: Option<usize>,
    rounds: Option<usize>,
    pause: Option<usize>,
    poll: Option<usize>,
    team: Option<usize>,
    share: Option<usize>,
    one_block: Option<usize>,
    few_rows: Option<usize>,
    sampled: Option<usize>,
    repeats: Option<usize>,
}

impl Overrides {
    pub fn from_env() -> Self {
        let mut overrides = Self::default();
        for setting in std::env::var("IMPEL_TUNE").unwrap_or_default().split_terminator(',') {
            match setting.split_once('=').map(|(name, value)| (name, value.parse())) {
                Some(("warps", Ok(warps @ 1..=MAX_WARPS))) => overrides.warps = Some(warps),
                Some(("rounds", Ok(rounds @ 1..))) => overrides.rounds = Some(rounds),
                Some(("pause", Ok(pause))) => overrides.pause = Some(pause),
                Some(("poll", Ok(poll))) => overrides.poll = Some(poll),
                Some(("team", Ok(warps @ (1 | 2 | 4 | 8)))) => overrides.team = Some(warps),
                Some(("share", Ok(outputs @ ..=65536))) => overrides.share = Some(outputs),
                Some(("one_block", Ok(rows))) => overrides.one_block = Some(rows),
                Some(("few_rows", Ok(rows))) => overrides.few_rows = Some(rows),
                Some(("sampled", Ok(rows))) => overrides.sampled = Some(rows),
                Some(("repeats", Ok(repeats))) => overrides.repeats = Some(repeats),
                _ => panic!(
                    "IMPEL_TUNE takes warps=1..={MAX_WARPS}, rounds=1.., team=1, 2, 4 or 8, share=..=65536, and any \
                     number for pause, poll, one_block, few_rows, sampled and repeats, not `{setting}`"
                ),
            }
        }
        overrides
    }

    pub fn apply_to_sorts(&self, thresholds: Thresholds) -> Thresholds {
        Thresholds {
            one_block: self.one_block.unwrap_or(thresholds.one_block),
            few_rows: self.few_rows.unwrap_or(thresholds.few_rows),
            sampled: self.sampled.unwrap_or(thresholds.sampled),
            repeats: self.repeats.unwrap_or(thresholds.repeats),
        }
    }

    pub fn apply_to_teams(&self, teams: Teams) -> Teams {
        let or = |value: Option<usize>, default| value.map_or(default, |value| value as u32);
        let size = or(self.team, teams.size);
        Teams { warps: or(self.warps, teams.warps).next_multiple_of(size), size, share: or(self.share, teams.share) }
    }

    pub fn apply(&self, tile: Tile, round: usize) -> Tile {
        Tile {
            warps: self.warps.unwrap_or(tile.warps),
            span: self.rounds.map_or(tile.span, |rounds| rounds * round),
            pause: self.pause.map_or(tile.pause, |pause| pause as u32),
            poll: self.poll.map_or(tile.poll, |poll| poll as u32),
        }
    }
}
