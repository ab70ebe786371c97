//! Changes the files inside an archive, at any depth that the server unpacks.

use std::io;
use std::io::{Cursor, Read};

use steady_service::config::Limits;
use steady_service::ingest::unpack::{GZIP, MAX_LAYERS, ZSTD, is_tar};

/// Gives a file's new bytes, or `None` to leave it.
type Change<'a> = &'a dyn Fn(&[u8]) -> Option<Vec<u8>>;

struct Entry {
    name: String,
    bytes: Vec<u8>,
}

/// `None` if nothing changed, or the archive is damaged or too large, which the server will say.
/// The server tells formats by their bytes, so a changed archive is simply a tar, or the file itself.
pub fn rewrite(bytes: &[u8], change: Change<'_>) -> Option<Vec<u8>> {
    Rewriter { change, bytes_left: Limits::default().report_bytes }.file(bytes, 0).ok()?
}

struct Rewriter<'a> {
    change: Change<'a>,
    bytes_left: u64,
}

impl Rewriter<'_> {
    fn file(&mut self, bytes: &[u8], layer: usize) -> io::Result<Option<Vec<u8>>> {
        let unpacked = match bytes {
            _ if layer > MAX_LAYERS => return Ok(None),
            _ if bytes.starts_with(GZIP) => self.read(flate2::read::MultiGzDecoder::new(bytes))?,
            _ if bytes.starts_with(ZSTD) => self.read(zstd::Decoder::new(bytes)?)?,
            [b'P', b'K', 3 | 5, ..] => {
                let entries = self.zip_entries(bytes)?;
                return self.archive(entries, layer + 1);
            }
            _ if is_tar(bytes) => {
                let entries = self.tar_entries(bytes)?;
                return self.archive(entries, layer + 1);
            }
            _ => return Ok((self.change)(bytes)),
        };
        self.file(&unpacked, layer + 1)
    }

    fn read(&mut self, from: impl Read) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.bytes_left -= from.take(self.bytes_left).read_to_end(&mut bytes)? as u64;
        if self.bytes_left == 0 { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
    }

    fn zip_entries(&mut self, bytes: &[u8]) -> io::Result<Vec<Entry>> {
        let mut zip = zip::ZipArchive::new(Cursor::new(bytes))?;
        let mut entries = Vec::new();
        for index in 0..zip.len() {
            let entry = zip.by_index(index)?;
            if !entry.is_dir() {
                let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
                entries.push(Entry { name, bytes: self.read(entry)? });
            }
        }
        Ok(entries)
    }

    fn tar_entries(&mut self, bytes: &[u8]) -> io::Result<Vec<Entry>> {
        let mut tar = tar::Archive::new(bytes);
        let mut entries = Vec::new();
        for entry in tar.entries()? {
            let entry = entry?;
            if entry.header().entry_type().is_file() {
                let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                entries.push(Entry { name, bytes: self.read(entry)? });
            }
        }
        // Without its second closing block it is cut off, and must not be made whole.
        tar.into_inner().read_exact(&mut [0; 512])?;
        Ok(entries)
    }

    fn archive(&mut self, mut entries: Vec<Entry>, layer: usize) -> io::Result<Option<Vec<u8>>> {
        let mut is_changed = false;
        for entry in &mut entries {
            if let Ok(Some(changed)) = self.file(&entry.bytes, layer) {
                entry.bytes = changed;
                is_changed = true;
            }
        }
        if !is_changed {
            return Ok(None);
        }
        let mut tar = tar::Builder::new(Vec::new());
        for Entry { name, bytes } in entries {
            let parts = name.split('/').filter(|part| !matches!(*part, "" | "." | ".."));
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            tar.append_data(&mut header, Vec::from_iter(parts).join("/"), &bytes[..])?;
        }
        tar.into_inner().map(Some)
    }
}
