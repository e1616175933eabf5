//! An input begins with a schema. The rest is a record.

use rejoinder_native::binary::Datum;
use rejoinder_native::binary::avro::{self, Shape};
use rejoinder_native::binary::protobuf::{self, Field, Kind, Message};
use rejoinder_native::json::Bump;

const SHAPES: usize = 6;
const MESSAGES: usize = 3;
const FIELDS: usize = 3;
const UNKNOWN_FIELD: [u8; 3] = [0xf8, 0x7f, 1];

/// A record that is taken gives the same tree after it has been written again.
pub fn check_avro(input: &[u8]) {
    let Some((described, data)) = input.split_at_checked(3 * SHAPES) else { return };
    let schema: Vec<Shape> = described.chunks(3).map(shape).collect();
    let arena = Bump::new();
    let Ok(tree) = avro::parse(&schema, data, &arena) else { return };
    let mut written = Vec::new();
    write(&schema, 0, &tree, &mut written);
    assert!(written.len() <= data.len());
    assert_eq!(format!("{:?}", avro::parse(&schema, &written, &arena).unwrap()), format!("{tree:?}"));
    written.push(0);
    assert!(avro::parse(&schema, &written, &arena).is_err());
}

fn shape(described: &[u8]) -> Shape {
    let [one, other] = [described[1], described[2]].map(|byte| usize::from(byte) % SHAPES);
    match described[0] % 13 {
        0 => Shape::Null,
        1 => Shape::Boolean,
        2 => Shape::Whole,
        3 => Shape::Float,
        4 => Shape::Double,
        5 => Shape::Text,
        6 => Shape::Bytes,
        7 => Shape::Fixed { size: one },
        8 => Shape::Enum { symbols: one },
        9 => Shape::Union(vec![one, other]),
        10 => Shape::Record(vec![one, other]),
        11 => Shape::Array(one),
        _ => Shape::Map(one),
    }
}

fn write(schema: &[Shape], place: usize, datum: &Datum, out: &mut Vec<u8>) {
    match (&schema[place], *datum) {
        (Shape::Null, Datum::Absent) => {}
        (Shape::Boolean, Datum::Boolean(truth)) => out.push(truth.into()),
        (Shape::Whole | Shape::Enum { .. }, Datum::Whole(whole)) => write_long(whole, out),
        (Shape::Float, Datum::Single(real)) => out.extend(real.to_le_bytes()),
        (Shape::Double, Datum::Double(real)) => out.extend(real.to_le_bytes()),
        (Shape::Text, Datum::Text(bytes)) | (Shape::Bytes, Datum::Bytes(bytes)) => write_span(bytes, out),
        (Shape::Fixed { .. }, Datum::Bytes(bytes)) => out.extend(bytes),
        (Shape::Union(branches), Datum::Branch(index, held)) => {
            write_long(index as i64, out);
            write(schema, branches[index], held, out);
        }
        (Shape::Record(fields), Datum::Record(parts)) => {
            fields.iter().zip(parts).for_each(|(field, part)| write(schema, *field, part, out));
        }
        (Shape::Array(item), Datum::List(items)) => {
            write_block(items, out, |held, out| write(schema, *item, held, out))
        }
        (Shape::Map(item), Datum::Map(entries)) => write_block(entries, out, |entry, out| {
            let Datum::Record([Datum::Text(key), held]) = entry else { panic!("{entry:?} is no entry") };
            write_span(key, out);
            write(schema, *item, held, out);
        }),
        (shape, datum) => panic!("{datum:?} is no {shape:?}"),
    }
}

fn write_block(items: &[Datum], out: &mut Vec<u8>, write_item: impl Fn(&Datum, &mut Vec<u8>)) {
    if !items.is_empty() {
        write_long(items.len() as i64, out);
        items.iter().for_each(|item| write_item(item, out));
    }
    out.push(0);
}

fn write_span(bytes: &[u8], out: &mut Vec<u8>) {
    write_long(bytes.len() as i64, out);
    out.extend(bytes);
}

fn write_long(whole: i64, out: &mut Vec<u8>) {
    let mut rest = ((whole << 1) ^ (whole >> 63)) as u64;
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

/// A field that the schema lacks changes nothing, and each value fits its field.
pub fn check_protobuf(input: &[u8]) {
    let Some((described, data)) = input.split_at_checked(2 * FIELDS * MESSAGES) else { return };
    let schema: Vec<Message> = described.chunks(2 * FIELDS).enumerate().map(message).collect();
    let (arena, longer) = (Bump::new(), [&UNKNOWN_FIELD, data].concat());
    let parts = |data| match protobuf::parse(&schema, data, &arena) {
        Ok(Datum::Record(parts)) => Some(format!("{:?}", &parts[..FIELDS])),
        _ => None,
    };
    let Ok(tree) = protobuf::parse(&schema, data, &arena) else { return };
    assert_eq!(parts(data), parts(&longer));
    check_message(&schema, 0, &tree);
}

fn message((place, described): (usize, &[u8])) -> Message {
    let field = |(index, described): (usize, &[u8])| Field {
        number: [1, 2, 20][index],
        kind: Kind::numbered(usize::from(described[0]) % 18 + 1).unwrap(),
        message: usize::from(described[1] >> 2) % MESSAGES,
        is_repeated: described[1] & 1 == 1,
        oneof_bit: u64::from(described[1] & 2),
    };
    Message { fields: described.chunks(2).enumerate().map(field).collect(), is_map_entry: place == MESSAGES - 1 }
}

fn check_message(schema: &[Message], place: usize, datum: &Datum) {
    let Datum::Record(parts) = datum else { panic!("{datum:?} is no message") };
    for (field, part) in schema[place].fields.iter().zip(*parts) {
        let items = match part {
            Datum::Absent => &[],
            Datum::List(items) | Datum::Map(items) if field.is_repeated => *items,
            _ => std::slice::from_ref(part),
        };
        for item in items {
            match (field.kind, item) {
                (Kind::Message, _) => check_message(schema, field.message, item),
                (Kind::Text, Datum::Text(text)) => assert!(str::from_utf8(text).is_ok()),
                (Kind::Int32 | Kind::Sint32 | Kind::Enum, Datum::Whole(whole)) => {
                    assert!(i32::try_from(*whole).is_ok())
                }
                (Kind::Uint32 | Kind::Fixed32, Datum::Whole(whole)) => assert!(u32::try_from(*whole).is_ok()),
                (Kind::Uint64 | Kind::Fixed64, Datum::Whole(whole)) => assert!(*whole >= 0),
                (_, other) => assert!(!matches!(other, Datum::Absent | Datum::List(_) | Datum::Record(_))),
            }
        }
    }
}
