//! Any pool of a client that has none of its own.

use std::fmt;
use std::ops::DerefMut;

use futures_util::future::BoxFuture;

use crate::clients::adapter::Pointer;
use crate::inbox::handler::BoxError;

/// Connections of tokio-postgres or diesel-async, from deadpool, bb8 or any other pool.
pub struct Connections<C> {
    pub(super) get:
        Box<dyn Fn() -> BoxFuture<'static, Result<Borrowed<C>, BoxError>> + Send + Sync>,
}

/// A connection that goes back to its pool when this is dropped.
pub type Borrowed<C> = Box<dyn Holder<C>>;

pub trait Holder<C>: Send {
    fn connection(&mut self) -> &mut C;
}

/// `C` itself, or a pointer that leads to it. `Via` only keeps the impls apart.
pub trait PointsTo<C, Via>: 'static {
    fn follow(&mut self) -> &mut C;
}

pub struct Itself;

impl<C: 'static> PointsTo<C, Itself> for C {
    fn follow(&mut self) -> &mut C {
        self
    }
}

impl<C, Via, P: DerefMut<Target: PointsTo<C, Via>> + 'static> PointsTo<C, Pointer<Via>> for P {
    fn follow(&mut self) -> &mut C {
        <P::Target as PointsTo<C, Via>>::follow(self)
    }
}

impl<C, T: Send> Holder<C> for (T, fn(&mut T) -> &mut C) {
    fn connection(&mut self) -> &mut C {
        self.1(&mut self.0)
    }
}

impl<C: 'static> Connections<C> {
    pub(super) fn new<P, F, T, E, Via>(
        pool: P,
        get: impl Fn(P) -> F + Send + Sync + 'static,
    ) -> Self
    where
        P: Clone + Send + Sync + 'static,
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: PointsTo<C, Via> + Send,
        E: Into<BoxError>,
    {
        let follow: fn(&mut T) -> &mut C = T::follow;
        Self {
            get: Box::new(move || {
                let got = get(pool.clone());
                Box::pin(async move { Ok(Box::new((got.await.map_err(Into::into)?, follow)) as _) })
            }),
        }
    }
}

impl<C> fmt::Debug for Connections<C> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Connections").finish_non_exhaustive()
    }
}
