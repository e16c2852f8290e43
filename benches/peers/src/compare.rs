//! Takes turns between two sides, and prints the ratio of their best rounds.

use anyhow::{Context, Result, ensure};

use crate::side::Side;

/// What the first side should reach, against the second.
#[derive(Clone, Copy)]
pub enum Target {
    /// It takes at most this many times as much.
    AtMost(f64),
    /// The second takes at least this many times as much.
    Faster(f64),
    /// The figures are only shown.
    None,
}

/// Noise only ever adds, so each side is judged by its best round. Two answers that differ are an
/// error. A missed target is not, since a busy machine can cause one.
pub fn compare(work: &str, rounds: usize, target: Target, mut sides: [Side; 2]) -> Result<()> {
    ensure!(sides[0].unit == sides[1].unit, "{work}: the sides are measured in different units");
    let mut best = [f64::INFINITY; 2];
    for round in 0..rounds {
        let mut answers = [String::new(), String::new()];
        // Whichever goes second finds the caches warm.
        for index in [round % 2, 1 - round % 2] {
            let side = &mut sides[index];
            let (amount, answer) = side.sample().with_context(|| format!("{work}: {}", side.name))?;
            (best[index], answers[index]) = (best[index].min(amount), answer);
        }
        let [ours, theirs] = answers;
        ensure!(!ours.is_empty(), "{work}: there is no answer to compare");
        ensure!(ours == theirs, "{work}: the answers differ:\n{ours}\n-- against --\n{theirs}");
    }

    let [ours, theirs] = [0, 1].map(|index| sides[index].describe(best[index]));
    println!("  {work:<36} {ours:<24} {theirs:<24} {}", verdict(best[0] / best[1], target));
    Ok(())
}

fn verdict(ratio: f64, target: Target) -> String {
    let word = |met| if met { "met" } else { "MISSED" };
    match target {
        Target::AtMost(most) => format!("{ratio:.2}x, target at most {most}: {}", word(ratio <= most)),
        Target::Faster(least) => {
            let times = ratio.recip();
            format!("{times:.2}x faster, target at least {least}: {}", word(times >= least))
        }
        Target::None => format!("{ratio:.2}x"),
    }
}
