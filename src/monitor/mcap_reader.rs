//! Reads the two channels of an MCAP file that may be damaged anywhere.
//!
//! The `mcap` crate's readers allocate whatever a length field asks for, and stop at the first error. Here memory
//! grows only with the bytes that are really there, and reading continues at the next intact chunk.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use mcap::MAGIC;
use mcap::records::op;

use super::part::{SNAPSHOTS, STEPS};

/// The size of a record's opcode and length.
const PREFIX: usize = 9;
/// The size of a message's channel, sequence number and two times.
const MESSAGE_HEADER: usize = 22;
/// The compression field of the recorder's chunks, and where it is in the record.
const LZ4: &[u8] = b"\x03\0\0\0lz4";
const COMPRESSION_AT: usize = PREFIX + 28;
/// The maximum size of a chunk after decompression.
const MAX_CHUNK_BYTES: u64 = 512 << 20;

/// The channel of a message.
#[derive(Clone, Copy)]
pub(super) enum RecordingChannel {
    Snapshot,
    Step,
}

/// A place in a file, from which reading can be resumed.
#[derive(Clone, Copy, Default)]
pub(super) struct McapPosition {
    /// The offset of a chunk in the file, and that of a record in the chunk.
    chunk: u64,
    record: usize,
    /// Indexed by [`RecordingChannel`].
    channels: [Option<u16>; 2],
}

pub(super) struct McapReader {
    file: BufReader<File>,
    length: u64,
    pub position: McapPosition,
    /// The records of the current chunk. A record outside a chunk is treated as a chunk of its own.
    records: Vec<u8>,
    /// Where the next chunk is looked for, unless the data has ended.
    next: Option<u64>,
    pub starts_with_magic: bool,
    pub ends_with_magic: bool,
    /// Why a part of the file was first skipped.
    pub damage: Option<String>,
}

impl McapReader {
    /// Reads the first `length` bytes of a file, from `position` on.
    pub fn open(path: &Path, length: u64, position: McapPosition) -> io::Result<Self> {
        let mut reader = Self {
            file: BufReader::new(File::open(path)?),
            length,
            position,
            records: Vec::new(),
            next: Some(position.chunk.max(MAGIC.len() as u64)),
            starts_with_magic: false,
            ends_with_magic: false,
            damage: None,
        };
        reader.starts_with_magic = MAGIC.starts_with(&reader.bytes(0, MAGIC.len() as u64)?);
        let end = length.saturating_sub(MAGIC.len() as u64);
        reader.ends_with_magic = end > 0 && reader.bytes(end, MAGIC.len() as u64)? == MAGIC;
        reader.read_chunk()?;
        reader.position.record = position.record;
        Ok(reader)
    }

    /// The next message. It stays the next one until [`McapReader::advance`].
    pub fn peek(&mut self) -> io::Result<Option<(RecordingChannel, &[u8])>> {
        let channel = loop {
            let Some((opcode, body)) = self.record() else {
                if self.position.record < self.records.len() {
                    self.note_damage("a record is malformed");
                }
                if !self.read_chunk()? {
                    return Ok(None);
                }
                continue;
            };
            let id = integer::<2>(body, 0).map(|id| id as u16);
            let topic = integer::<4>(body, 4).and_then(|length| body.get(8..)?.get(..length as usize));
            match opcode {
                op::MESSAGE if id.is_some() && id == self.position.channels[0] => {
                    break RecordingChannel::Snapshot;
                }
                op::MESSAGE if id.is_some() && id == self.position.channels[1] => {
                    break RecordingChannel::Step;
                }
                op::CHANNEL if topic == Some(SNAPSHOTS.as_bytes()) => self.position.channels[0] = id,
                op::CHANNEL if topic == Some(STEPS.as_bytes()) => self.position.channels[1] = id,
                _ => {}
            }
            self.advance();
        };
        Ok(self.record().map(|(_, body)| (channel, body.get(MESSAGE_HEADER..).unwrap_or_default())))
    }

    /// Moves past the current record.
    pub fn advance(&mut self) {
        self.position.record += self.record().map_or(0, |(_, body)| PREFIX + body.len());
    }

    /// Keeps `cause`, unless there was damage before.
    pub fn note_damage(&mut self, cause: impl ToString) {
        self.damage.get_or_insert_with(|| cause.to_string());
    }

    /// The opcode and the body of the current record.
    fn record(&self) -> Option<(u8, &[u8])> {
        let rest = self.records.get(self.position.record..)?;
        let length = usize::try_from(integer::<8>(rest, 1)?).ok()?;
        Some((rest[0], rest[PREFIX..].get(..length)?))
    }

    /// Loads the next intact chunk. Returns false if there is none.
    fn read_chunk(&mut self) -> io::Result<bool> {
        let Some(mut at) = self.next.take() else { return Ok(false) };
        // A wrong length may lead past good chunks, so a search starts from the last place that is certain.
        let mut certain = at;
        loop {
            let error = match self.read_record(at) {
                Ok((op::DATA_END, ..)) => match self.find_chunk(certain)? {
                    None => return Ok(false),
                    Some(_) => malformed(),
                },
                Ok((_, end, Some(records))) => {
                    (self.records, self.next) = (records, Some(end));
                    (self.position.chunk, self.position.record) = (at, 0);
                    return Ok(true);
                }
                Ok((_, end, None)) => {
                    at = end;
                    continue;
                }
                Err(error) => error,
            };
            let found = self.find_chunk(certain + u64::from(at == certain))?;
            if error.kind() != ErrorKind::UnexpectedEof {
                self.note_damage(error);
            } else if found.is_some_and(|found| found != at) || self.ends_with_magic {
                self.note_damage(malformed());
            }
            let Some(found) = found else { return Ok(false) };
            (at, certain) = (found, found);
        }
    }

    /// A record's opcode, its end, and what it adds to the channels. Fails with `UnexpectedEof` if the file ends in it.
    fn read_record(&mut self, at: u64) -> io::Result<(u8, u64, Option<Vec<u8>>)> {
        let head = self.bytes(at, 64)?;
        let end = integer::<8>(&head, 1).and_then(|length| length.checked_add(at + PREFIX as u64));
        let end = end.filter(|end| *end <= self.length).ok_or(ErrorKind::UnexpectedEof)?;
        let records = match head[0] {
            op::CHUNK => Some(self.decompress(&head, at, end)?),
            _ if is_lz4_chunk(&head) => return Err(malformed()),
            op::CHANNEL | op::MESSAGE => Some(self.bytes(at, end - at)?),
            op::HEADER..=op::DATA_END | 0x80.. => None,
            _ => return Err(malformed()),
        };
        Ok((head[0], end, records))
    }

    fn decompress(&mut self, head: &[u8], at: u64, end: u64) -> io::Result<Vec<u8>> {
        let size = integer::<8>(head, PREFIX + 16).filter(|size| *size <= MAX_CHUNK_BYTES);
        let (size, crc) = size.zip(integer::<4>(head, PREFIX + 24)).ok_or_else(malformed)?;
        let name_length = integer::<4>(head, COMPRESSION_AT).ok_or_else(malformed)?;
        // After the name comes the compressed size.
        let start = at + COMPRESSION_AT as u64 + 4 + name_length + 8;
        self.file.seek(SeekFrom::Start(start))?;
        let data = (&mut self.file).take(end.checked_sub(start).ok_or_else(malformed)?);
        let mut records = Vec::new();
        match name_length {
            0 => data.take(size).read_to_end(&mut records)?,
            _ if is_lz4_chunk(head) => lz4::Decoder::new(data)?.take(size).read_to_end(&mut records)?,
            _ => return Err(io::Error::other("a chunk has another compression than lz4")),
        };
        // A checksum of 0 means that there is none.
        if records.len() as u64 != size || (crc != 0 && crc != u64::from(crc32fast::hash(&records))) {
            return Err(io::Error::other("a chunk does not match its size or checksum"));
        }
        Ok(records)
    }

    /// The first offset from `from` on that looks like the start of one of the recorder's chunks.
    fn find_chunk(&mut self, from: u64) -> io::Result<Option<u64>> {
        const STRIDE: usize = 1 << 16;
        const SIZE_AT: usize = COMPRESSION_AT + LZ4.len();
        const HEAD: usize = SIZE_AT + 8;
        // The summary names the compression too, so the two lengths must also agree.
        let is_chunk = |head: &[u8]| {
            let length = || integer::<8>(head, SIZE_AT)?.checked_add((HEAD - PREFIX) as u64);
            head[0] == op::CHUNK && is_lz4_chunk(head) && integer::<8>(head, 1) == length()
        };
        for start in (from..self.length).step_by(STRIDE) {
            let bytes = self.bytes(start, (STRIDE + HEAD) as u64)?;
            if let Some(found) = bytes.windows(HEAD).position(is_chunk) {
                return Ok(Some(start + found as u64));
            }
        }
        Ok(None)
    }

    /// Up to `count` bytes of the file.
    fn bytes(&mut self, at: u64, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file.seek(SeekFrom::Start(at))?;
        (&mut self.file).take(count.min(self.length.saturating_sub(at))).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

fn is_lz4_chunk(head: &[u8]) -> bool {
    head.get(COMPRESSION_AT..).is_some_and(|field| field.starts_with(LZ4))
}

/// The little-endian integer of `N` bytes at `at`.
fn integer<const N: usize>(bytes: &[u8], at: usize) -> Option<u64> {
    let field: &[u8; N] = bytes.get(at..)?.first_chunk()?;
    Some(field.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)))
}

fn malformed() -> io::Error {
    io::Error::other("a record is malformed")
}
