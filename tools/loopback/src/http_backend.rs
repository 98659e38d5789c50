//! The server's side of the `http` backend. Each path is a state, and `PATH/lock` is its lock.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use serde_json::Value as Json;

use crate::{Reply, Request, Server};

/// Clones share their content.
#[derive(Clone, Default)]
pub struct States(Arc<Mutex<BTreeMap<String, Slot>>>);

#[derive(Clone, Default)]
pub struct Slot {
    pub text: Option<Vec<u8>>,
    pub lock: Option<Json>,
}

impl States {
    pub fn serve(&self) -> Server {
        let states = self.clone();
        Server::http(move |request| states.answer(request))
    }

    pub fn with<T>(&self, path: &str, work: impl FnOnce(&mut Slot) -> T) -> T {
        work(self.0.lock().unwrap().entry(path.into()).or_default())
    }

    /// Takes `LOCK` and `UNLOCK`, or `POST` and `DELETE` as GitLab does. A write must name the lock, if there is one.
    pub fn answer(&self, request: &Request) -> Reply {
        let digest = BASE64_STANDARD.encode(Md5::digest(&request.body));
        let is_whole = request.header("content-md5") == Some(&digest);
        let is_described = is_whole && request.header("content-type") == Some("application/json");
        if !is_described && !request.body.is_empty() {
            return Reply::status(400);
        }
        let of_lock = request.path.strip_suffix("/lock");
        self.with(of_lock.unwrap_or(&request.path), |slot| {
            let info = || serde_json::from_slice::<Json>(&request.body).unwrap();
            match (request.method.as_str(), of_lock.is_some(), slot.lock.clone()) {
                ("GET", false, _) => return slot.text.clone().map_or(Reply::status(404), Reply::ok),
                ("POST" | "PUT", false, lock) => match lock {
                    Some(lock) if lock["ID"].as_str() != request.parameter("ID").as_deref() => {
                        return Reply::json(lock).with_status(409);
                    }
                    _ => slot.text = Some(request.body.clone()),
                },
                ("DELETE", false, _) => slot.text = None,
                ("LOCK" | "POST", true, Some(lock)) => return Reply::json(lock).with_status(423),
                ("LOCK" | "POST", true, None) => slot.lock = Some(info()),
                ("UNLOCK" | "DELETE", true, Some(lock)) if lock["ID"] != info()["ID"] => {
                    return Reply::json(lock).with_status(409);
                }
                ("UNLOCK" | "DELETE", true, _) => slot.lock = None,
                _ => return Reply::status(405),
            }
            Reply::status(200)
        })
    }
}
