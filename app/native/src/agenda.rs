//! A queue by key, in which those with equal keys keep the order that they came in.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

pub struct Agenda<K, V> {
    heap: BinaryHeap<Entry<K, V>>,
    added: u64,
}

struct Entry<K, V> {
    key: K,
    serial: u64,
    value: V,
}

impl<K: Ord, V> Default for Agenda<K, V> {
    fn default() -> Self {
        Agenda { heap: BinaryHeap::new(), added: 0 }
    }
}

impl<K: Ord, V> Agenda<K, V> {
    pub fn add(&mut self, key: K, value: V) {
        self.added += 1;
        self.heap.push(Entry { key, serial: self.added, value });
    }

    pub fn first(&self) -> Option<&K> {
        self.heap.peek().map(|entry| &entry.key)
    }

    pub fn take_if(&mut self, is_wanted: impl FnOnce(&K) -> bool) -> Option<(K, V)> {
        let entry = PeekMut::pop(self.heap.peek_mut().filter(|entry| is_wanted(&entry.key))?);
        Some((entry.key, entry.value))
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.heap.iter().map(|entry| (&entry.key, &entry.value))
    }
}

/// Reversed, since the heap gives its greatest first.
impl<K: Ord, V> Ord for Entry<K, V> {
    fn cmp(&self, other: &Self) -> Ordering {
        (&other.key, other.serial).cmp(&(&self.key, self.serial))
    }
}

impl<K: Ord, V> PartialOrd for Entry<K, V> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<K, V> PartialEq for Entry<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.serial == other.serial
    }
}

impl<K, V> Eq for Entry<K, V> {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_keys_keep_their_order() {
        let mut agenda = Agenda::default();
        [(2, 'c'), (1, 'a'), (2, 'd'), (1, 'b'), (3, 'e')].into_iter().for_each(|(key, value)| agenda.add(key, value));
        let taken: String = std::iter::from_fn(|| agenda.take_if(|key| *key < 3)).map(|(_, value)| value).collect();
        assert_eq!((taken.as_str(), agenda.first()), ("abcd", Some(&3)));
    }
}
