//! The records of an export. `docs/storage.md` gives the bytes; released formats never change.

use std::io::{self, Read, Write};

const MAGIC: &[u8; 16] = b"steady export 1\n";
/// What Postgres can hold in one value.
const MAX_BYTES: u32 = 1 << 30;
const MAX_COLUMNS: u32 = 1600;

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    Bool(bool),
    Text(String),
    Bytes(Vec<u8>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Table {
        name: String,
        /// The highest id that it has handed out, which may be that of a deleted row.
        last_id: i64,
        columns: Vec<String>,
    },
    /// Of the table before it.
    Row(Vec<Cell>),
}

pub struct Writer<W>(W);

impl<W: Write> Writer<W> {
    /// `version` counts the migrations of the database that is exported.
    pub fn new(mut bytes: W, version: i64) -> io::Result<Self> {
        bytes.write_all(MAGIC)?;
        bytes.write_all(&version.to_le_bytes())?;
        Ok(Self(bytes))
    }

    pub fn write(&mut self, record: &Record) -> io::Result<()> {
        match record {
            Record::Table { name, last_id, columns } => {
                self.sized(b"T", name.as_bytes())?;
                self.tagged(b"", &last_id.to_le_bytes())?;
                self.tagged(b"", &(columns.len() as u32).to_le_bytes())?;
                columns.iter().try_for_each(|column| self.sized(b"", column.as_bytes()))
            }
            Record::Row(cells) => {
                self.0.write_all(b"R")?;
                cells.iter().try_for_each(|cell| self.cell(cell))
            }
        }
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.0.write_all(b"E")?;
        Ok(self.0)
    }

    fn cell(&mut self, cell: &Cell) -> io::Result<()> {
        match cell {
            Cell::Null => self.0.write_all(b"n"),
            Cell::Integer(value) => self.tagged(b"i", &value.to_le_bytes()),
            Cell::Real(value) => self.tagged(b"r", &value.to_le_bytes()),
            Cell::Bool(value) => self.0.write_all(if *value { b"t" } else { b"f" }),
            Cell::Text(value) => self.sized(b"s", value.as_bytes()),
            Cell::Bytes(value) => self.sized(b"b", value),
        }
    }

    fn tagged(&mut self, tag: &[u8], bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(tag)?;
        self.0.write_all(bytes)
    }

    fn sized(&mut self, tag: &[u8], bytes: &[u8]) -> io::Result<()> {
        self.tagged(tag, &(bytes.len() as u32).to_le_bytes())?;
        self.0.write_all(bytes)
    }
}

pub struct Reader<R> {
    bytes: R,
    pub version: i64,
    columns: Option<usize>,
}

fn invalid(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

impl<R: Read> Reader<R> {
    pub fn new(bytes: R) -> io::Result<Self> {
        let mut reader = Self { bytes, version: 0, columns: None };
        if reader.array()? != *MAGIC {
            return Err(invalid("it does not start as one"));
        }
        reader.version = i64::from_le_bytes(reader.array()?);
        Ok(reader)
    }

    /// `None` only at the end of a whole file.
    pub fn read(&mut self) -> io::Result<Option<Record>> {
        match (&self.array()?, self.columns) {
            (b"T", _) => {
                let name = self.text()?;
                let last_id = i64::from_le_bytes(self.array()?);
                let count = self.size(MAX_COLUMNS)?;
                let columns: Vec<_> = (0..count).map(|_| self.text()).collect::<Result<_, _>>()?;
                self.columns = Some(columns.len());
                Ok(Some(Record::Table { name, last_id, columns }))
            }
            (b"R", Some(count)) => {
                Ok(Some(Record::Row((0..count).map(|_| self.cell()).collect::<Result<_, _>>()?)))
            }
            // Reading on is also what makes a decompressor check its sum.
            (b"E", _) if self.bytes.read(&mut [0])? == 0 => Ok(None),
            _ => Err(invalid("a record is out of place")),
        }
    }

    fn cell(&mut self) -> io::Result<Cell> {
        Ok(match &self.array()? {
            b"n" => Cell::Null,
            b"i" => Cell::Integer(i64::from_le_bytes(self.array()?)),
            b"r" => Cell::Real(f64::from_le_bytes(self.array()?)),
            b"t" => Cell::Bool(true),
            b"f" => Cell::Bool(false),
            b"s" => Cell::Text(self.text()?),
            b"b" => Cell::Bytes(self.sized()?),
            _ => return Err(invalid("a value is of no known type")),
        })
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.bytes.read_exact(&mut bytes).map(|()| bytes)
    }

    fn size(&mut self, most: u32) -> io::Result<u32> {
        let size = u32::from_le_bytes(self.array()?);
        if size > most { Err(invalid("a size is past all limits")) } else { Ok(size) }
    }

    /// Memory grows with the bytes that are there, not with the size that is claimed.
    fn sized(&mut self) -> io::Result<Vec<u8>> {
        let size = self.size(MAX_BYTES)?;
        let mut bytes = Vec::with_capacity(size.min(1 << 16) as usize);
        if self.bytes.by_ref().take(size.into()).read_to_end(&mut bytes)? < size as usize {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(bytes)
    }

    fn text(&mut self) -> io::Result<String> {
        String::from_utf8(self.sized()?).map_err(|_| invalid("a text is not UTF-8"))
    }
}
