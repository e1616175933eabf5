//! Merges runs of packed items into the one order. An item stays packed until it is its turn.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use crate::message_pack::{self, Spoilt};
use crate::order::{PLACE_FIELDS, Place};

/// A run that has items left.
pub struct Run {
    pub inbox_offset: i64,
    pub bytes: Vec<u8>,
    head: Head,
    behind_head: usize,
}

/// The next item of a run.
struct Head {
    place: Place,
    fields: usize,
    start: usize,
    cargo: usize,
}

impl Head {
    fn at(start: usize, bytes: &[u8]) -> Result<Self, Spoilt> {
        let rest = &mut bytes.get(start..).ok_or(Spoilt)?;
        let fields = message_pack::array(rest)?;
        let place = Place::read(rest)?;
        if fields > PLACE_FIELDS {
            Ok(Head { place, fields, start, cargo: bytes.len() - rest.len() })
        } else {
            Err(Spoilt)
        }
    }
}

impl Run {
    fn from(&self, at: usize) -> &[u8] {
        self.bytes.get(at..).unwrap_or_default()
    }
}

/// No packed value is the start of another, so what follows the event never decides between two that differ.
impl Ord for Run {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_event = || self.from(self.head.cargo).cmp(other.from(other.head.cargo));
        self.head.place.cmp(&other.head.place).then_with(by_event)
    }
}

impl PartialOrd for Run {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Run {}

#[derive(Default)]
pub struct Merge(BinaryHeap<Reverse<Box<Run>>>);

impl Merge {
    /// Leaves out the items before `since`, which were handled before a restore.
    pub fn open(&mut self, inbox_offset: i64, bytes: Vec<u8>, since: i64) -> Result<(), Spoilt> {
        let rest = &mut bytes.as_slice();
        for behind_head in (0..message_pack::array(rest)?).rev() {
            let head = Head::at(bytes.len() - rest.len(), &bytes)?;
            if head.place.time >= since {
                self.0.push(Reverse(Box::new(Run { inbox_offset, bytes, head, behind_head })));
                break;
            }
            message_pack::skip(1, rest)?;
        }
        Ok(())
    }

    pub fn first(&self) -> Option<&Place> {
        self.0.peek().map(|Reverse(run)| &run.head.place)
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.0.iter().map(|Reverse(run)| &**run)
    }

    /// `read` gets the number of the first item's fields and their bytes, and must pass over just those.
    pub fn take<T, E: From<Spoilt>>(&mut self, read: impl FnOnce(usize, &mut &[u8]) -> Result<T, E>) -> Result<T, E> {
        let mut first = self.0.peek_mut().ok_or(Spoilt)?;
        let Reverse(run) = &mut *first;
        let rest = &mut run.from(run.head.start);
        message_pack::array(rest)?;
        let item = read(run.head.fields, rest)?;
        if run.behind_head == 0 {
            PeekMut::pop(first);
        } else {
            run.head = Head::at(run.bytes.len() - rest.len(), &run.bytes)?;
            run.behind_head -= 1;
        }
        Ok(item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::order::{DAWN, Offset};
    use crate::outbox::Outbox;

    /// Each item is a time, and an event of one byte.
    fn merged(senders: &[&[(i64, u8)]], since: i64) -> Vec<u8> {
        let mut merge = Merge::default();
        for items in senders {
            let mut outbox = Outbox::default();
            for &(time, event) in *items {
                let place = Place { time, lane: 0, offset: Offset::OfInput(0), path: Box::default(), channel: 0 };
                outbox.add(place, 1, &[event]);
            }
            outbox.into_runs(2).into_iter().for_each(|run| merge.open(0, run.items, since).unwrap());
        }
        let last_byte = |fields, rest: &mut &[u8]| message_pack::skip(fields, rest).map(|item| item[item.len() - 1]);
        std::iter::from_fn(|| merge.take(last_byte).ok()).collect()
    }

    #[test]
    fn items_come_in_order_whoever_sent_them() {
        assert_eq!(merged(&[&[(5, 4), (1, 1), (3, 3)], &[(3, 2), (9, 5)]], DAWN), [1, 2, 3, 4, 5]);
        assert_eq!(merged(&[&[(3, 3), (3, 2)], &[(9, 5), (5, 4), (1, 1)]], DAWN), [1, 2, 3, 4, 5]);
    }

    #[test]
    fn what_was_handled_is_left_out() {
        assert_eq!(merged(&[&[(1, 1), (2, 2), (2, 3), (3, 4)]], 3), [4]);
    }
}
