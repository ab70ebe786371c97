//! Keeps requests in a folder while the server is away, and sends them later.
//!
//! They are sent in order, and no new one overtakes them: a run would read as finished before its
//! earlier reports had come. A file is a line of JSON and then the body. It holds no token.

use std::fs;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use steady_core::model::enums::RunState;
use steady_core::model::params::Params;
use steady_core::text::format::count;
use steady_service::clock::now;

use crate::client::send::{NO_REPORT, Sender, Sent, ServerUnavailable, Stored};

const WAITING: &str = "upload";

#[derive(Serialize, Deserialize)]
struct Envelope {
    /// The project's address. A token is never sent to another.
    to: String,
    route: String,
    query: Vec<(String, String)>,
}

/// Sends requests, or else spools them if it has a folder.
pub struct Courier {
    sender: Sender,
    folder: Option<PathBuf>,
    is_away: bool,
    /// How many requests it has spooled.
    pub kept: usize,
}

impl Courier {
    pub fn new(sender: Sender, folder: Option<PathBuf>) -> Self {
        Self { sender, folder, is_away: false, kept: 0 }
    }

    /// `None` if it was spooled.
    pub async fn send(
        &mut self,
        route: &str,
        params: &Params,
        body: Vec<u8>,
    ) -> anyhow::Result<Option<Sent>> {
        let Some(folder) = self.folder.clone() else {
            return self.sender.send(route, params, body).await.map(Some);
        };
        if !self.is_away {
            match self.sender.send(route, params, body.clone()).await {
                Err(error) if error.is::<ServerUnavailable>() => self.note(&error),
                sent => return sent.map(Some),
            }
        }
        self.keep(&folder, route, params, &body).with_context(|| {
            format!("the server is away, and {} cannot keep the upload", folder.display())
        })?;
        Ok(None)
    }

    /// Like `send`, where a refusal is an error.
    pub async fn store(
        &mut self,
        route: &str,
        params: &Params,
        body: Vec<u8>,
    ) -> anyhow::Result<Option<Stored>> {
        self.send(route, params, body).await?.map(Sent::stored).transpose()
    }

    /// Records or ends a run without adding results.
    pub async fn store_nothing(&mut self, params: &Params) -> anyhow::Result<Option<Stored>> {
        self.store("reports", params, NO_REPORT.into()).await
    }

    /// Reports a failure to send, after which requests are spooled if the server is away.
    pub fn note(&mut self, error: &anyhow::Error) {
        eprintln!("warning: {error}");
        self.is_away |= error.is::<ServerUnavailable>();
    }

    fn keep(
        &mut self,
        folder: &Path,
        route: &str,
        params: &Params,
        body: &[u8],
    ) -> anyhow::Result<()> {
        let mut params = params.clone();
        // A run with no time of its own takes that of its arrival, and would pass for the newest.
        if params.started_at.or(params.queued_at).or(params.finished_at).is_none() {
            match params.state {
                Some(RunState::Queued) => params.queued_at = Some(now()),
                Some(RunState::Running) => params.started_at = Some(now()),
                _ => params.finished_at = Some(now()),
            }
        }
        let query = params.to_pairs().into_iter().map(|(name, value)| (name.into(), value));
        let envelope =
            Envelope { to: self.sender.url().into(), route: route.into(), query: query.collect() };
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", serde_json::to_string(&envelope)?)?;
        file.write_all(body)?;
        file.as_file().sync_all()?;
        let name = format!("{:015}-{:05}-{:08x}.{WAITING}", now().0, self.kept, fastrand::u32(..));
        file.persist(folder.join(name))?;
        #[cfg(unix)]
        File::open(folder)?.sync_all()?;
        self.kept += 1;
        Ok(())
    }

    /// Sends what waits for this server and project, and returns how many were stored.
    pub async fn send_waiting(&self) -> anyhow::Result<usize> {
        // An identity would put other jobs' requests into its own build.
        let may_send = !self.sender.has_identity();
        let Some(folder) = self.folder.as_ref().filter(|folder| may_send && folder.exists()) else {
            return Ok(0);
        };
        let listed = fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> =
            listed.with_context(|| format!("cannot read {}", folder.display()))?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == WAITING));
        paths.sort();
        let mut stored = 0;
        let mut for_others = 0;
        for path in paths {
            let (envelope, mut body) = match open(&path) {
                Ok(opened) => opened,
                // Another job on this machine has sent it.
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::InvalidData | ErrorKind::UnexpectedEof
                    ) =>
                {
                    set_aside(&path, &format!("it is no spooled upload: {error}"))?;
                    continue;
                }
                Err(error) => anyhow::bail!("cannot read {}: {error}", path.display()),
            };
            if envelope.to != self.sender.url() {
                for_others += 1;
                continue;
            }
            let mut bytes = Vec::new();
            body.read_to_end(&mut bytes)?;
            drop(body);
            match self.resend(envelope, bytes).await? {
                Sent::Stored(done) => {
                    done.refused.iter().for_each(|refusal| eprintln!("refused {refusal}"));
                    // Left behind, it would only be sent again, which changes nothing.
                    let _ = fs::remove_file(&path);
                    stored += 1;
                }
                Sent::Refused(why) => set_aside(&path, &why)?,
            }
        }
        if for_others > 0 {
            let others = count(for_others, "request");
            eprintln!(
                "note: {} also holds {others} for other servers or projects",
                folder.display()
            );
        }
        Ok(stored)
    }

    async fn resend(&self, envelope: Envelope, body: Vec<u8>) -> anyhow::Result<Sent> {
        let mut params = match Params::from_pairs(envelope.query) {
            Ok(params) => params,
            Err(why) => return Ok(Sent::Refused(why)),
        };
        let sent = self.sender.send(&envelope.route, &params, body).await?;
        // The run must not pass on its other requests alone.
        if let Sent::Refused(why) = &sent {
            super::note_refusals(&mut params, &mut why.lines().map(Into::into).collect());
            self.sender.send("reports", &params, NO_REPORT.into()).await?;
        }
        Ok(sent)
    }
}

fn open(path: &Path) -> std::io::Result<(Envelope, impl Read + use<>)> {
    let mut file = BufReader::new(File::open(path)?);
    let mut line = String::new();
    file.read_line(&mut line)?;
    Ok((serde_json::from_str(&line)?, file))
}

fn set_aside(path: &Path, why: &str) -> anyhow::Result<()> {
    let aside = path.with_extension("refused");
    eprintln!("warning: {} will not be sent again: {why}", aside.display());
    fs::rename(path, aside).with_context(|| format!("cannot rename {}", path.display()))
}
