//! Quarantines, and the record of who changed them.

use steady_core::expectations::TargetPattern;
use steady_core::expectations::quarantine::{Action, Quarantine, QuarantineRecord};
use steady_core::model::ids::ProjectId;

use crate::db::Db;
use crate::db::value::{Row, args};
use crate::history::projects::next_revision;
use crate::{Result, Store};

const COLUMNS: &str = "project_id, test_id, place, reason, owner, since, expires, file";

fn read(row: &Row) -> Result<Quarantine> {
    Ok(Quarantine {
        test: row.get("test_id")?,
        place: TargetPattern::new(&row.get::<String>("place")?),
        reason: row.get("reason")?,
        owner: row.get("owner")?,
        since: row.get("since")?,
        expires: row.get("expires")?,
        file: row.get("file")?,
    })
}

async fn unreleased(db: &mut Db, project: ProjectId) -> Result<Vec<Quarantine>> {
    let sql = "SELECT * FROM quarantines WHERE project_id = $1";
    let mut all: Vec<Quarantine> = db.all(sql, args![project], read).await?;
    all.sort_by(|a, b| (a.expires, a.test, &a.place).cmp(&(b.expires, b.test, &b.place)));
    Ok(all)
}

async fn apply(db: &mut Db, project: ProjectId, event: &QuarantineRecord) -> Result<()> {
    let QuarantineRecord { action, by, at, quarantine } = event;
    let Quarantine { test, place, reason, owner, since, expires, file } = quarantine;
    let place = place.as_str();
    let sql = "DELETE FROM quarantines WHERE project_id = $1 AND test_id = $2 AND place = $3";
    db.execute(sql, args![project, test, place]).await?;
    if *action != Action::Released {
        let sql =
            format!("INSERT INTO quarantines ({COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)");
        db.execute(&sql, args![project, test, place, reason, owner, since, expires, file]).await?;
    }
    let sql = format!(
        "INSERT INTO quarantine_events ({COLUMNS}, action, actor, at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)"
    );
    db.execute(
        &sql,
        args![project, test, place, reason, owner, since, expires, file, action, by, at],
    )
    .await
    .map(drop)
}

impl Store {
    /// Expired ones too, until they are released. The first to expire comes first.
    pub async fn quarantines(&self, project: ProjectId) -> Result<Vec<Quarantine>> {
        unreleased(&mut self.pools.reader(), project).await
    }

    /// Newest first.
    pub async fn quarantine_events(&self, project: ProjectId) -> Result<Vec<QuarantineRecord>> {
        let sql = "SELECT * FROM quarantine_events WHERE project_id = $1 ORDER BY id DESC";
        let event = |row: &Row| {
            let action = row.get("action")?;
            let by = row.get("actor")?;
            let at = row.get("at")?;
            Ok(QuarantineRecord { action, by, at, quarantine: read(row)? })
        };
        self.pools.reader().all(sql, args![project], event).await
    }

    /// `decide` sees the quarantines under the project's lock. A change raises the project's
    /// revision, by which every server knows to judge again.
    pub async fn change_quarantines(
        &self,
        project: ProjectId,
        decide: impl FnOnce(&[Quarantine]) -> Vec<QuarantineRecord>,
    ) -> Result<Vec<QuarantineRecord>> {
        let (mut db, _) = self.lock_project(project).await?;
        let events = decide(&unreleased(&mut db, project).await?);
        for event in &events {
            apply(&mut db, project, event).await?;
        }
        if !events.is_empty() {
            next_revision(&mut db, project).await?;
        }
        db.commit().await?;
        Ok(events)
    }
}
