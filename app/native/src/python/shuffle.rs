//! Puts an event into the outboxes of the partitions that need it. `kernel/routing.py` documents each field.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::gates::{Reading, Test, field, passes};
use super::keep_alives::KeepAlives;
use super::order::Hashes;
use super::outboxes::Outboxes;
use super::packing::{self, Object};
use crate::message_pack::{Token, put};
use crate::order::Place;

#[derive(FromPyObject)]
pub struct Shuffle {
    outboxes: Py<Outboxes>,
    hashes: Py<Hashes>,
    channel: i64,
    carried: Option<Vec<bool>>,
    groups: Vec<Group>,
}

#[derive(FromPyObject)]
struct Group {
    gate: Option<Test>,
    key: Reading,
    partitions: Option<Partitions>,
    keep_alives: Vec<Py<KeepAlives>>,
}

#[derive(FromPyObject)]
enum Partitions {
    Only(usize),
    Computed(Py<PyAny>),
}

/// Memory that is used again for each event.
#[derive(Default)]
pub struct Scratch {
    cargo: Vec<u8>,
    targets: Vec<Target>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Target {
    partition: usize,
    group: usize,
}

impl Shuffle {
    pub fn send(&self, place: &Place, event: &Object, scratch: &mut Scratch) -> PyResult<()> {
        let Scratch { cargo, targets } = scratch;
        targets.clear();
        for (number, group) in self.groups.iter().enumerate() {
            if passes(group.gate.as_ref(), event)? {
                self.for_each_partition(group, event, |partition| targets.push(Target { partition, group: number }))?;
            } else if !group.keep_alives.is_empty() {
                let key = group.key.of(event)?;
                for keep_alives in &group.keep_alives {
                    keep_alives.try_borrow_mut(event.py())?.note(&key, place.time)?;
                }
            }
        }
        if targets.is_empty() {
            return Ok(());
        }
        let mut outboxes = self.outboxes.try_borrow_mut(event.py())?;
        let pack = outboxes.pack.bind(event.py()).clone();
        cargo.clear();
        self.write_event(cargo, event, &pack)?;
        let (event_length, has_masks) = (cargo.len(), self.groups.len() > 1);
        targets.sort_unstable();
        for together in targets.chunk_by(|one, other| one.partition == other.partition) {
            let Some(Target { partition, .. }) = together.first() else { continue };
            if has_masks {
                cargo.truncate(event_length);
                write_mask(cargo, together, &pack)?;
            }
            outboxes.add(
                *partition,
                Place { channel: self.channel, ..place.clone() },
                1 + usize::from(has_masks),
                cargo,
            )?;
        }
        Ok(())
    }

    fn for_each_partition(&self, group: &Group, event: &Object, mut found: impl FnMut(usize)) -> PyResult<()> {
        match &group.partitions {
            None => {
                let partitions = self.outboxes.try_borrow(event.py())?.partitions;
                found(self.hashes.get().partition_of(&group.key.of(event)?, partitions)?);
            }
            Some(Partitions::Only(partition)) => found(*partition),
            Some(Partitions::Computed(function)) => {
                for partition in function.bind(event.py()).call1((event,))?.try_iter()? {
                    found(partition?.extract()?);
                }
            }
        }
        Ok(())
    }

    fn write_event(&self, cargo: &mut Vec<u8>, event: &Object, pack: &Object) -> PyResult<()> {
        let Some(carried) = &self.carried else { return packing::write(cargo, event, pack) };
        put(cargo, Token::Array(carried.len()));
        for (at, is_carried) in carried.iter().enumerate() {
            if *is_carried {
                packing::write(cargo, &field(event, at)?, pack)?;
            } else {
                put(cargo, Token::Nil);
            }
        }
        Ok(())
    }
}

/// A bit for each group that the event is sent for.
fn write_mask(cargo: &mut Vec<u8>, targets: &[Target], pack: &Object) -> PyResult<()> {
    if targets.iter().all(|target| target.group < i64::BITS as usize - 1) {
        put(cargo, Token::Whole(targets.iter().fold(0, |mask, target| mask | 1 << target.group)));
        return Ok(());
    }
    let (mut mask, one) = (0.into_bound_py_any(pack.py())?, 1.into_bound_py_any(pack.py())?);
    for target in targets {
        mask = mask.bitor(one.lshift(target.group)?)?;
    }
    packing::write(cargo, &mask, pack)
}
