//! A client for servers that speak OpenAI's protocol.

mod address;
mod body;
mod client;
mod echo;
mod header;
mod messages;
mod models;
mod pool;
mod refusal;
mod reply;
mod request;
mod secrets;
mod steps;
mod stream;
mod terms;
mod trial;

pub use self::address::Address;
pub use self::body::{Draw, OwnRequest};
pub use self::client::{BROKEN_STREAM, Client, ClientSettings};
pub use self::header::Header;
pub use self::models::ListedModel;
pub use self::pool::{ask_all, ask_each, ask_one};
pub use self::refusal::is_refusal;
pub use self::reply::{Attempt, Reply};
pub use self::request::{Asking, Request};
pub use self::secrets::ApiKey;
pub use self::steps::{Step, Token};
pub use self::stream::Stream;
pub use self::terms::{Listing, Parameters, Terms, USUAL_LIMIT};
pub use self::trial::{Accepted, Trial};
