//! No bytes make the crate's readers panic. The first byte of an input chooses one.

#![no_main]

mod batches;
mod binary;
mod json;

use libfuzzer_sys::fuzz_target;
use rejoinder_native::frames::Frames;

fuzz_target!(|input: &[u8]| {
    let Some((choice, data)) = input.split_first() else { return };
    match choice % 8 {
        0 | 1 => binary::check_avro(data),
        2 | 3 => binary::check_protobuf(data),
        4 => check_frames(data),
        5 => batches::check(data),
        _ => json::check(data),
    }
});

fn check_frames(data: &[u8]) {
    let mut parts = data.split(|byte| *byte == b',');
    let record = parts.next().unwrap();
    let known: Vec<&[u8]> = parts.take(8).collect();
    let mut frames = Frames::default();
    known.iter().for_each(|frame| frames.insert(frame, frame.len()));
    let longest = known.iter().filter(|frame| record.starts_with(frame)).map(|frame| frame.len()).max();
    assert_eq!(frames.open(record), longest.as_ref().map(|length| (length, &record[*length..])));
}
