//! One side of a comparison: a way to do some work once, and learn its cost and its answer.

use std::hint::black_box;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use tokio::runtime::Runtime;

use crate::meter::{Meter, copy};
use crate::programs::output;

/// Enough to hide the clock's own cost, and few enough to fit between two interruptions.
const CALLS_PER_ROUND: u32 = 2000;

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Seconds,
    Bytes,
    Count,
}

/// An amount of some [`Unit`], and the answer that the other side has to match.
pub type Sample = (f64, String);

pub struct Side<'a> {
    pub name: String,
    pub unit: Unit,
    sample: Box<dyn FnMut() -> Result<Sample> + 'a>,
}

impl<'a> Side<'a> {
    pub fn new(name: &str, unit: Unit, sample: impl FnMut() -> Result<Sample> + 'a) -> Self {
        Self { name: name.to_owned(), unit, sample: Box::new(sample) }
    }

    /// The time of one call in this process, with the drop of what it returns.
    pub fn call<T>(
        name: &str,
        runtime: &'a Runtime,
        mut call: impl AsyncFnMut() -> T + 'a,
        answer: impl Fn(T) -> Result<String> + 'a,
    ) -> Self {
        Self::new(name, Unit::Seconds, move || {
            runtime.block_on(async {
                let started = Instant::now();
                for _ in 0..CALLS_PER_ROUND {
                    black_box(&call().await);
                }
                let each = started.elapsed().as_secs_f64() / f64::from(CALLS_PER_ROUND);
                Ok((each, answer(call().await)?))
            })
        })
    }

    /// The time of a command, from its start to its exit.
    pub fn time(name: &str, mut command: Command) -> Self {
        Self::new(name, Unit::Seconds, move || timed(&mut command))
    }

    /// The peak resident memory of a command.
    pub fn peak(name: &str, command: &Command) -> Result<Self> {
        let (meter, command) = (Meter::new()?, copy(command));
        Ok(Self::new(name, Unit::Bytes, move || meter.run(&command).map(|used| (used.bytes, used.printed))))
    }

    /// The CPU time of a command, in the kernel and outside it.
    pub fn cpu(name: &str, command: Command) -> Result<Self> {
        let meter = Meter::new()?;
        Ok(Self::new(name, Unit::Seconds, move || {
            meter.run(&command).map(|used| (used.seconds, used.printed))
        }))
    }

    /// An amount that has been measured already.
    pub fn known(name: &str, unit: Unit, amount: f64, answer: &'a str) -> Self {
        Self::new(name, unit, move || Ok((amount, answer.to_owned())))
    }

    /// A command that measures itself: it prints the amount on one line, and then the answer.
    pub fn reported(name: &str, unit: Unit, mut command: Command) -> Self {
        Self::new(name, unit, move || {
            let printed = output(&mut command)?;
            let (amount, answer) = printed.split_once('\n').context("no amount was printed")?;
            Ok((amount.parse()?, answer.to_owned()))
        })
    }

    /// Reduces the answer, off the clock, to the part that both sides share.
    pub fn answer(mut self, reduce: impl Fn(&str) -> Result<String> + 'a) -> Self {
        let name = self.name.clone();
        Self::new(&name, self.unit, move || {
            let (amount, answer) = self.sample()?;
            Ok((amount, reduce(&answer)?))
        })
    }

    pub fn sample(&mut self) -> Result<Sample> {
        (self.sample)()
    }

    pub fn describe(&self, amount: f64) -> String {
        let name = &self.name;
        match self.unit {
            Unit::Seconds if amount < 1e-5 => format!("{name} {:.0} ns", amount * 1e9),
            Unit::Seconds if amount < 1e-3 => format!("{name} {:.0} µs", amount * 1e6),
            Unit::Seconds if amount < 1e-2 => format!("{name} {:.2} ms", amount * 1e3),
            Unit::Seconds if amount < 1.0 => format!("{name} {:.1} ms", amount * 1e3),
            Unit::Seconds => format!("{name} {amount:.2} s"),
            Unit::Bytes => format!("{name} {:.1} MiB", amount / f64::from(1 << 20)),
            Unit::Count => format!("{name} {amount}"),
        }
    }
}

/// The seconds that a command takes, and its output.
pub fn timed(command: &mut Command) -> Result<Sample> {
    let started = Instant::now();
    let printed = output(command)?;
    Ok((started.elapsed().as_secs_f64(), printed))
}
