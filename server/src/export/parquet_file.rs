//! One Parquet file, written a row group at a time. It appears whole or not at all.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use parquet::basic::{Compression, ZstdLevel};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;
use tempfile::NamedTempFile;

use super::columns::{COLUMNS, Column, ResultRow, RunFacts, schema};

/// What a row group may take in memory: about 200,000 passes.
const GROUP_BYTES: usize = 24 << 20;

pub struct ParquetFile {
    path: PathBuf,
    writer: SerializedFileWriter<NamedTempFile>,
    group: Vec<(Rc<RunFacts>, Vec<ResultRow>)>,
    group_bytes: usize,
    rows: u64,
}

impl ParquetFile {
    pub fn create(path: &Path) -> anyhow::Result<Self> {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        // Readers skip a name that starts with a dot. The default mode would hide it from other users.
        let draft =
            tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .build();
        let schema = parse_message_type(&schema())?;
        let writer = SerializedFileWriter::new(draft, schema.into(), properties.into())?;
        Ok(Self { path: path.into(), writer, group: Vec::new(), group_bytes: 0, rows: 0 })
    }

    pub fn add(&mut self, run: Rc<RunFacts>, rows: Vec<ResultRow>) -> Result<()> {
        let bytes = |row: &ResultRow| {
            size_of_val(row) + row.name.len() + row.message.as_ref().map_or(0, ByteArray::len)
        };
        self.group_bytes += size_of_val(&*run) + rows.iter().map(bytes).sum::<usize>();
        self.rows += rows.len() as u64;
        self.group.push((run, rows));
        if self.group_bytes >= GROUP_BYTES { self.write_group() } else { Ok(()) }
    }

    /// Returns how many rows it holds.
    pub fn finish(mut self) -> anyhow::Result<u64> {
        if !self.group.is_empty() {
            self.write_group()?;
        }
        let draft = self.writer.into_inner()?;
        draft.as_file().sync_all()?;
        draft.persist(&self.path)?;
        Ok(self.rows)
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        for (_, column) in &COLUMNS {
            let Some(mut out) = group.next_column()? else { break };
            for (run, rows) in &self.group {
                write_column(&mut out, column, run, rows)?;
            }
            out.close()?;
        }
        group.close()?;
        self.group.clear();
        self.group_bytes = 0;
        Ok(())
    }
}

fn write_column(
    out: &mut SerializedColumnWriter<'_>,
    column: &Column,
    run: &RunFacts,
    rows: &[ResultRow],
) -> Result<()> {
    use std::iter::repeat_n;
    let count = rows.len();
    match *column {
        Column::RunText(of) => {
            write::<ByteArrayType>(out, repeat_n(of(run).map(Into::into), count))
        }
        Column::RunNumber(of) => write::<Int64Type>(out, repeat_n(of(run), count)),
        Column::RunFlag(of) => write::<BoolType>(out, repeat_n(Some(of(run)), count)),
        Column::RunTime(of) => write::<Int64Type>(out, repeat_n(Some(of(run)), count)),
        Column::Text(of) => write::<ByteArrayType>(out, rows.iter().map(of)),
        Column::Real(of) => write::<DoubleType>(out, rows.iter().map(of)),
    }
}

fn write<T: DataType>(
    out: &mut SerializedColumnWriter<'_>,
    values: impl Iterator<Item = Option<T::T>>,
) -> Result<()> {
    let mut are_present = Vec::new();
    let values = values.inspect(|value| are_present.push(i16::from(value.is_some())));
    let present = Vec::from_iter(values.flatten());
    out.typed::<T>().write_batch(&present, Some(&are_present), None).map(drop)
}
