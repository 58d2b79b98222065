//! TLS, dialling and tokens, for the server, its peers and the subcommands alike.

mod dial;
pub mod pem;
mod tls;
mod token;

pub(crate) use self::dial::Dialer;
pub(crate) use self::tls::Tls;
pub(crate) use self::token::Token;
