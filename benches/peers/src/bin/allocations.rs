//! Prints the allocations of one call, and then its answer.
//!
//! A program of its own, since the allocator that counts would slow whichever side allocates more.

use std::hint::black_box;
use std::task::{Poll, Waker};

use anyhow::{Result, bail};
use peers::add::{ADD, ARGUMENTS, hand_written, ten, thousand};
use toolrack::Context;

fn main() -> Result<()> {
    let ctx = Context::test();
    let (name, text) = black_box((ADD, ARGUMENTS));
    let (count, answer) = match std::env::args().nth(1).as_deref() {
        Some("hand-written") => counted(hand_written(text), String::clone)?,
        Some("10") => counted(ten::Tools.call(name, text, &ctx), |output| output.content().into())?,
        Some("1,000") => counted(thousand::Tools.call(name, text, &ctx), |output| output.content().into())?,
        _ => bail!("usage: allocations hand-written|10|1,000"),
    };
    println!("{count}\n{answer}");
    Ok(())
}

/// Nothing is warmed up, so an allocation that only the first call makes is counted too.
fn counted<T, E>(call: impl Future<Output = Result<T, E>>, text: fn(&T) -> String) -> Result<(u64, String)>
where
    E: std::fmt::Display,
{
    let mut call = std::pin::pin!(call);
    let mut result = Poll::Pending;
    let mut cx = std::task::Context::from_waker(Waker::noop());
    let count = allocation_counter::measure(|| result = call.as_mut().poll(&mut cx)).count_total;
    match result {
        Poll::Ready(Ok(value)) => Ok((count, text(&value))),
        Poll::Ready(Err(error)) => bail!("{error}"),
        Poll::Pending => bail!("the call waited for something"),
    }
}
