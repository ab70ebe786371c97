//! A budget for things that clients can hold for long. Nobody waits for it: when it is spent, the
//! oldest holders are cut off, so clients that stall cannot keep out those that do not.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use steady_service::locking::lock;
use tokio::sync::Notify;

#[derive(Clone)]
pub struct Budget {
    capacity: usize,
    holders: Arc<Mutex<Holders>>,
}

#[derive(Default)]
struct Holders {
    /// Oldest first.
    by_number: BTreeMap<u64, Holder>,
    next_number: u64,
    spent: usize,
}

struct Holder {
    cost: usize,
    cut_off: Arc<Notify>,
}

/// A part of a budget, given back when it is dropped.
pub struct Share {
    number: u64,
    holders: Arc<Mutex<Holders>>,
}

impl Budget {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, holders: Arc::default() }
    }

    /// Takes a share, even one larger than the budget. `cut_off` is notified if a later holder
    /// needs the room.
    pub fn take(&self, cost: usize, cut_off: &Arc<Notify>) -> Share {
        let mut holders = lock(&self.holders);
        holders.spent += cost;
        while holders.spent > self.capacity
            && let Some((_, oldest)) = holders.by_number.pop_first()
        {
            holders.spent -= oldest.cost;
            oldest.cut_off.notify_one();
        }
        let number = holders.next_number;
        holders.next_number += 1;
        holders.by_number.insert(number, Holder { cost, cut_off: cut_off.clone() });
        Share { number, holders: self.holders.clone() }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut holders = lock(&self.holders);
        if let Some(own) = holders.by_number.remove(&self.number) {
            holders.spent -= own.cost;
        }
    }
}
