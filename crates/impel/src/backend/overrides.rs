//! Tile shapes from `IMPEL_TUNE`, such as `warps=8,rounds=16,pause=1500`, for the benchmarks' sweep.

use impel_kernels::tuning::{MAX_WARPS, Tile};

#[derive(Default)]
pub struct Overrides {
    warps: Option<usize>,
    rounds: Option<usize>,
    pause: Option<usize>,
    poll: Option<usize>,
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
                _ => panic!(
                    "IMPEL_TUNE takes warps=1..={MAX_WARPS}, rounds=1.., pause=0.. and poll=0.., not `{setting}`"
                ),
            }
        }
        overrides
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
