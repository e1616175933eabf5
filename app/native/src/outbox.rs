//! The items for one stage of one task, packed as they come and sorted when they leave.

use std::ops::Range;

use crate::message_pack::{Token, put};
use crate::order::{PLACE_FIELDS, Place};

#[derive(Default)]
pub struct Outbox {
    /// What each item has after its place.
    cargo: Vec<u8>,
    items: Vec<Item>,
}

struct Item {
    place: Place,
    fields: usize,
    cargo: Range<usize>,
}

/// A MessagePack array of items in their order.
pub struct PackedRun {
    pub earliest: i64,
    pub latest: i64,
    pub items: Vec<u8>,
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// `cargo` is that many packed `fields`: the event, and whatever follows it.
    pub fn add(&mut self, place: Place, fields: usize, cargo: &[u8]) {
        let start = self.cargo.len();
        self.cargo.extend_from_slice(cargo);
        self.items.push(Item { place, fields, cargo: start..self.cargo.len() });
    }

    fn cargo_of(&self, item: &Item) -> &[u8] {
        self.cargo.get(item.cargo.clone()).unwrap_or_default()
    }

    /// Places can be equal, as when a topic is read again from its beginning. The packed events then decide.
    pub fn into_runs(mut self, most_items: usize) -> Vec<PackedRun> {
        let mut items = std::mem::take(&mut self.items);
        items.sort_by(|one, other| {
            one.place.cmp(&other.place).then_with(|| self.cargo_of(one).cmp(self.cargo_of(other)))
        });
        items.chunks(most_items.max(1)).filter_map(|run| self.packed(run)).collect()
    }

    fn packed(&self, run: &[Item]) -> Option<PackedRun> {
        let mut items = Vec::new();
        put(&mut items, Token::Array(run.len()));
        for item in run {
            put(&mut items, Token::Array(PLACE_FIELDS + item.fields));
            item.place.write(&mut items);
            items.extend_from_slice(self.cargo_of(item));
        }
        Some(PackedRun { earliest: run.first()?.place.time, latest: run.last()?.place.time, items })
    }
}
