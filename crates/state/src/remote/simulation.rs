//! A store in memory that fails on request, and keeps a picture of itself after each write.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::{RemoteBackend, Segments, Store, StoreError, Stored, Tag};
use crate::LockInfo;

#[derive(Clone, Debug, Default)]
pub struct Content {
    pub state: Stored,
    pub segments: BTreeMap<String, Vec<u8>>,
    pub lock: Option<LockInfo>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Room {
    #[default]
    Plenty,
    Nowhere,
    /// For so many segments. The rest are denied.
    Only(usize),
}

#[derive(Default)]
pub struct Inner {
    pub content: Content,
    pub room: Room,
    pub requests: usize,
    pub failing: Range<usize>,
    /// A request that fails is carried out first.
    pub loses_answers: bool,
    /// Only the first one is.
    pub loses_first_answer: bool,
    /// A request that fails panics.
    pub panics: bool,
    pub denies_deletion: bool,
    pub denies_reading_segments: bool,
    /// The most bytes in one object.
    pub limit: Option<usize>,
    pub lapses: u32,
    /// That of each state that was sent.
    pub serials: Vec<u64>,
    pub images: Vec<Content>,
}

impl Inner {
    fn check_size(&self, text: &[u8]) -> Result<(), StoreError> {
        if self.limit.is_some_and(|limit| text.len() > limit) {
            Err(StoreError::TooLarge("413".into()))
        } else {
            Ok(())
        }
    }
}

#[derive(Default)]
pub struct Simulation(pub Mutex<Inner>);

impl Simulation {
    pub fn new(inner: Inner) -> (Arc<Simulation>, RemoteBackend) {
        let store = Arc::new(Simulation(Mutex::new(inner)));
        (store.clone(), RemoteBackend { snapshot_interval: Duration::MAX, ..RemoteBackend::new(store) })
    }

    /// As a program that knows nothing of journals does it.
    pub fn overwrite(&self, text: Vec<u8>) {
        self.0.lock().content.state = Stored { text: Some(text), tag: Tag(Some(uuid::Uuid::new_v4().to_string())) };
    }

    fn request<T>(
        &self,
        writes: bool,
        work: impl FnOnce(&mut Inner) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let inner = &mut *self.0.lock();
        let fails = inner.failing.contains(&inner.requests);
        inner.requests += 1;
        let result =
            (!fails || inner.loses_answers || std::mem::take(&mut inner.loses_first_answer)).then(|| work(inner));
        inner.images.extend(writes.then(|| inner.content.clone()));
        assert!(!(fails && inner.panics), "a bug in the store");
        result.filter(|_| !fails).unwrap_or_else(|| Err(StoreError::Failed("the connection was dropped".into())))
    }
}

impl Store for Simulation {
    fn place(&self) -> String {
        "memory:state".into()
    }

    fn get(&self) -> Result<Stored, StoreError> {
        self.request(false, |inner| Ok(inner.content.state.clone()))
    }

    fn put(&self, text: &[u8], expected: &Tag) -> Result<Tag, StoreError> {
        self.0.lock().serials.extend(crate::decode(text).ok().map(|state| state.serial));
        self.request(true, |inner| {
            inner.check_size(text)?;
            if inner.content.state.tag != *expected {
                return Err(StoreError::Changed);
            }
            inner.content.state = Stored { text: Some(text.into()), tag: Tag(Some(inner.requests.to_string())) };
            Ok(inner.content.state.tag.clone())
        })
    }

    fn delete(&self) -> Result<(), StoreError> {
        self.request(true, |inner| {
            inner.content.state = Stored::default();
            Ok(())
        })
    }

    fn lock(&self, info: &LockInfo) -> Result<String, StoreError> {
        self.request(false, |inner| match &inner.content.lock {
            Some(holder) => Err(StoreError::Locked(Some(holder.clone().into()))),
            None => Ok(inner.content.lock.insert(info.clone()).id.clone()),
        })
    }

    fn holds(&self, id: &str) -> Result<bool, StoreError> {
        // It runs beside other requests, so it has no number among them.
        Ok(self.0.lock().content.lock.as_ref().is_some_and(|holder| holder.id == id))
    }

    fn lapses(&self) -> u32 {
        self.0.lock().lapses
    }

    fn unlock(&self, id: &str) -> Result<(), StoreError> {
        self.request(false, |inner| {
            inner.content.lock.take_if(|holder| holder.id == id);
            inner.content.lock.clone().map_or(Ok(()), |holder| Err(StoreError::Locked(Some(holder.into()))))
        })
    }

    fn segments(&self) -> Option<&dyn Segments> {
        (self.0.lock().room != Room::Nowhere).then_some(self)
    }
}

impl Segments for Simulation {
    fn place(&self, name: &str) -> String {
        format!("memory:journal/{name}")
    }

    fn list(&self) -> Result<Vec<String>, StoreError> {
        self.request(false, |inner| Ok(inner.content.segments.keys().rev().cloned().collect()))
    }

    fn get(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        self.request(false, |inner| match inner.denies_reading_segments {
            true => Err(StoreError::Denied("403".into())),
            false => Ok(inner.content.segments.get(name).cloned()),
        })
    }

    fn put(&self, name: &str, text: &[u8]) -> Result<(), StoreError> {
        self.request(true, |inner| {
            inner.check_size(text)?;
            if let Room::Only(left) = &mut inner.room {
                *left = left.checked_sub(1).ok_or(StoreError::Denied("403".into()))?;
            }
            inner.content.segments.insert(name.into(), text.into());
            Ok(())
        })
    }

    fn delete(&self, name: &str) -> Result<(), StoreError> {
        self.request(true, |inner| {
            if inner.denies_deletion {
                return Err(StoreError::Denied("403".into()));
            }
            inner.content.segments.remove(name);
            Ok(())
        })
    }
}
