//! TLS, dialling and tokens, for the server, its peers and the subcommands alike.

mod dial;
pub mod pem;
mod tls;
mod token;

pub use self::dial::Dialer;
pub use self::tls::Tls;
pub use self::token::Token;
