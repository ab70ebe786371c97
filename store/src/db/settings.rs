//! Values that belong to the whole server.

use super::value::args;
use crate::{Result, Store};

impl Store {
    /// Keeps `handle` unless the setting has a value already, and returns the value in force.
    pub async fn setting_or_insert(&self, name: &str, handle: &str) -> Result<String> {
        let mut db = self.pools.begin().await?;
        let insert = "INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        db.execute(insert, args![name, handle]).await?;
        let select = "SELECT value FROM settings WHERE name = $1";
        let value = db.one(select, args![name], |row| row.get("value")).await?;
        db.commit().await?;
        Ok(value)
    }
}
