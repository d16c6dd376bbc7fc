//! `cargo campaign`: many fault schedules, and what came of them.

use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;

use clap::Parser;
use stateward_tests::campaign::{self, Schedule, Tally};
use stateward_tests::{CONTROLLERS, Cluster};

/// Runs seeded fault schedules against the sandbox cluster.
#[derive(Parser)]
struct Args {
    /// How many schedules to run
    #[arg(long, default_value_t = 1000)]
    schedules: u64,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How often to run each, since a seed does not fix the timing
    #[arg(long, default_value_t = 1)]
    repeat: usize,
    /// How many run at once
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u8).range(1..))]
    jobs: u8,
}

fn main() -> ExitCode {
    let args = Args::parse();
    // Emptying each finished namespace of every kind would take a good part of the processor.
    let cluster = Cluster::start_with_controllers(&CONTROLLERS.replace(",namespace", ""));
    let seeds = args.seed..args.seed.saturating_add(args.schedules);
    let seeds = Mutex::new(seeds.flat_map(|seed| std::iter::repeat_n(seed, args.repeat)));
    let outcomes: Vec<(u64, Option<Tally>)> = thread::scope(|scope| {
        let workers: Vec<_> = (0..args.jobs).map(|_| scope.spawn(|| work(&seeds, &cluster))).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a worker only starts threads")).collect()
    });
    let mut total = Tally::new();
    for (what, count) in outcomes.iter().flat_map(|(_, tally)| tally.iter().flatten()) {
        *total.entry(what.clone()).or_default() += count;
    }
    for (what, count) in total {
        println!("{count:>7}  {what}");
    }
    let failed: Vec<u64> = outcomes.iter().filter(|(_, tally)| tally.is_none()).map(|(seed, _)| *seed).collect();
    println!("{} schedules, {} failed {failed:?}", outcomes.len(), failed.len());
    if failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn work(seeds: &Mutex<impl Iterator<Item = u64>>, cluster: &Cluster) -> Vec<(u64, Option<Tally>)> {
    let run = |seed| {
        let thread = thread::Builder::new().name(format!("seed {seed}"));
        let cluster = cluster.clone();
        let tally = thread.spawn(move || campaign::run(&Schedule::of(seed), &cluster)).ok()?.join().ok();
        match &tally {
            Some(_) => eprintln!("seed {seed} passed"),
            None => eprintln!("seed {seed} FAILED: {:?}", Schedule::of(seed)),
        }
        tally
    };
    std::iter::from_fn(|| seeds.lock().ok()?.next()).map(|seed| (seed, run(seed))).collect()
}
