//! Stored rows and batches are read without a panic, and what is merged once comes out in order the second time.

use rejoinder_native::merge::Merge;
use rejoinder_native::message_pack::{self, Spoilt};
use rejoinder_native::order::{PLACE_FIELDS, Place};
use rejoinder_native::outbox::Outbox;
use rejoinder_native::wakes::wake_of;

type Item = (Place, usize, Vec<u8>);

pub fn check(data: &[u8]) {
    wake_of(data);
    let mut items = merged([data.to_vec()]);
    let mut outbox = Outbox::default();
    items.iter().for_each(|(place, fields, cargo)| outbox.add(place.clone(), *fields, cargo));
    let again = merged(outbox.into_runs(3).into_iter().map(|run| run.items));
    items.sort_by(|one, other| one.0.cmp(&other.0));
    assert!(items.iter().map(|item| &item.0).eq(again.iter().map(|item| &item.0)));
}

fn merged(runs: impl IntoIterator<Item = Vec<u8>>) -> Vec<Item> {
    let mut merge = Merge::default();
    runs.into_iter().for_each(|run| merge.open(0, run, i64::MIN).unwrap_or_default());
    let read = |fields: usize, rest: &mut &[u8]| -> Result<Item, Spoilt> {
        let (place, fields) = (Place::read(rest)?, fields - PLACE_FIELDS);
        Ok((place, fields, message_pack::skip(fields, rest)?.to_vec()))
    };
    std::iter::from_fn(|| merge.take(read).ok()).collect()
}
