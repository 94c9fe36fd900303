//! The segments that this process used last.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Segment;
use crate::domain::Id;

/// The bytes of one generation.
const ROOM: usize = 64 << 20;
/// What a map spends on an entry, which is much beside a segment of one memory.
const OVERHEAD: usize = 256;

/// A segment is asked for by the hash of its content, so nothing here can be stale.
#[derive(Default)]
pub(crate) struct Cache(Mutex<Generations>);

/// When the young one is full it becomes the old one, and what was not used in all that time is dropped.
#[derive(Default)]
struct Generations {
    young: HashMap<(Id, u64), Arc<Segment>>,
    old: HashMap<(Id, u64), Arc<Segment>>,
    bytes: usize,
}

impl Cache {
    pub(super) fn get(&self, entity: &Id, first: u64, stamp: i64) -> Option<Arc<Segment>> {
        let (mut all, key) = (self.open(), (entity.clone(), first));
        if let Some(segment) = all.old.remove(&key) {
            all.put(entity, segment);
        }
        all.young.get(&key).filter(|segment| segment.stamp == stamp).cloned()
    }

    pub(super) fn put(&self, entity: &Id, segment: Arc<Segment>) {
        self.open().put(entity, segment);
    }

    fn open(&self) -> MutexGuard<'_, Generations> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Generations {
    fn put(&mut self, entity: &Id, segment: Arc<Segment>) {
        let cost = |segment: &Segment| segment.size() + entity.len() + OVERHEAD;
        if self.bytes + cost(&segment) > ROOM {
            (self.old, self.bytes) = (std::mem::take(&mut self.young), 0);
        }
        let key = (entity.clone(), segment.first());
        self.old.remove(&key);
        self.bytes += cost(&segment);
        self.bytes -= self.young.insert(key, segment).map_or(0, |replaced| cost(&replaced));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fleet_of_entities_leaves_two_generations_and_keeps_the_one_in_use() {
        let (cache, segment) = (Cache::default(), Arc::new(Segment::default()));
        let entity = |n: usize| Id::new(&format!("{n:0500}")).unwrap();
        let fit = ROOM / (segment.size() + 500 + OVERHEAD);
        let busy = entity(0);
        for n in 0..2 * fit + 10 {
            cache.put(&entity(n), segment.clone());
            assert!(n % 1_000 > 0 || cache.get(&busy, 0, 0).is_some());
        }
        assert!(cache.get(&entity(1), 0, 0).is_none() && cache.get(&busy, 0, 1).is_none());
        let all = cache.open();
        assert!(all.young.len() + all.old.len() <= 2 * fit);
    }
}
