//! Picks the gRPC service by path. Serving straight on hyper spares each call tonic's layers.

use std::convert::Infallible;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::body::Body;
use tonic::server::NamedService;
use tonic_health::pb::health_server::HealthServer;

use super::auth::web::refuse_web_pages;
use super::grpc::{self, Methods, Reply, Request};
use super::health::Health;
use super::{MAX_MESSAGE_BYTES, Role, Tokens};
use crate::service::Service;
use crate::wire::{DESCRIPTORS, rpc};

struct Route {
    name: &'static str,
    /// The role that it needs, if it is not open to all.
    role: Option<Role>,
    call: Box<dyn Fn(Request) -> Reply + Send + Sync>,
}

#[derive(Clone)]
pub struct Router {
    routes: Arc<[Route]>,
    tokens: Arc<Tokens>,
    /// Browsers speak HTTP/2 only over TLS, and tonic takes any content type.
    browsers_can_call: bool,
}

impl Router {
    pub fn new(
        service: &Service,
        tokens: Arc<Tokens>,
        is_tls: bool,
        draining: &CancellationToken,
    ) -> Result<Self, tonic_reflection::server::Error> {
        let methods = Methods::new(service.clone(), draining.clone());
        let own = |name, role| {
            let methods = methods.clone();
            Route {
                name,
                role: Some(role),
                call: Box::new(move |request| methods.call(request)),
            }
        };
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let (caller, most) = (Some(Role::Caller), MAX_MESSAGE_BYTES);
        let routes = [
            own(rpc::QUOTA_SERVICE, Role::Caller),
            own(rpc::ADMIN_SERVICE, Role::Admin),
            health(service, draining),
            route(
                caller,
                reflection().build_v1()?.max_decoding_message_size(most),
            ),
            route(
                caller,
                reflection()
                    .build_v1alpha()?
                    .max_decoding_message_size(most),
            ),
        ];
        Ok(Self {
            routes: Arc::new(routes),
            tokens,
            browsers_can_call: is_tls,
        })
    }

    pub fn health_only(service: &Service, draining: &CancellationToken) -> Self {
        Self {
            routes: Arc::new([health(service, draining)]),
            tokens: Arc::default(),
            browsers_can_call: false,
        }
    }

    fn admit(&self, request: &mut Request) -> Result<&Route, Status> {
        let path = request.uri().path().get(1..).unwrap_or_default();
        let is_in = |route: &&Route| {
            path.strip_prefix(route.name)
                .is_some_and(|rest| rest.starts_with('/'))
        };
        let route = self.routes.iter().find(is_in);
        let route = route.ok_or_else(|| self.no_such_service())?;
        if self.browsers_can_call {
            refuse_web_pages(request.headers())?;
        }
        if let Some(role) = route.role {
            self.tokens.admit(request, role)?;
        }
        Ok(route)
    }

    fn no_such_service(&self) -> Status {
        let services: Vec<_> = self.routes.iter().map(|route| route.name).collect();
        let services = services.join(", ");
        Status::unimplemented(format!(
            "no such service; this port serves {services} over gRPC"
        ))
    }
}

fn health(service: &Service, draining: &CancellationToken) -> Route {
    let health = Health {
        serving: service.serving(),
        draining: draining.clone(),
    };
    route(
        None,
        HealthServer::new(health).max_decoding_message_size(MAX_MESSAGE_BYTES),
    )
}

fn route<S>(role: Option<Role>, service: S) -> Route
where
    S: tonic::codegen::Service<Request, Future = Reply>
        + NamedService
        + Clone
        + Send
        + Sync
        + 'static,
{
    Route {
        name: S::NAME,
        role,
        call: Box::new(move |request| service.clone().call(request)),
    }
}

impl hyper::service::Service<Request> for Router {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = Reply;

    fn call(&self, mut request: Request) -> Reply {
        match self.admit(&mut request) {
            Ok(route) => (route.call)(request),
            Err(status) => grpc::refuse(status),
        }
    }
}
