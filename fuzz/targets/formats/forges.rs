//! A forge's JSON, read into facts and then into checks.

use serde_json::Value;
use steady_core::derive::forge;
use steady_core::model::enums::ForgeKind;
use steady_core::model::time::Time;

#[path = "../../../server/src/forge/payloads.rs"]
mod payloads;


/// What `payloads` needs of the server's type of this name.
struct Repository {
    forge: ForgeKind,
    site: String,
}

impl Repository {
    fn web_url(&self) -> String {
        format!("{}/acme/kernels", self.site)
    }
}

/// Each line is read as every kind of object.
pub fn check(bytes: &[u8]) {
    let lines = bytes.split(|&byte| byte == b'\n');
    let objects: Vec<Value> = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
    for &forge in ForgeKind::ALL {
        let repository = Repository { forge, site: "https://git.example.org".into() };
        let mut reader = payloads::Reader::new(&repository);
        for object in &objects {
            for event in ["status", "push", "merge_group"] {
                let _ = reader.delivery(event, object);
            }
            reader.build(object, None);
            reader.job(object);
            reader.check(object);
            reader.task(object);
            reader.pull(object);
            reader.commit(object, Some("main"));
        }
        for (sha, (_, facts)) in &reader.update.commits {
            for check in forge::checks(forge, sha, facts, Some("main"), Time(0)) {
                assert!(!check.params.name().contains('\0'));
            }
        }
    }
}
