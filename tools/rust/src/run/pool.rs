//! A fork-join thread pool like the shim's, so that the crate needs no C compiler.
//!
//! A loop's indices are dealt out in one share for each worker. A worker that has finished its own
//! takes from the others'. It reads what the loop is only after it has claimed an index, and a loop
//! cannot end while a claim is open, so nobody waits for a worker that is asleep.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::abi::{Executor, Task};
use crate::{Error, Result};

const YIELD_AFTER: Duration = Duration::from_micros(50);
const SLEEP_AFTER: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
struct Work {
    task: Task,
    closure: *mut c_void,
    /// The index after the share's last.
    end: usize,
}

#[derive(Default)]
#[repr(align(128))]
struct Share {
    unclaimed: AtomicUsize,
    unfinished: AtomicUsize,
    work: UnsafeCell<Option<Work>>,
}

// SAFETY: `work` is written only between loops and read only under a claim. A model's tasks are
// made to run on any thread.
unsafe impl Send for Share {}
unsafe impl Sync for Share {}

struct Team {
    shares: Vec<Share>,
    is_stopping: AtomicBool,
}

impl Team {
    /// Runs tasks until none is left to claim, beginning with the worker's own share.
    fn work(&self, worker: usize) {
        let (before, own_and_after) = self.shares.split_at(worker);
        for share in own_and_after.iter().chain(before) {
            let claim = || share.unclaimed.fetch_update(Acquire, Relaxed, |n| n.checked_sub(1));
            let mut finished = 0;
            while let Ok(left) = claim() {
                let work = unsafe { *share.work.get() }.expect("a share with indices has work");
                unsafe { (work.task)(work.closure, work.end - left, worker) };
                finished += 1;
            }
            if finished > 0 {
                share.unfinished.fetch_sub(finished, Release);
            }
        }
    }

    /// The life of a worker's thread.
    fn serve(&self, worker: usize) {
        let is_stopping = || self.is_stopping.load(Acquire);
        let is_needed = || self.shares[worker].unclaimed.load(Relaxed) > 0 || is_stopping();
        while !is_stopping() {
            self.work(worker);
            if !spin_until(is_needed, SLEEP_AFTER) {
                thread::park();
            }
        }
    }
}

/// Returns whether the condition came true within `limit`.
fn spin_until(condition: impl Fn() -> bool, limit: Duration) -> bool {
    let start = Instant::now();
    while !condition() {
        match start.elapsed() {
            waited if waited > limit => return false,
            waited if waited > YIELD_AFTER => thread::yield_now(),
            _ => std::hint::spin_loop(),
        }
    }
    true
}

pub struct Pool {
    team: Arc<Team>,
    threads: Vec<JoinHandle<()>>,
}

impl Pool {
    /// The thread that runs a model is one of the `workers`.
    pub fn new(workers: usize) -> Result<Self> {
        const MOST_WORKERS: usize = 4096;
        if workers > MOST_WORKERS {
            return Err(Error::NoMemory);
        }
        let team = Arc::new(Team {
            shares: (0..workers).map(|_| Share::default()).collect(),
            is_stopping: AtomicBool::new(false),
        });
        let mut pool = Self { team, threads: Vec::new() };
        for worker in 1..workers {
            let team = Arc::clone(&pool.team);
            let thread = thread::Builder::new().spawn(move || team.serve(worker));
            pool.threads.push(thread.map_err(|_| Error::NoMemory)?);
        }
        Ok(pool)
    }

    /// It is valid until the pool moves, for one loop at a time.
    pub fn executor(&self) -> Executor {
        Executor {
            parallel_for,
            state: (self as *const Self).cast(),
            workers: self.team.shares.len(),
        }
    }
}

unsafe extern "C" fn parallel_for(
    pool: *const c_void,
    count: usize,
    task: Task,
    closure: *mut c_void,
) {
    let Pool { team, threads } = &*pool.cast::<Pool>();
    let (workers, mut end) = (team.shares.len(), 0);
    for (worker, share) in team.shares.iter().enumerate() {
        let size = count / workers + usize::from(worker < count % workers);
        end += size;
        *share.work.get() = Some(Work { task, closure, end });
        share.unfinished.store(size, Relaxed);
        share.unclaimed.store(size, Release);
    }
    for thread in threads.iter().take(count.saturating_sub(1)) {
        thread.thread().unpark();
    }
    team.work(0);
    let is_done = |share: &Share| share.unfinished.load(Acquire) == 0;
    spin_until(|| team.shares.iter().all(is_done), Duration::MAX);
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.team.is_stopping.store(true, Release);
        for thread in self.threads.drain(..) {
            thread.thread().unpark();
            thread.join().expect("a worker does not panic");
        }
    }
}
